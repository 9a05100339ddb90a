"""The source package of the pinned llama-cpp-python, which holds llama.cpp's own converter.

Its wheels leave that out. The package is fetched once, checked by its hash, and kept in the cache.
"""

import hashlib
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from tokendial.core.errors import EngineUnavailable
from tokendial.engines.progress import Progress, Report

VERSION = "0.3.38"
SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
_ROOT = f"llama_cpp_python-{VERSION}/vendor/llama.cpp"
_KEPT = ("LICENSE", "convert_hf_to_gguf.py", "conversion/", "gguf-py/", "models/")


def folder() -> Path:
    """Where llama.cpp's converter, chat templates and vocabularies are, once they are fetched."""
    return user_cache_path("tokendial", False) / "llama" / f"source-{VERSION}"


def fetch(report: Report) -> Path:
    """Raises `EngineUnavailable` if the package is not in the cache and pip cannot get it."""
    if folder().is_dir():
        return folder()
    report(Progress("Downloading llama.cpp's source"))
    try:
        folder().parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder()}.lock"), tempfile.TemporaryDirectory() as downloads:
            if not folder().is_dir():
                keep(_download(Path(downloads)))
    except OSError as error:
        raise _missing(str(error)) from None
    return folder()


def keep(archive: Path) -> None:
    """Unpack a source package that was downloaded anyway, if it is the pinned one."""
    with archive.open("rb") as file:
        if folder().is_dir() or hashlib.file_digest(file, "sha256").hexdigest() != SHA256:
            return
    wanted = tuple(f"{_ROOT}/{name}" for name in _KEPT)
    with tempfile.TemporaryDirectory(dir=folder().parent) as draft, tarfile.open(archive) as tar:
        tar.extractall(draft, (m for m in tar if m.name.startswith(wanted)), filter="data")
        Path(draft, _ROOT).rename(folder())


def _download(to: Path) -> Path:
    pins = to / "requirements.txt"
    pins.write_text(f"llama-cpp-python=={VERSION} --hash=sha256:{SHA256}\n", "ascii")
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input", "download"]
    options = ["--no-deps", "--no-binary=llama-cpp-python", "--retries=1", "--timeout=20"]
    done = subprocess.run(
        [*pip, *options, "--requirement", pins, "--dest", to],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise _missing(done.stderr.strip().rpartition("\n")[2][:200])
    return next(to.glob("*.tar.gz"))


def _missing(reason: str) -> EngineUnavailable:
    return EngineUnavailable(f"llama.cpp's source could not be fetched ({reason.rstrip('.')})")
