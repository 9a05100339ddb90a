"""What `./run` decides. Its environment's Python is a script that only records its arguments."""

import os
import re
import shutil
import sys

import pytest

from tests.support import venvs

MAKE_VENV = """
import pathlib, shutil, sys
python = pathlib.Path(sys.argv[-1], "bin", "python")
python.parent.mkdir(parents=True, exist_ok=True)
for name in ("python", "lint-imports"):
    shutil.copy(pathlib.Path(__file__).with_name("recorder"), python.with_name(name))
"""
RECORDER = """#!/bin/sh
echo "${0##*/} $*" >> "$CALLS"
case "$*" in *"${FAIL:-nothing}"*) exit 1;; esac
"""
START = "python -P -m tokendial.commands"


class Checkout:
    def __init__(self, folder):
        self.root, self.tools = folder / "a checkout", folder / "tools"
        for name in ("run", "pyproject.toml", "requirements.txt", "engines/nvidia.py"):
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(venvs.ROOT / name, self.root / name)
        self.tools.mkdir()
        (self.tools / "venv.py").write_text(MAKE_VENV)
        self._program("recorder", RECORDER)

    def add_gpu(self, cuda, capability="8.6"):
        summary = f"| Driver Version: 1  CUDA Version: {cuda} |"
        self._program(
            "nvidia-smi", f"#!/bin/sh\n[ $# = 0 ] && echo '{summary}' || echo {capability}"
        )

    def add_installer(self, name, folder):
        self._program(name, f"{RECORDER}/bin/mkdir -p '{self.root / folder}'")

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def run(self, *arguments, status=0, fail=""):
        """The calls that it made. Its output is kept in `output`."""
        calls = self.tools / "calls"
        calls.write_text("")
        env = venvs.environment(PATH=self.tools, PYTHONPATH=self.tools, CALLS=calls, FAIL=fail)
        self.output = venvs.run(
            sys.executable, self.root / "run", *arguments, status=status, env=env
        )
        return calls.read_text().splitlines()

    def _program(self, name, text):
        (self.tools / name).write_text(text)
        (self.tools / name).chmod(0o755)


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def test_the_script_can_be_run_by_name():
    assert os.access(venvs.ROOT / "run", os.X_OK)


@pytest.mark.parametrize(
    ("cuda", "capability", "build"),
    [
        (None, None, "cpu"),
        ("12.4", "8.6", "cu126"),
        ("13.2", "8.6", "cu130"),
        ("13.0", "6.1", "cu126"),
        ("12.8", "12.0", "cu130"),
    ],
)
def test_the_first_start_installs_the_torch_that_suits_the_machine(
    checkout, cuda, capability, build
):
    if cuda:
        checkout.add_gpu(cuda, capability)
    *installs, start = checkout.run("--port", "1")
    if sys.platform != "darwin":
        assert ("driver is version 580" in checkout.output) == (cuda == "12.8")
        assert installs[0].endswith(f"/whl/{build}")
    assert installs[-1].endswith("--editable .")
    assert not [call for call in installs if "llama" in call], "nobody waits for a compiler"
    assert start == f"{START} --port 1"


def test_a_second_start_runs_no_pip_until_the_requirements_change(checkout):
    checkout.run()
    assert checkout.run() == [START]
    with (checkout.root / "pyproject.toml").open("a") as file:
        file.write("# changed\n")
    assert checkout.run()[-2].endswith("--editable .")


def test_an_index_that_is_out_of_reach_is_no_obstacle(checkout):
    assert checkout.run(fail="--index-url")[-1] == START


def test_a_failed_install_is_told_and_tried_again(checkout):
    assert START not in checkout.run(fail="--editable", status=2)
    assert "pip could not install Tokendial" in checkout.output
    assert checkout.run()[-2].endswith("--editable .")


@pytest.mark.parametrize("flags", [["--engine", "lmdeploy"], ["--model=lmdeploy-server:a/b"]])
def test_lmdeploy_gets_its_own_environment_or_the_reason_why_not(checkout, flags):
    assert checkout.run(*flags, status=2) == []
    assert "needs an NVIDIA GPU" in checkout.output
    assert "--model openai:" in checkout.output
    checkout.add_gpu("12.8")
    assert checkout.run(*flags)[0].endswith("--editable .[lmdeploy]")
    assert [path.name for path in checkout.root.glob(".venv*")] == [".venv-lmdeploy"]


def test_every_check_runs_and_any_one_fails_the_whole(checkout):
    checkout.run("test")
    calls = checkout.run("test", fail="ruff format", status=1)
    assert [" ".join(call.split()[:4]).partition(" --")[0] for call in calls] == [
        "python -m tokendial.commands build",
        "python -m ruff check",
        "python -m ruff format",
        "python -m mypy",
        "lint-imports",
        "python -m pytest",
    ]
    assert calls[-1].endswith("-m not slow")
    assert "Failed: ruff format." in checkout.output
    assert checkout.run("test", "-k", "stop")[1:] == ["python -m pytest -k stop"]


def test_only_the_whole_suite_installs_the_peers_and_it_does_so_once(checkout):
    checkout.write(".ci/tools/peer.txt", "peer==1")
    checkout.add_installer("micromamba", ".venv/tools/conda")
    assert not installs_of_tools(checkout.run("test"))

    calls = checkout.run("test", "--all")
    assert installs_of_tools(calls) == ["peer.txt", "micromamba"]
    assert calls[-1].startswith("python -m pytest") and "slow" not in calls[-1]
    assert checkout.run("test", "--all", "-k", "stop")[1:] == ["python -m pytest -k stop"]

    checkout.write(".ci/tools/peer.txt", "peer==2")
    assert installs_of_tools(checkout.run("test", "--all")) == ["peer.txt"]


def test_a_peer_that_cannot_be_installed_is_left_out_whole(checkout):
    checkout.write(".ci/tools/peer.txt", "peer==1")
    assert "pytest" in checkout.run("test", "--all", fail="peer.txt")[-1]
    assert list((checkout.root / ".venv" / "tools").iterdir()) == []


def test_node_tools_are_installed_for_tests_and_never_for_the_app(checkout):
    checkout.write("package-lock.json", "{}")
    for name in ("node", "npm"):
        checkout.add_installer(name, "node_modules")
    assert not installs_of_tools(checkout.run())
    assert installs_of_tools(checkout.run("test")) == ["npm"]
    assert not installs_of_tools(checkout.run("test"))


def installs_of_tools(calls):
    return re.findall(r"^npm|^micromamba|peer\.txt$", "\n".join(calls), re.M)


def test_editors_get_links_that_follow_the_source_and_hold_no_loop(checkout):
    links = checkout.root / ".venv" / "links" / "tokendial"
    checkout.write("old.py", "")
    checkout.run()
    checkout.write("engines/new.py", "")
    assert (links / "engines" / "new.py").samefile(checkout.root / "engines" / "new.py")

    (checkout.root / "old.py").rename(checkout.root / "renamed.py")
    checkout.run()
    assert sorted(link.name for link in links.iterdir()) == ["engines", "renamed.py"]
