"""The real app with the real 135M model, on free ports.

`app` serves the whole session. `start_app(**settings)` starts another for one test, and
`running(data_dir, **settings)` does the same for a fixture of wider scope.
"""

import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import pytest

from tests.support.models import SMALL
from tokendial.app import App
from tokendial.engines.local.scheduler import Scheduler
from tokendial.settings import Settings

DEFAULTS = {
    "model": [SMALL],
    "engine": "llama.cpp",
    "threads": 1,
    "context": 1024,
    "parallel": 4,
    "no_browser": True,
    "port": 0,
    "api_port": 0,
    "ws_port": 0,
    "duplex_port": 0,
}


@contextmanager
def private_data_dir(data_dir):
    """A new data folder that shares only the converted models, so no conversation carries over."""
    models = data_dir.resolve() / "models"
    models.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, "models").symlink_to(models, target_is_directory=True)
        yield Path(folder)


@contextmanager
def running(kept_data_dir, /, *, wait=True, **settings):
    with (
        private_data_dir(kept_data_dir) as folder,
        App(Settings(**{**DEFAULTS, "data_dir": folder, **settings})) as app,
    ):
        if wait:
            app.wait_for_model()
        yield app


@pytest.fixture(scope="session")
def app(data_dir):
    """Has `.url`, `.addresses` (api, ws, duplex, tcp), `.catalog` and `.settings`."""
    with running(data_dir, tcp_port=0) as app:
        yield app


@pytest.fixture
def start_app(data_dir):
    with ExitStack() as apps:
        yield lambda **settings: apps.enter_context(running(data_dir, **settings))


@contextmanager
def models_paused():
    """No reply can end within the block, however slowly the test makes its way to Stop.

    It reaches only the models of an app with `isolate=False`.
    """
    resumed, step = threading.Event(), Scheduler.step

    def wait_and_step(scheduler):
        resumed.wait()
        return step(scheduler)

    with mock.patch.object(Scheduler, "step", wait_and_step):
        try:
            yield
        finally:
            resumed.set()


def eventually(condition, seconds=60):
    """Wait for something that another thread does, and return it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return value
