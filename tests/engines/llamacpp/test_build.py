"""Real pip in a real environment, with a stand-in for the package that would take minutes."""

import io
import json
import os
import platform
import subprocess
import tarfile
import textwrap
import tomllib
from pathlib import Path

import psutil
import pytest

from tests.support import fake_llama_backend, venvs
from tests.support.app import eventually
from tokendial.engines.llamacpp import cuda_runtime, wheels

# An app's life, a line at a time: it says how llama.cpp stands once the given words appear.
APP = """
import json, sys, time
from tokendial.commands.build import llama_cpp_for
from tokendial.engines.catalog import Catalog
from tokendial.settings import load_settings

settings = load_settings(["--model", "some/model", *sys.argv[1:]])
with llama_cpp_for(settings):
    catalog = Catalog(settings)
    for line in sys.stdin:
        while True:
            listing = catalog.listing("llama.cpp:some/model")
            if line.strip() in f"{listing.state} {listing.detail}" or listing.state != "building":
                break
            time.sleep(0.02)
        print(json.dumps([catalog.default, listing.state, listing.detail]), flush=True)
"""


class Machine:
    """A machine without llama.cpp, whose only package indexes are folders."""

    def __init__(self, folder):
        self.folder = folder
        self.python = venvs.borrowing(folder, without=("llama_cpp*",))
        self.index = folder / "wheels" / "cpu" / "llama-cpp-python"
        self.index.mkdir(parents=True)
        self._publish_source(folder / "simple" / "llama-cpp-python")
        self.env = venvs.environment(
            STAGE=folder,
            XDG_CACHE_HOME=folder / "cache",
            HOME=folder,
            PIP_CONFIG_FILE=os.devnull,
            PIP_INDEX_URL=(folder / "simple").as_uri(),
            PIP_EXTRA_INDEX_URL="",
            PIP_FIND_LINKS="",
            TOKENDIAL_WHEELS_LLAMA=(folder / "wheels").as_uri(),
        )

    def _publish_source(self, project):
        project.mkdir(parents=True)
        name = f"llama_cpp_python-{wheels.VERSION}"
        files = {
            "VERSION": wheels.VERSION,
            "backend.py": Path(fake_llama_backend.__file__).read_text(),
            "pyproject.toml": textwrap.dedent("""
                [build-system]
                requires = []
                build-backend = "backend"
                backend-path = ["."]
            """),
        }
        with tarfile.open(project / f"{name}.tar.gz", "w:gz") as archive:
            for path, text in files.items():
                member = tarfile.TarInfo(f"{name}/{path}")
                member.size = len(text.encode())
                archive.addfile(member, io.BytesIO(text.encode()))
        (project / "index.html").write_text(f'<!DOCTYPE html><a href="{name}.tar.gz">source</a>')

    def publish_wheel(self, source=fake_llama_backend.WORKING, variant="cpu"):
        (index := self.folder / "wheels" / variant / self.index.name).mkdir(
            parents=True, exist_ok=True
        )
        name = fake_llama_backend.write_wheel(index, wheels.VERSION, source)
        (index / "index.html").write_text(f'<!DOCTYPE html><a href="{name}">wheel</a>')

    def add_gpu_without_toolkit(self):
        (tools := self.folder / "tools").mkdir()
        (tools / "nvidia-smi").write_text("#!/bin/sh\necho 'CUDA Version: 11.8'")
        (tools / "nvidia-smi").chmod(0o755)
        self.env |= {"PATH": str(tools), "CUDACXX": ""}

    def command(self, *arguments, status=0):
        command = self.python, "-m", "tokendial.commands", *arguments
        return venvs.run(*command, env=self.env, cwd=self.folder, status=status)

    def app(self, *flags):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            [self.python, "-c", APP, *flags], env=self.env, cwd=self.folder, **pipes
        )

    @property
    def builds(self):
        log = self.folder / "builds"
        return log.read_text().splitlines() if log.exists() else []


def ask(app, words=""):
    print(words, file=app.stdin, flush=True)
    return json.loads(app.stdout.readline())


@pytest.fixture
def machine(tmp_path):
    if wheels.Target.here().variants != ("cpu",):
        pytest.skip("the stand-in index holds CPU wheels, and this machine has a GPU")
    return Machine(tmp_path)


@pytest.mark.slow
def test_a_prebuilt_wheel_is_the_default_engine_from_the_first_start(machine):
    machine.publish_wheel()
    with machine.app() as app:
        assert ask(app)[:2] == ["llama.cpp:some/model", "idle"]
    assert machine.builds == []


@pytest.mark.slow
def test_a_background_build_stops_with_the_app_resumes_and_needs_no_restart(machine):
    (machine.folder / "hold").touch()
    with machine.app() as app:
        default, state, detail = ask(app, "25%")
        assert (default, state) == ("transformers:some/model", "building")
        assert detail.startswith("Compiling llama.cpp (25%)")
        compiler = psutil.Process(int((machine.folder / "compiler").read_text()))
    assert not compiler.is_running() or compiler.status() == psutil.STATUS_ZOMBIE

    with machine.app() as app:
        assert ask(app, "25%")[1] == "building"
        (machine.folder / "hold").unlink()
        assert ask(app, "idle")[1] == "idle"
    assert machine.builds == ["fresh at nice 19", "resumed at nice 19"]


