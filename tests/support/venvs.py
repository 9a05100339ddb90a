"""Virtual environments for tests that install something."""

import os
import subprocess
import sys
import sysconfig
import venv
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).parents[2]
SITE = Path(sysconfig.get_path("purelib"))


def borrowing(folder: Path, *, without: tuple[str, ...]) -> Path:
    """The Python of a new environment that sees this one's packages, but for some."""
    venv.create(folder / "venv", symlinks=True)
    borrowed = folder / "borrowed"  # outside the environment, so pip leaves it alone
    borrowed.mkdir()
    for entry in SITE.iterdir():
        if not any(fnmatch(entry.name, pattern) for pattern in without):
            (borrowed / entry.name).symlink_to(entry)
    site = folder / "venv" / SITE.relative_to(sys.prefix)
    (site / "borrowed.pth").write_text(f"import site; site.addsitedir({str(borrowed)!r})\n")
    return folder / "venv" / "bin" / "python"


def environment(**variables: object) -> dict[str, str]:
    """This process's variables, without any of the developer's own settings."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("TOKENDIAL_")}
    return inherited | {name: str(value) for name, value in variables.items()}


def run(*command: object, status: int = 0, **options) -> str:
    """A command's output and errors together. It must end with `status`."""
    options.setdefault("env", environment())
    result = subprocess.run(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        stdin=subprocess.DEVNULL,
        encoding="utf-8",
        **options,
    )
    assert result.returncode == status, result.stdout
    return result.stdout
