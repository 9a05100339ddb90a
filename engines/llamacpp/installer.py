"""Drives pip to get llama-cpp-python: a prebuilt wheel if one works here, else a compiled one."""

import contextlib
import importlib
import logging
import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import psutil
from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from tokendial.core.errors import EngineUnavailable
from tokendial.engines import llama_source
from tokendial.engines.llamacpp import cuda_runtime, wheels
from tokendial.engines.machine import usable_cores
from tokendial.engines.progress import Progress, Report

log = logging.getLogger(__name__)
# llama-cpp-python forces llama.cpp's `common` library on, though its bindings never load it.
# A plain variable, set from inside that project, hides the forced one.
WITHOUT_COMMON = "set(LLAMA_BUILD_COMMON OFF)\n"
LOAD = "import llama_cpp.mtmd_cpp"  # which loads llama.cpp, and then its library for pictures
INSTALLING = "Installing llama.cpp"
STEPS = re.compile(r"\[\s*(\d+)(?:/(\d+)|%)\]")  # Ninja's [3/90], or Make's [ 3%]
ERROR = re.compile(r"error( [A-Z]+\d+)?: |CMake Error", re.IGNORECASE)
NO_COMPILER = re.compile(r"CMAKE_(C|CXX)_COMPILER|Could not find (the )?compiler")
COMPILER_HINTS = {"darwin": "xcode-select --install", "win32": "Visual Studio's C++ build tools"}


class _Failed(Exception):
    """A step failed. The argument is the line of its output that best says why."""


class _DoesNotLoad(_Failed):
    """A wheel was installed, and its library cannot be loaded on this machine."""


