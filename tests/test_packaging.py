"""The package as someone gets it who has no checkout."""

import ast
import importlib.metadata
import shutil
import sys
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import venvs
from tests.support.models import SMALL
from tests.support.venvs import ROOT

FOLDERS = ("commands", "core", "engines", "lab", "servers", "settings", "spaces", "storage", "ui")
SHIPPED = ("app.py", "runtime.py", *(f"{folder}/" for folder in FOLDERS))
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


@pytest.fixture(scope="module")
def files():
    """The working tree's files, committed or not."""
    listing = venvs.run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT)
    return [name for name in listing.splitlines() if (ROOT / name).is_file()]


@pytest.fixture(scope="module")
def wheel(files, tmp_path_factory):
    """Built by pip from a `git+file://` address, as an install from a repository does."""
    repository, dist = tmp_path_factory.mktemp("repository"), tmp_path_factory.mktemp("dist")
    for name in files:
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, repository / name)
    author = "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"
    for step in (["init"], ["add", "."], [*author, "commit", "--message=test"]):
        venvs.run("git", *step, cwd=repository)
    source = f"git+{repository.as_uri()}"
    venvs.run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", dist, source)
    return next(dist.glob("*.whl"))


@pytest.mark.slow
def test_the_wheel_holds_every_module_and_static_file_and_nothing_else(files, wheel):
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    expected = {f"tokendial/{name}" for name in files if name.startswith(SHIPPED)}
    assert held == expected, "See [tool.setuptools] in pyproject.toml"


@pytest.mark.slow
def test_the_installed_command_works_outside_the_checkout(wheel, tmp_path):
    python = venvs.borrowing(tmp_path, without=("*tokendial*",))
    venvs.run(python, "-m", "pip", "install", "--no-index", "--no-compile", wheel, cwd=tmp_path)
    command = python.with_name("tokendial")
    assert venvs.run(command, "--version", cwd=tmp_path).strip() == PROJECT["version"]

    # A Space is made of the installed templates and holds a copy of the installed package.
    model = "--model", f"openai:https://example.com/v1#{SMALL}"
    venvs.run(command, "space", "space", *model, cwd=tmp_path)
    with zipfile.ZipFile(wheel) as archive:
        held = [n for n in archive.namelist() if n.startswith("tokendial/") and "/spaces/" not in n]
    assert [name for name in held if not (tmp_path / "space" / name).is_file()] == []


def test_every_library_that_the_source_imports_is_declared(files):
    extras = [line for lines in PROJECT["optional-dependencies"].values() for line in lines]
    declared = {canonicalize_name(Requirement(r).name) for r in PROJECT["dependencies"] + extras}
    imported = set()
    for name in files:
        if name.startswith(SHIPPED) and name.endswith(".py"):
            for node in ast.walk(ast.parse((ROOT / name).read_bytes())):
                if isinstance(node, ast.Import):
                    imported |= {alias.name.partition(".")[0] for alias in node.names}
                elif isinstance(node, ast.ImportFrom):
                    imported.add(node.module.partition(".")[0])
    # Those come with pydantic, with Gradio, with a Space and with whoever uses the lagent adapter.
    imported -= {
        *sys.stdlib_module_names,
        "tokendial",
        "pydantic_core",
        "anyio",
        "spaces",
        "lagent",
    }
    owners = importlib.metadata.packages_distributions()
    assert {
        module
        for module in imported
        if not declared & set(map(canonicalize_name, owners.get(module, [module])))
    } == set()
