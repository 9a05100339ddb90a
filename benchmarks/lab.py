"""The lab's speed as a visitor meets it, in Chromium: `python -m benchmarks.lab`.

Prints Markdown. Figures are medians, with the lowest and highest run in brackets.
"""

import argparse
import json
import statistics
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Page

from benchmarks.harness.browser import OURS, chromium
from benchmarks.harness.contest import in_turn, summary
from benchmarks.harness.server import tokendial
from tests.support.browser import type_into
from tokendial.engines import open_engine
from tokendial.engines.machine import usable_cores
from tokendial.lab.trace import ALTERNATIVES

MODEL = "llama.cpp:HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "Write a long story about a lighthouse keeper."
DIALS = {"temperature": 0.7, "top_p": 0.9, "seed": 1, "ignore_eos": True}
TEMPERATURES = ["0.3", "0.4", "0.5", "0.6", "0.7", "0.8", "0.9", "1"]
STOPWATCH = Path(__file__).with_name("lab.js").read_text("utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--threads", type=int, default=usable_cores())
    parser.add_argument("--tokens", type=int, default=128, help="in each reply")
    parser.add_argument("--repeats", type=int, default=5, help="rounds, after one to warm up")
    args = parser.parse_args()

    print("| Work | Measured | Target | |\n|---|---|---|---|")
    with (
        tokendial("--model", args.model, "--threads", args.threads) as server,
        chromium() as browser,
        browser.new_page(reduced_motion="reduce") as page,
    ):
        page.set_default_timeout(120_000)
        dials = {name: json.dumps(value) for name, value in DIALS.items()}
        page.goto(f"{server.url}/?{urlencode(dials)}&max_tokens={args.tokens}")
        page.locator(OURS.ready).wait_for()
        page.wait_for_function("!location.search")
        page.evaluate(STOPWATCH)
        page.get_by_role("button", name="Tokens", exact=True).click()
        type_into(page.locator(OURS.box), PROMPT)
        page.keyboard.press("Enter")
        _open_lens(page, args.tokens // 2)
        _row("The lens redraws", redraws(page, 4 * args.repeats), 100, "ms")
        _row("A branch shows its first token", branches(page, args.tokens, args.repeats), 200, "ms")
        batched, singly = sweeps(page, args.repeats)
    shares = [100 * one / eight for one, eight in zip(batched, singly, strict=True)]
    times = " against ".join(f"{statistics.median(ms) / 1000:.1f} s" for ms in (batched, singly))
    _row(f"An 8-cell sweep, of eight runs in turn ({times})", shares, 50, "%")
    costs = recording(args.model, args.threads, args.tokens, 3 * args.repeats)
    _row("Speed lost to recording probabilities", costs, 5, "%")


def redraws(page: Page, count: int) -> list[float]:
    """From the chat's slider to painted bars. Small moves are the slowest: they change no early
    token, so the whole window is drawn again."""
    values = [0.71 if step % 2 else 0.69 for step in range(count + 1)]
    return [page.evaluate("value => lab.redraw(value)", value) for value in values][1:]


def branches(page: Page, tokens: int, count: int) -> list[float]:
    """From a click on an alternative to the first painted token that the model drew after it."""
    times = []
    for step in range(count + 1):
        index = max(tokens // 2 - step, 0)
        _open_lens(page, index)
        times.append(page.evaluate("index => lab.branch(index)", index))
    page.locator(".lab-text.ended").wait_for()
    return times[1:]


def sweeps(page: Page, repeats: int) -> tuple[list[float], list[float]]:
    """The runs in turn go through the same page, and find their prompt in the cache too."""
    page.get_by_role("tab", name="Lab").click()
    type_into(page.locator(".lab-sweep textarea").first, PROMPT)

    def sweep(values: str) -> float:
        type_into(page.get_by_label("Values of the first dial"), values)
        return float(page.evaluate("lab.sweep()"))

    contenders = {
        "batched": lambda _: sweep(", ".join(TEMPERATURES)),
        "singly": lambda _: sum(map(sweep, TEMPERATURES)),
    }
    runs = in_turn(contenders, repeats)
    return runs["batched"], runs["singly"]


def recording(model: str, threads: int, tokens: int, repeats: int) -> list[float]:
    with open_engine(model, threads=threads) as engine:

        def speed(logprobs: int | None) -> float:
            finish = engine.chat(PROMPT, max_tokens=tokens, logprobs=logprobs, **DIALS).finish
            assert finish and finish.timings.tokens_per_second
            return finish.timings.tokens_per_second

        runs = in_turn({"on": lambda _: speed(ALTERNATIVES), "off": lambda _: speed(None)}, repeats)
    return [100 * (1 - on / off) for on, off in zip(runs["on"], runs["off"], strict=True)]


def _open_lens(page: Page, index: int) -> None:
    page.locator(".lab-text.ended").wait_for()
    page.locator(f'.lab-token[data-index="{index}"]').dispatch_event("click")
    page.locator(f'.lab-lens[data-ready="{index}"][aria-busy=false]').wait_for()


def _row(work: str, values: Sequence[float], target: float, unit: str) -> None:
    verdict = "met" if statistics.median(values) <= target else "**missed**"
    print(f"| {work} | {summary(values)} {unit} | ≤ {target} {unit} | {verdict} |", flush=True)


if __name__ == "__main__":
    main()
