"""What the configuration of editors and of GitHub's workflows must do."""

import json
import sys

import pytest

from tests.support import programs, venvs
from tests.support.venvs import ROOT

pytestmark = pytest.mark.slow

FILES = ("app.py", "runtime.py", "lab/sweep.py", "engines/transformers/engine.py")
NEW = """
from tokendial.app import App
from tokendial.core.dials import Sampling
from tokendial.core.absent import nothing
"""


def test_an_editor_resolves_our_imports_and_those_of_libraries(tmp_path):
    (new := tmp_path / "new.py").write_text(NEW)
    pyright = programs.npm(), "exec", "--no", "--", "pyright", "--outputjson", "--project", ROOT
    files = *FILES, "tests/support/app.py", new
    # An editor's Python is not ours.
    path = venvs.environment()["PATH"].replace(sys.prefix, str(tmp_path))
    output = venvs.run(*pyright, *files, cwd=ROOT, env=venvs.environment(PATH=path), status=1)
    assert [found["message"] for found in json.loads(output)["generalDiagnostics"]] == [
        'Import "tokendial.core.absent" could not be resolved'
    ], "`./run` makes the links that [tool.pyright] in pyproject.toml names"


def test_the_workflows_are_valid():
    actionlint = programs.find("actionlint", hint=programs.FROM_CONDA)
    venvs.run(actionlint, *ROOT.glob(".github/workflows/*.yml"), cwd=ROOT)
