"""A managed child never outlives the app."""

import subprocess
import sys

import psutil
import pytest

from tests.engines.peers.programs import eventually
from tests.support.processes import gone
from tokendial.engines.process.child import Child

SERVER = """
import os, pathlib, subprocess, sys, time
sleep = [sys.executable, "-c", "import time; time.sleep(600)"]
worker = subprocess.Popen(sleep, start_new_session=sys.argv[2] == "apart")
pathlib.Path(sys.argv[1]).write_text(f"{os.getppid()} {os.getpid()} {worker.pid}\\n")
time.sleep(600)
"""
APP = """
import sys, time
from tokendial.engines.process.child import Child
child = Child(sys.argv[1:], secret="secret")
time.sleep(600)
"""


def server_command(file, worker="apart"):
    return [sys.executable, "-c", SERVER, str(file), worker]


def family(file):
    """The supervisor, the server and its worker."""
    eventually(lambda: file.exists() and file.read_text().endswith("\n"))
    return [psutil.Process(int(pid)) for pid in file.read_text().split()]


def test_stopping_ends_the_server_and_its_workers(tmp_path):
    child = Child(server_command(tmp_path / "pids"), secret="secret")
    processes = family(tmp_path / "pids")
    child.stop()
    assert all(map(gone, processes))


def test_killing_the_app_outright_ends_them_too(tmp_path):
    with subprocess.Popen([sys.executable, "-c", APP, *server_command(tmp_path / "pids")]) as app:
        processes = family(tmp_path / "pids")
        app.kill()
    assert eventually(lambda: all(map(gone, processes)))


def test_a_server_that_dies_leaves_no_worker(tmp_path):
    child = Child(server_command(tmp_path / "pids", "together"), secret="secret")
    _, server, worker = family(tmp_path / "pids")
    server.kill()
    assert eventually(lambda: child.has_ended() and gone(worker))
    child.stop()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ties a process to its parent")
def test_killing_the_supervisor_ends_the_server_and_its_workers(tmp_path):
    child = Child(server_command(tmp_path / "pids", "together"), secret="secret")
    supervisor, server, worker = family(tmp_path / "pids")
    supervisor.kill()
    assert eventually(lambda: gone(server))
    child.stop()
    assert eventually(lambda: gone(worker))


def test_its_last_words_are_kept_without_the_key():
    child = Child([sys.executable, "-c", "exit('\\x1b[31mno GPU for hunter2')"], secret="hunter2")
    eventually(child.has_ended)
    assert child.last_words() == "no GPU for ***\nExit status 1."
    child.stop()
