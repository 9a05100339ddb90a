"""Installs llama.cpp into this environment, and tells the selector how that is going."""

import contextlib
import importlib.util
import logging
import os
import threading
from collections.abc import Iterator
from pathlib import Path

from tokendial.core.errors import EngineUnavailable
from tokendial.engines.llamacpp.installer import INSTALLING, Installer
from tokendial.engines.progress import Progress, Report
from tokendial.engines.registry import Obstacle

log = logging.getLogger(__name__)
_background: Obstacle | None = None
"""How this process's background build stands, unless there is none or it has succeeded."""


def obstacle() -> Obstacle | None:
    state = _background
    if state and state.state == "building":
        return state  # pip may have unpacked half of it
    if importlib.util.find_spec("llama_cpp"):
        return None
    return state or Obstacle("unavailable", "llama.cpp is not installed. Run `tokendial build`.")


def reads_pictures() -> bool:
    """Whether the installed build has mtmd, which Tokendial's earlier builds left out."""
    package = importlib.util.find_spec("llama_cpp")
    if not (package and package.origin):
        return False
    return "MTMD_CPP_LIB" in os.environ or any(Path(package.origin).parent.glob("lib/*mtmd*"))


@contextlib.contextmanager
def building(report: Report) -> Iterator[None]:
    """Install a prebuilt llama.cpp now, or else compile it at low priority during the block.

    Leaving the block stops the compiler, and the next build carries on from there.
    """
    installer = Installer(report)
    # Once a build has begun, a start should not wait for a network that may be absent.
    if not installer.begun and installer.install_prebuilt():
        yield
        return
    installer.report, installer.polite = _note, True
    _note(Progress("Starting"))
    thread = threading.Thread(target=_build, args=[installer], name="tokendial-build", daemon=True)
    thread.start()
    try:
        yield
    finally:
        installer.stop()
        thread.join(3)


def _note(progress: Progress) -> None:
    global _background
    step, fraction = progress.step, progress.fraction
    if step != INSTALLING and not _background and importlib.util.find_spec("llama_cpp"):
        return  # the build that is being replaced serves meanwhile
    doing = step if fraction is None else f"{step} ({fraction:.0%})"
    _background = Obstacle("building", f"{doing}. llama.cpp is offered here when it is built.")


def _build(installer: Installer) -> None:
    global _background
    try:
        installer.install()
    except EngineUnavailable as error:
        _background = Obstacle("unavailable", str(error))
        if not installer.stopped:
            log.warning("%s Its whole output is in %s", error, installer.log)
    else:
        _background = None
        log.info("llama.cpp is built. Choose it in the page's model selector.")
