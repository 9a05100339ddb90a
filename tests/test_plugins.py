"""The suite's own pytest plug-ins, on a small suite in two processes."""

import sys

import pytest

from tests.support import venvs

SUITE = """
import pytest

@pytest.mark.parametrize("case", range(3))
def test_lacking(case): pytest.skip("no Chromium")

@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["CUDA", "Metal"])
def test_gpu(kind): pytest.skip(f"no {kind}")
"""
TIERS = """
import pytest

@pytest.fixture
def browser(): pass

@pytest.fixture
def page(browser): pass

def test_page(page): pass

@pytest.mark.quick
def test_main_path(page): pass

@pytest.mark.parametrize("engine", ["llama", "triton_vllm"])
def test_engine(engine): pass
"""


@pytest.fixture
def run_pytest(tmp_path):
    def run(suite, options, status=0):
        (tmp_path / "pytest.ini").write_text("[pytest]\nmarkers =\n gpu\n quick\n slow")
        (tmp_path / "test_suite.py").write_text(suite)
        env = venvs.environment(
            PYTHONPATH=venvs.ROOT, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1, PYTEST_ADDOPTS=""
        )
        command = sys.executable, "-m", "pytest", "-p", "xdist.plugin", *options.split()
        return venvs.run(*command, cwd=tmp_path, env=env, status=status)

    return run


@pytest.mark.slow
def test_only_a_gpu_test_may_skip_on_a_complete_machine(run_pytest, tmp_path):
    (tmp_path / "test_module.py").write_text("import pytest; pytest.importorskip('absent')")
    options = "-n2 -p tests.support.no_skips --continue-on-collection-errors"
    output = run_pytest(SUITE, options, status=1)
    assert "3 failed, 2 skipped, 1 error" in output
    assert "Only a test marked gpu may skip here. Skipped: no Chromium" in output


@pytest.mark.slow
def test_a_run_ends_with_one_line_for_each_thing_that_is_missing(run_pytest):
    closing, *missing = run_pytest(SUITE, "-n2 -p tests.support.skips").splitlines()[-3:]
    assert " 5 skipped in " in closing
    assert sorted(missing) == [
        "2 skipped: this machine lacks the GPU that they need",
        "3 skipped: no Chromium",
    ]


@pytest.mark.slow
def test_a_test_that_needs_a_peer_or_a_browser_is_slow_unless_marked_quick(run_pytest):
    output = run_pytest(TIERS, "-p tests.support.tiers -m slow --collect-only -q")
    slow = [line.partition("::")[2] for line in output.splitlines() if "::" in line]
    assert slow == ["test_page", "test_engine[triton_vllm]"]
