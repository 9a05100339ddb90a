"""Finds the programs that tests drive. A test that lacks one skips, with the way to get it."""

import shutil
import sys
from pathlib import Path

import pytest

TOOLS = Path(sys.prefix) / "tools"
"""`.ci/run` gives each program that is not a system package an environment of its own here."""


def find(*names: str, hint: str) -> str:
    """The first of these programs under `TOOLS` or on the path."""
    for folder in (*sorted(TOOLS.glob("*/bin")), None):
        for name in names:
            if path := shutil.which(name, path=folder):
                return path
    pytest.skip(f"{names[0]} is not installed: {hint}")


def tool_python(name: str) -> str:
    """The Python of the environment made from `.ci/tools/NAME.txt`."""
    for path in (TOOLS / name / "bin" / "python", TOOLS / name / "Scripts" / "python.exe"):
        if path.exists():
            return str(path)
    pytest.skip(f"{name} is not installed: .ci/run sets it up in {TOOLS / name}")


def chromium() -> str:
    return find(
        "chromium",
        "chromium-browser",
        "google-chrome",
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
        r"C:\Program Files\Google\Chrome\Application\chrome.exe",
        hint="install Chromium or Chrome",
    )


def llama_server() -> str:
    return find("llama-server", hint="install llama.cpp from conda-forge or Homebrew")