class Installer:
    """Work is kept in the user's cache, so a stopped build resumes and a finished one is reused."""

    def __init__(self, report: Report, *, cpu: bool = False) -> None:
        self.report = report
        self.polite = False
        """Whether to run at the lowest priority."""
        self.stopped = False
        self._target = wheels.Target.here(cpu=cpu)
        self._folder = user_cache_path("tokendial", False) / "llama" / self._target.fingerprint()
        self.log = self._folder / "build.log"
        self._child: subprocess.Popen[str] | None = None
        self._starting = threading.Lock()

    @property
    def begun(self) -> bool:
        """Whether an earlier run went on to compile, and did not finish."""
        return (self._folder / "work").exists()

    def works(self) -> bool:
        """Whether the right version is installed and its libraries load."""
        check = f"{LOAD}; assert llama_cpp.__version__ == {llama_source.VERSION!r}"
        return subprocess.run([sys.executable, "-c", check], capture_output=True).returncode == 0

    def install_prebuilt(self) -> bool:
        """Install a wheel that needs no compiler, if there is one. Never waits for a build."""
        with contextlib.suppress(OSError), self._turn(wait=False):
            return self._prebuilt()
        return False

    def install(self) -> None:
        """Install by any means. Raises `EngineUnavailable` with the reason."""
        try:
            with self._turn(wait=True):
                if not self._prebuilt():
                    self._install_wheel(self._compile())
                shutil.rmtree(self._folder / "work", ignore_errors=True)
        except (_Failed, OSError) as error:
            reason = str(error).rstrip(".")
            raise EngineUnavailable(f"llama.cpp could not be built: {reason}.") from None

    def forget(self) -> None:
        """Give the wheels that failed another chance. A build for the CPU is not one for a GPU."""
        stale = [*self._folder.glob("*.failed")]
        if self._target.cuda:
            stale += self._folder.glob("*.whl")
        for path in stale:
            path.unlink()

    def stop(self) -> None:
        """End the running step and all that it started, from any thread."""
        with self._starting:
            self.stopped = True
            if self._child:
                _kill_tree(self._child)

    @contextlib.contextmanager
    def _turn(self, *, wait: bool) -> Iterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._folder / "lock")
        while True:
            try:
                lock.acquire(timeout=1 if wait else 0)
                break
            except Timeout:
                if self.stopped or not wait:
                    raise
                self.report(Progress("Waiting for another build of llama.cpp"))
        try:
            self.log.write_bytes(b"")
            yield
        finally:
            lock.release()

    def _prebuilt(self) -> bool:
        # A wheel may install and still not load: it can need a CUDA runtime, or another libc.
        for wheel in self._folder.glob("*.whl"):
            with contextlib.suppress(_Failed):
                self._install_wheel(wheel)
                return True
            if not self.stopped:
                wheel.unlink()
        variants = self._target.variants
        if self._target.cuda and not self._compiles_for_cuda:
            variants += ("cpu",)
        return any(map(self._install_variant, variants))

    def _install_variant(self, variant: str) -> bool:
        """One that did not load is not downloaded again, until `forget` is called."""
        downloads, failed = self._folder / "download", self._folder / f"{variant}.failed"
        if not (index := wheels.index(variant)) or failed.exists():
            return False
        self.report(Progress("Fetching a prebuilt llama.cpp"))
        try:
            self._pip(
                *("download", wheels.REQUIREMENT, "--no-deps", "--only-binary=:all:"),
                *("--index-url", index, "--retries=1", "--timeout=10", "--dest", downloads),
            )
            self._install_wheel(next(downloads.glob("*.whl")), cuda=variant.startswith("cu"))
        except _Failed as failure:
            if isinstance(failure, _DoesNotLoad) and not self.stopped:
                failed.write_text(str(failure), "utf-8")
            return False
        finally:
            shutil.rmtree(downloads, ignore_errors=True)
        if self._target.cuda and variant == "cpu":
            _warn_of_cpu()
        return True

    @property
    def _compiles_for_cuda(self) -> bool:
        return self._target.cuda and bool(shutil.which("nvcc") or os.environ.get("CUDACXX"))

    def _compile(self) -> Path:
        work = self._folder / "work"
        work.mkdir(exist_ok=True)
        if self._target.cuda and not self._compiles_for_cuda:
            _warn_of_cpu()
        source = self._source(work)
        hook = work / "without-common.cmake"
        if not hook.exists():
            hook.write_text(WITHOUT_COMMON, "ascii")
        settings = {
            "build-dir": (work / "objects").as_posix(),
            "cmake.define.CMAKE_PROJECT_llama.cpp_INCLUDE": hook.as_posix(),
            "cmake.define.MTMD_VIDEO": "OFF",
            "cmake.define.GGML_CUDA": "ON" if self._compiles_for_cuda else "OFF",
        }
        self.report(Progress("Compiling llama.cpp"))
        self._pip(
            *("wheel", "--verbose", "--no-deps", "--wheel-dir", self._folder, source),
            *(f"--config-settings={key}={value}" for key, value in settings.items()),
        )
        return next(self._folder.glob("*.whl"))

    def _source(self, work: Path) -> Path:
        source = work / "source"
        if not source.exists():
            self.report(Progress("Downloading llama.cpp's source"))
            self._pip(
                *("download", wheels.REQUIREMENT, "--no-deps", "--dest", work),
                "--no-binary=llama-cpp-python",
            )
            unpacked = work / "unpacking"
            archive = next(work.glob("*.tar.gz"))
            self._run("-m", "tarfile", "--extract", archive, unpacked)
            llama_source.keep(archive)
            next(unpacked.iterdir()).rename(source)
        return source

    def _install_wheel(self, wheel: Path, *, cuda: bool = False) -> None:
        self.report(Progress(INSTALLING))
        self._uninstall()  # pip would keep another build of the same version
        self._pip("install", wheel)
        if cuda:
            cuda_runtime.lend()
        try:
            self._run("-c", LOAD)
        except _Failed as failure:
            self._uninstall()
            raise _DoesNotLoad(str(failure)) from None
        importlib.invalidate_caches()

    def _uninstall(self) -> None:
        cuda_runtime.take_back()  # or pip leaves a folder that looks like the package
        self._pip("uninstall", "--yes", "llama-cpp-python")

    def _pip(self, *arguments: str | Path) -> None:
        self._run("-m", "pip", "--disable-pip-version-check", "--no-input", *arguments)

    def _run(self, *arguments: str | Path) -> None:
        """Run this Python, log its output and report the compiler's progress."""
        lines = []
        with self.log.open("a", encoding="utf-8") as record, self._start(arguments) as child:
            assert child.stdout
            try:
                for line in child.stdout:
                    record.write(line)
                    lines.append(line.strip())
                    if step := STEPS.match(lines[-1]):
                        done = int(step[1]) / int(step[2] or 100)
                        self.report(Progress("Compiling llama.cpp", done))
            except BaseException:
                _kill_tree(child)
                raise
        if child.returncode:
            raise _Failed(_cause(lines))

    def _start(self, arguments: tuple[str | Path, ...]) -> subprocess.Popen[str]:
        with self._starting:
            if self.stopped:
                raise _Failed("it was stopped")
            self._child = subprocess.Popen(
                [sys.executable, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                env={"CMAKE_BUILD_PARALLEL_LEVEL": str(usable_cores()), **os.environ},
            )
        if self.polite:
            with contextlib.suppress(psutil.Error):
                psutil.Process(self._child.pid).nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
        return self._child


def _warn_of_cpu() -> None:
    log.warning(
        "No prebuilt llama.cpp for CUDA works here, so it will run on the CPU. To use the GPU, "
        "install the CUDA Toolkit and run `tokendial build --force`."
    )


def _kill_tree(child: subprocess.Popen[str]) -> None:
    """Ninja gives each compiler a process group of its own, so one signal would not reach them."""
    if child.poll() is None:
        with contextlib.suppress(psutil.Error):
            for process in [root := psutil.Process(child.pid), *root.children(recursive=True)]:
                with contextlib.suppress(psutil.Error):
                    process.kill()


def _cause(lines: list[str]) -> str:
    errors = [line for line in lines if ERROR.search(line)]
    if any("CMake Error" in line for line in errors) and any(map(NO_COMPILER.search, lines)):
        hint = COMPILER_HINTS.get(sys.platform, "build-essential on Debian and Ubuntu")
        return f"there is no C++ compiler. Install one ({hint}) and start again"
    return (errors or lines or ["it ended without a word"])[0 if errors else -1][:300]
