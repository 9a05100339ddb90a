"""What the most awkward bodies within the limits cost everyone else: `python -m benchmarks.bodies`.

Prints Markdown: for each body, the slowest `/health` meanwhile and the app's growth in memory.
"""

import argparse
import base64
import json
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import requests

from benchmarks.harness.server import Server, tokendial

MODEL = "llama.cpp:HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT, TEXT, PAGE = "/v1/chat/completions", "/v1/completions", "/gradio_api/run/page"
HELLO = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1}
MANY, KEYS = 990_000, 249_000
"""Just under the limits on values and on keys."""
compact = partial(json.dumps, separators=(",", ":"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--only", default="", help="words in the names of the bodies to send")
    args = parser.parse_args()
    report(args.model, args.only)


def report(model: str, only: str = "") -> None:
    print("| Body | MB | Status | Seconds | Slowest `/health`, s | Memory, MB | Times the body |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tokendial("--model", model) as server:
        requests.post(server.url + CHAT, json=HELLO, timeout=60).raise_for_status()
        for name, route, value in bodies():
            if only in name:
                print(f"| {name} | {measure(server, route, compact(value).encode())} |", flush=True)


def bodies() -> Iterator[tuple[str, str, object]]:
    def saying(content: object, **more: object) -> object:
        return HELLO | {"messages": [{"role": "user", "content": content, **more}]}

    keys = dict.fromkeys(map(str, range(KEYS)), 1)
    yield "Three million numbers as `content`", CHAT, saying([1] * 3_000_000)
    yield "Five million empty objects", CHAT, saying([{}] * 5_000_000)
    yield "Numbers as `content`", CHAT, saying([1] * MANY)
    yield "Text parts as `content`", CHAT, saying([{"type": "text", "text": "a"}] * (KEYS // 2))
    yield "Text full of commas and escapes", CHAT, saying("\\," * 5_000_000)
    yield "Escapes, and half a pair", CHAT, saying("\\," * 5_000_000 + "\ud800")
    yield "A million keys", CHAT, HELLO | dict.fromkeys(map(str, range(MANY)), 1)
    yield "Halves of surrogate pairs", CHAT, saying("\ud800" * 2_500_000)
    yield "Numbers as `stop`", CHAT, HELLO | {"stop": [1] * MANY}
    yield "Entries of `logit_bias`", CHAT, HELLO | {"logit_bias": keys}
    yield "Template variables", CHAT, HELLO | {"chat_template_kwargs": {"a": [1] * MANY}}
    schema = {"type": "json_schema", "json_schema": {"schema": keys}}
    yield "Keys of a schema", CHAT, HELLO | {"response_format": schema, "n": 16}
    call = {"function": {"name": "f", "arguments": compact([{}] * 5_000_000)}}
    yield "JSON as a call's arguments", CHAT, saying("", role="assistant", tool_calls=[call])
    yield "Token ids as `reply_start`", CHAT, HELLO | {"reply_start": [1] * MANY}
    yield "Token ids as `prompt`", TEXT, {"prompt": [1000] * MANY, "n": 16}
    yield "Lists as `prompt`", TEXT, {"prompt": [[None] * 240] * 4096}
    blocks = [{"type": "text", "text": "a"}] * (KEYS // 2 - 9)
    yield "Text blocks of a message", "/v1/messages", saying(blocks)
    turn = {"role": "user", "content": blocks}
    yield "Text parts of a response's input", "/v1/responses", {"input": [turn]}
    yield (
        "Text to tokenize",
        "/tokenize",
        {"content": "\U0001d11e" * MANY},
    )
    yield "Turns marked in `/llm`", "/llm", {"content": "<AI>" * 4_000_000}
    yield "Values in a Gradio event", PAGE, {"data": [[1] * 99_000]}
    yield "Unknown dials from the page", PAGE, event("presets.check", dials=keys)
    exported = {"tokendial": 1, "conversations": [{"messages": [1] * MANY}]}
    yield "Numbers as an import's messages", PAGE, importing(compact(exported))
    yield "Numbers as an import's lines", PAGE, importing("1\n" * 3_900_000)


def event(name: str, /, **args: object) -> object:
    message = compact({"name": name, "args": args, "visitor": "0" * 32})
    return {"data": [message], "session_hash": "page"}


def importing(text: str) -> object:
    return event("chat.import_file", name="a.json", data=base64.b64encode(text.encode()).decode())


def measure(server: Server, route: str, body: bytes) -> str:
    family = server.family  # finding it takes too long to do for each reading

    def megabytes() -> float:
        return sum(process.memory_info().rss for process in family) / 1e6

    done, before = threading.Event(), megabytes()

    def greatest(gauge: Callable[[], float]) -> float:
        most = gauge()
        while not done.wait(0.005):
            most = max(most, gauge())
        return most

    def health() -> float:
        return requests.get(server.url + "/health", timeout=600).elapsed.total_seconds()

    with ThreadPoolExecutor(2) as threads:
        wait, peak = threads.submit(greatest, health), threads.submit(greatest, megabytes)
        start, kind = time.perf_counter(), {"Content-Type": "application/json"}
        try:
            status = requests.post(server.url + route, body, headers=kind, timeout=600).status_code
        finally:
            done.set()
        seconds = time.perf_counter() - start
    size, grown = len(body) / 1e6, max(peak.result() - before, 0)
    times = f"{seconds:.2f} | {wait.result():.2f}"
    return f"{size:.1f} | {status} | {times} | {grown:.0f} | {grown / size:.0f}"


if __name__ == "__main__":
    main()
