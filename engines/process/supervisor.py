"""Runs a command, and ends it and all that it started as soon as standard input closes.

The system closes that pipe however the app ends, even by `kill -9`, so this needs no help from
the app. Run as a script: it imports nothing of Tokendial's.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading

import psutil

GRACE = 10.0
"""Seconds that a server gets to free its GPUs before it is killed."""
PR_SET_PDEATHSIG = 1


def main(command: list[str]) -> None:
    over = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=over.set).start())
    tie = _die_with_parent if sys.platform == "linux" else None
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL, preexec_fn=tie)

    def await_app() -> None:
        while os.read(sys.stdin.fileno(), 1):
            pass
        over.set()

    def await_server() -> None:
        status = server.wait()
        with contextlib.suppress(OSError):  # the app, which reads this, may be gone
            print(f"Exit status {status}.", flush=True)
        over.set()

    for wait in (await_app, await_server):
        threading.Thread(target=wait, daemon=True).start()

    # Once the server has died, its workers can no longer be found through it.
    family: set[psutil.Process] = set()
    while True:
        family = {process for process in family if process.is_running()}
        family.update(psutil.Process().children(recursive=True))
        if over.is_set():
            break
        over.wait(2)
    end(family)
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)  # any worker that was born and orphaned between two looks


def end(processes: set[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.terminate()
    for process in psutil.wait_procs(processes, timeout=GRACE)[1]:
        with contextlib.suppress(psutil.Error):
            process.kill()


def _die_with_parent() -> None:
    """Should the supervisor be killed together with the app, Linux ends the server."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, 9)


if __name__ == "__main__":
    main(sys.argv[1:])
