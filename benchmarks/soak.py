"""A crowd on every protocol for a long time: `python -m benchmarks.soak`.

The model's process is killed every minute.
Exits with 1 if an exchange went wrong, `/health` was slow, or the app did not return to its level.
"""

import argparse
import asyncio
import json
import statistics
import sys
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.crowd.clients import Tally, crowd
from benchmarks.crowd.protocols import EMBEDDING_MODEL, PROTOCOLS
from benchmarks.harness.server import Server, free_port, tokendial
from tests.support.processes import model_processes
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import silent
from tokendial.storage.readers import MAX_IDLE

SIDES = {"api": "http", "ws": "ws", "duplex": "ws", "tcp": "tcp"}
SETTLE = 40
"""Seconds. The page stops a reply that nobody has followed for 30."""
SLACK = {"MB": 50, "processes": 0, "threads": 4, "descriptors": 4, "database files": 2 * MAX_IDLE}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--kill-every", type=float, default=60, help="seconds; inf for never")
    args = parser.parse_args()

    ports = {side: free_port() for side in SIDES}
    flags = [word for side, port in ports.items() for word in (f"--{side}-port", port)]
    flags += ["--model", fetch_gguf(args.model, EngineOptions(), silent), "--tcp-format", "model"]
    flags += ["--embedding-model", EMBEDDING_MODEL]
    # A queue shorter than the crowd, so that some are refused.
    flags += ["--max-reply-tokens", 24, "--max-queue", args.clients * 3 // 4]
    with tokendial(*flags) as app:
        addresses = {side: f"{SIDES[side]}://127.0.0.1:{port}" for side, port in ports.items()}
        addresses["page"] = app.url
        fresh = level(app, 0)
        # Buffers and modules come with first use, so the level is that after one rush.
        asyncio.run(crowd(addresses, args.clients, 5))
        before = level(app, SETTLE)
        delays: list[float] = []
        kills: list[float] = []
        over = threading.Event()
        with ThreadPoolExecutor() as threads:
            doctor = threads.submit(watch_health, app, delays, over)
            killer = threads.submit(kill_model, app, args.kill_every, args.seconds, kills, over)
            try:
                tally = asyncio.run(crowd(addresses, args.clients, args.seconds, kills))
            finally:
                over.set()
        doctor.result()
        killer.result()
        after = level(app, SETTLE)
    print(f"At start-up: {', '.join(f'{n:.0f} {name}' for name, n in fresh.items())}\n")
    print(f"The model's process was killed {len(kills)} times.\n")
    return report(tally, delays, before, after)


def level(app: Server, pause: float) -> dict[str, float]:
    time.sleep(pause)
    family = app.family
    # How many idle connections to the database are kept depends on the busiest moment so far.
    pooled = sum(".sqlite" in file.path for file in app.process.open_files())
    count = psutil.Process.num_handles if sys.platform == "win32" else psutil.Process.num_fds
    return {
        "MB": app.megabytes(),
        "processes": len(family),
        "threads": sum(each.num_threads() for each in family),
        "descriptors": sum(map(count, family)) - pooled,
        "database files": pooled,
    }


def kill_model(
    app: Server, every: float, seconds: float, kills: list[float], over: threading.Event
) -> None:
    """Not at the very end, so that the crowd starts it again."""
    while (len(kills) + 1) * every < seconds and not over.wait(every):
        [process] = model_processes(".gguf", app.process)
        kills.append(time.monotonic())
        process.kill()


def watch_health(app: Server, delays: list[float], over: threading.Event) -> None:
    while not over.wait(0.5):
        started = time.perf_counter()
        try:
            urllib.request.urlopen(app.url + "/health", timeout=10).close()
            delays.append(time.perf_counter() - started)
        except urllib.error.HTTPError as refusal:  # it may be starting the model again
            restarting = json.load(refusal)["status"] == "loading"
            delays.append(time.perf_counter() - started if restarting else float("inf"))
        except OSError:
            delays.append(float("inf"))


def report(
    tally: Tally, delays: list[float], before: dict[str, float], after: dict[str, float]
) -> int:
    outcomes = ("whole", "left", "refused", "crashed", "fault")
    print(f"| Protocol | {' | '.join(outcomes)} |\n" + "|---" * 6 + "|")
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
