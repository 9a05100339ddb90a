"""The checks of package.json, on the page's scripts and on faults that each must find."""

import json
import shutil

import pytest

from tests.support import programs, venvs
from tests.support.venvs import ROOT

CONFIGURATION = ("package.json", "biome.json", "tsconfig.json", ".gitignore")
EXEMPT = "export function h(tag) { var unused; return tag.length == missing }\n"
NEW = """import { h } from "./dom.js";

/** @param {number} n */
export function twice(n) {
  return h(tokendial.data.tag) * 2 * n;
}
"""
TEST = """import assert from "node:assert/strict";
import { test } from "node:test";

test("a sum", () => assert.equal(1 + 1, 2));
"""


def check(name, folder, status=0):
    return venvs.run(programs.npm(), "run", name, cwd=folder, status=status)


@pytest.mark.parametrize("name", ["lint", "types", "test"])
def test_the_scripts_pass(name):
    check(name, ROOT)


def test_every_exempt_script_exists():
    listed = json.loads((ROOT / "biome.json").read_text("utf-8"))["files"]["includes"]
    assert [path for path in listed if path[0] == "!" and not (ROOT / path[1:]).exists()] == []


@pytest.fixture
def project(tmp_path):
    """Our configuration, around a new script that imports a faulty exempt one."""
    programs.npm()
    for folder in (".git", "node_modules", "tests", "ui/static"):
        (tmp_path / folder).mkdir(parents=True)
    for name in CONFIGURATION:
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / ".ci", tmp_path / ".ci")
    (tmp_path / "node_modules/.bin").symlink_to(programs.NODE_TOOLS / ".bin")
    (tmp_path / "ui/static/dom.js").write_text(EXEMPT)
    (tmp_path / "ui/static/new.js").write_text(NEW)
    (tmp_path / "tests/new.test.js").write_text(TEST)
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "path", "right", "wrong", "status", "complaint"),
    [
        ("lint", "ui/static/new.js", "2 * n", "2*n", 1, "format"),
        ("lint", "ui/static/new.js", "dom.js", "gone.js", 1, "noUnresolvedImports"),
        ("types", "ui/static/new.js", "{number}", "{string}", 2, "TS2363"),
        ("types", "ui/static/new.js", "@param {number} n", "Untyped.", 2, "TS7006"),
        ("test", "tests/new.test.js", "1 + 1", "1 + 2", 1, "3 !== 2"),
    ],
)
def test_a_fault_is_found_in_a_new_script_and_not_in_an_exempt_one(
    project, name, path, right, wrong, status, complaint
):
    check(name, project)
    (project / path).write_text((project / path).read_text().replace(right, wrong))
    assert complaint in check(name, project, status)