@pytest.mark.slow
def test_a_build_that_cannot_read_pictures_serves_until_it_is_replaced(machine):
    old = fake_llama_backend.write_wheel(machine.folder, wheels.VERSION, mtmd=False)
    venvs.run(machine.python, "-m", "pip", "install", machine.folder / old, env=machine.env)
    (machine.folder / "hold").touch()
    with machine.app() as app:
        eventually((machine.folder / "compiler").exists)
        assert ask(app)[:2] == ["llama.cpp:some/model", "idle"]
        (machine.folder / "hold").unlink()
        eventually(lambda: list(machine.folder.rglob("llama_cpp/lib/libmtmd.so")))
        assert ask(app, "idle")[1] == "idle"
    assert len(machine.builds) == 1


@pytest.mark.slow
def test_the_selector_says_why_a_build_failed(machine):
    (machine.folder / "fail").write_text("a.cpp:1:10: fatal error: omp.h: No such file")
    with machine.app() as app:
        assert ask(app, "unavailable")[1:] == [
            "unavailable",
            "llama.cpp could not be built: a.cpp:1:10: fatal error: omp.h: No such file.",
        ]
    (machine.folder / "fail").write_text(
        "CMake Error at x:\n No CMAKE_CXX_COMPILER could be found."
    )
    output = machine.command("build", status=2)
    assert "there is no C++ compiler. Install one" in output
    assert "No CMAKE_CXX_COMPILER" in Path(output.partition("output is in ")[2].strip()).read_text()


@pytest.mark.slow
def test_asking_for_llama_cpp_waits_and_compiles_when_the_prebuilt_wheel_does_not_load(machine):
    machine.publish_wheel("raise OSError('libc.musl-x86_64.so.1: cannot open shared object file')")
    with machine.app("--engine", "llama.cpp") as app:
        assert ask(app)[:2] == ["llama.cpp:some/model", "idle"]
    assert machine.builds == [f"fresh at nice {os.nice(0)}"]

    assert "llama.cpp is installed" in machine.command("build", "--force")
    assert len(machine.builds) == 1, "a finished build is reused"


@pytest.mark.slow
def test_without_a_cuda_runtime_the_cpu_wheel_serves_and_the_failure_is_remembered(machine):
    machine.add_gpu_without_toolkit()
    tried = machine.folder / "tried"
    machine.publish_wheel(f"open({str(tried)!r}, 'w'); raise OSError('libcudart.so.11')", "cu118")
    (machine.folder / "fail").write_text("error: no compiler either")
    assert "could not be built" in machine.command("build", status=2)
    tried.unlink()
    machine.publish_wheel()
    assert "it will run on the CPU" in machine.command("build")
    assert not tried.exists()


def test_torchs_cuda_libraries_are_lent_and_taken_back(tmp_path, monkeypatch):
    monkeypatch.setattr(cuda_runtime, "_packages", lambda: tmp_path)
    names = {"libcudart.so.13", "libcublas.so.13", "libcublasLt.so.13"}
    paths = [f"nvidia/cu13/lib/{name}" for name in (*names, "libcufft.so.12")]
    for path in (*paths, "llama_cpp/lib/libggml-cuda.so"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    cuda_runtime.lend()
    held = {path.name for path in (tmp_path / "llama_cpp/lib").iterdir()}
    assert held == {*names, "libggml-cuda.so"}
    cuda_runtime.take_back()
    assert [path.name for path in (tmp_path / "llama_cpp/lib").iterdir()] == ["libggml-cuda.so"]
    assert all((tmp_path / path).exists() for path in paths)


def test_a_card_that_cuda_13_has_dropped_gets_an_older_wheel(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.setattr(wheels, "cuda_version", lambda: (13, 0))
    monkeypatch.setattr(wheels, "compute_capability", lambda: (6, 1))
    assert wheels.Target.here().variants == ("cu125", "cu118")


@pytest.mark.parametrize(
    ("system", "driver", "variants"),
    [
        (("Linux", "x86_64"), None, ("cpu",)),
        (("Darwin", "x86_64"), None, ("cpu",)),
        (("Darwin", "arm64"), None, ("metal",)),
        (("Linux", "x86_64"), (13, 1), ("cu130", "cu125", "cu118")),
        (("Windows", "AMD64"), (12, 2), ("cu122", "cu118")),
    ],
)
def test_the_wheel_suits_the_machine(monkeypatch, system, driver, variants):
    monkeypatch.setattr(platform, "system", lambda: system[0])
    monkeypatch.setattr(platform, "machine", lambda: system[1])
    monkeypatch.setattr(wheels, "cuda_version", lambda: driver)
    assert wheels.Target.here() == wheels.Target(variants, cuda=driver is not None)


def test_the_extra_and_the_installer_pin_one_version():
    project = tomllib.loads((venvs.ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["optional-dependencies"]["llamacpp"] == [wheels.REQUIREMENT]
