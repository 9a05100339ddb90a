"""Tokendial beside each peer: `python -m benchmarks.speed --llama-bin DIR`.

Prints Markdown. Figures are medians, with the lowest and highest run in brackets.
"""

import argparse
from pathlib import Path

from benchmarks import page_rows, rows
from benchmarks.harness.contest import HEADER
from benchmarks.harness.field import Field
from tokendial.engines.machine import usable_cores

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"]
ROWS = {
    "overhead": page_rows.overhead,
    "short": rows.short_streams,
    "depth": rows.depth,
    "python-server": rows.python_server,
    "transformers-one": rows.transformers_one,
    "transformers-eight": rows.transformers_eight,
    "browsers": page_rows.browsers,
    "turn-ten": rows.turn_ten,
    "new-visitor": rows.new_visitor,
    "beside": rows.beside_long_prompt,
    "typing": page_rows.after_typing,
    "rewriting": rows.rewriting,
    "long-chat": page_rows.long_chat,
    "curve": rows.curve,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows",
        nargs="+",
        choices=ROWS,
        default=list(ROWS),
        metavar="ROW",
        help=f"any of {', '.join(ROWS)}",
    )
    parser.add_argument("--models", nargs="+", default=MODELS, help="the curve uses the first")
    parser.add_argument("--llama-bin", type=Path, help="a folder with llama-server")
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--tokens", type=int, default=128, help="in each reply")
    parser.add_argument("--repeats", type=int, default=3, help="rounds, after one to warm up")
    parser.add_argument("--dtype", default="bfloat16", help="for transformers, ours and theirs")
    args = parser.parse_args()

    fields = [
        Field(model, args.threads, args.tokens, args.repeats, args.dtype, args.llama_bin)
        for model in args.models
    ]
    print(HEADER)
    for row in args.rows:
        for field in fields[:1] if row == "curve" else fields:
            for line in ROWS[row](field):
                print(line, flush=True)


if __name__ == "__main__":
    main()
