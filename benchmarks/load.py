"""Long chats, fairness and large bodies, in one run: `python -m benchmarks.load --llama-bin DIR`.

Prints Markdown. Figures are medians, with the lowest and highest run in brackets.
"""

import argparse
from pathlib import Path

from benchmarks import bodies, page_rows, rows
from benchmarks.harness.contest import HEADER
from benchmarks.harness.field import Field
from benchmarks.speed import MODELS
from tokendial.engines.machine import usable_cores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama-bin", type=Path, required=True, help="a folder with llama-server")
    parser.add_argument("--threads", type=int, default=usable_cores())
    args = parser.parse_args()

    small, large = (Field(model, args.threads, 128, 3, "auto", args.llama_bin) for model in MODELS)
    print(HEADER)
    for lines in (
        rows.short_streams(small),
        rows.depth(large),
        page_rows.after_typing(large),
        rows.beside_long_prompt(large),
        page_rows.overhead(large),
    ):
        for line in lines:
            print(line, flush=True)
    print()
    bodies.report(bodies.MODEL)


if __name__ == "__main__":
    main()
