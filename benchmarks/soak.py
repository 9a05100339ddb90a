"""A crowd on every protocol for a long time: `python -m benchmarks.soak`.

Exits with 1 if an exchange went wrong, `/health` was slow, or the app did not return to its level.
"""

import argparse
import asyncio
import statistics
import sys
import threading
import time
import urllib.request

from benchmarks.crowd.clients import Tally, crowd
from benchmarks.crowd.protocols import PROTOCOLS
from benchmarks.harness.server import Server, free_port, tokendial
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import silent

SIDES = {"api": "http", "ws": "ws", "duplex": "ws", "tcp": "tcp"}
SETTLE = 40
"""Seconds. The page keeps a finished reply's frames for 30."""
SLACK = {"MB": 50, "threads": 4, "descriptors": 4}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=600)
    args = parser.parse_args()

    ports = {side: free_port() for side in SIDES}
    flags = [word for side, port in ports.items() for word in (f"--{side}-port", port)]
    flags += ["--model", fetch_gguf(args.model, EngineOptions(), silent), "--tcp-format", "model"]
    # A queue shorter than the crowd, so that some are refused.
    flags += ["--max-reply-tokens", 24, "--max-queue", args.clients * 3 // 4]
    with tokendial(*flags) as app:
        addresses = {side: f"{SIDES[side]}://127.0.0.1:{port}" for side, port in ports.items()}
        addresses["page"] = app.url
        fresh = level(app, 0)
        # Buffers and modules come with first use, so the level is that after one rush.
        asyncio.run(crowd(addresses, args.clients, 5))
        before = level(app, SETTLE)
        delays, over = [], threading.Event()
        doctor = threading.Thread(target=watch_health, args=[app, delays, over])
        doctor.start()
        try:
            tally = asyncio.run(crowd(addresses, args.clients, args.seconds))
        finally:
            over.set()
            doctor.join()
        after = level(app, SETTLE)
    print(f"At start-up: {', '.join(f'{n:.0f} {name}' for name, n in fresh.items())}\n")
    return report(tally, delays, before, after)


def level(app: Server, pause: float) -> dict[str, float]:
    time.sleep(pause)
    process = app.process
    descriptors = process.num_handles() if sys.platform == "win32" else process.num_fds()
    return {"MB": app.megabytes(), "threads": process.num_threads(), "descriptors": descriptors}


def watch_health(app: Server, delays: list[float], over: threading.Event) -> None:
    while not over.wait(0.5):
        started = time.perf_counter()
        try:
            urllib.request.urlopen(app.url + "/health", timeout=10).close()
            delays.append(time.perf_counter() - started)
        except OSError:
            delays.append(float("inf"))


def report(
    tally: Tally, delays: list[float], before: dict[str, float], after: dict[str, float]
) -> int:
    outcomes = ("whole", "left", "refused", "fault")
    print(f"| Protocol | {' | '.join(outcomes)} |\n" + "|---" * 5 + "|")
    for name in (protocol.__name__ for protocol in PROTOCOLS):
        print(f"| {name} | {' | '.join(str(tally.outcomes[name, o]) for o in outcomes)} |")
    print(f"\nReplies that held their own code: {tally.echoes}")
    median, slowest = statistics.median(delays) * 1000, max(delays) * 1000
    print(f"/health, {len(delays)} calls: median {median:.0f} ms, slowest {slowest:.0f} ms")
    faults = tally.faults + ["/health took over a second"] * (slowest > 1000)
    for name, slack in SLACK.items():
        print(f"{name}: {before[name]:.0f} before, {after[name]:.0f} after")
        faults += [f"{name} did not come back"] * (after[name] > before[name] + slack)
    for fault in faults[:20]:
        print("FAULT", fault)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
