"""Code that a `tokendial.toml` names runs only if the user chose that file, or has agreed to it.

Otherwise starting the app in a downloaded folder would run a stranger's program.
"""

import hashlib
import json
import logging
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path
from pydantic import SecretStr

from tokendial.settings.file import DEFAULT_PATH
from tokendial.settings.model import Settings

log = logging.getLogger(__name__)


def confirm(settings: Settings) -> None:
    """Ask in the terminal, if there is one and anything to ask."""
    if (programs := _unconfirmed(settings)) and sys.stdin and sys.stdin.isatty():
        print(f"{DEFAULT_PATH} asks to run:", *programs, sep="\n  ")
        with suppress(EOFError):
            if input("Run these, now and from now on? [y/N] ").strip().lower() in ("y", "yes"):
                with suppress(OSError):  # then it is asked again next time
                    _record(settings).parent.mkdir(parents=True, exist_ok=True)
                    _record(settings).touch()
                settings.unasked.clear()


def without_unconfirmed(settings: Settings) -> Settings:
    if not (programs := _unconfirmed(settings)):
        return settings
    log.warning(
        "%s was not asked for, so these are not run: %s. To run them, pass --config %s.",
        *(DEFAULT_PATH, "; ".join(programs), DEFAULT_PATH),
    )
    left = {"tool": [], "own_tab": [], "mcp": {n: s for n, s in settings.mcp.items() if s.url}}
    return settings.model_copy(update={name: left[name] for name in settings.unasked & left.keys()})


def _unconfirmed(settings: Settings) -> list[str]:
    programs = [*_found(settings, "tool"), *_found(settings, "own_tab")]
    for server in settings.mcp.values() if "mcp" in settings.unasked else ():
        if server.command:
            variables = [f"{name}=…" for name in server.env]
            programs.append(" ".join([*variables, shlex.join([server.command, *server.args])]))
    if not programs or _record(settings).exists():
        return []
    return [repr(program)[1:-1] for program in programs]  # which shows a terminal's escapes


def _found(settings: Settings, name: str) -> list[str]:
    return list(getattr(settings, name)) if name in settings.unasked else []


def _record(settings: Settings) -> Path:
    """Named for the file and all that it would run. The file cannot move it, as it can data_dir."""
    named = settings.model_dump(include=settings.unasked & {"tool", "own_tab", "mcp"})
    facts = json.dumps([str(DEFAULT_PATH.resolve()), named], default=_revealed)
    digest = hashlib.sha256(facts.encode()).hexdigest()
    return user_config_path("tokendial", appauthor=False) / "confirmed" / digest


def _revealed(value: object) -> str:
    return value.get_secret_value() if isinstance(value, SecretStr) else str(value)
