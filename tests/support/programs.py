"""Finds the programs that tests drive. A test that lacks one skips, with the way to get it."""

import shutil
import sys
from pathlib import Path

import pytest

TOOLS = Path(sys.prefix) / "tools"
"""`./run test --all` gives each peer an environment of its own here."""
NODE_TOOLS = Path(__file__).parents[2] / "node_modules"
FROM_CONDA = "run `./run test --all` with micromamba on the path"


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
    pytest.skip(f"{name} is not installed: run `./run test --all`, which installs it if pip can")


def npm() -> str:
    """npm, once it has installed the tools of package.json."""
    if not (shutil.which("node") and (path := shutil.which("npm"))):
        pytest.skip("Node.js is not installed: install version 20 or newer, with npm")
    if not NODE_TOOLS.exists():
        pytest.skip("the tools of package.json are not installed: run `npm ci`")
    return path


def chromium() -> str:
    return find(
        "chromium-headless-shell",  # the same engine, without the cost of a browser's own windows
        "chromium",
        "chromium-browser",
        "google-chrome",
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
        r"C:\Program Files\Google\Chrome\Application\chrome.exe",
        hint="install Chromium or Chrome, as with `apt install chromium`",
    )


def llama_server() -> str:
    return find("llama-server", hint=f"{FROM_CONDA}, or `brew install llama.cpp`")
