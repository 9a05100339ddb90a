import sys

from tests.support import venvs

SUITE = """
import pytest

def test_lacking(): pytest.skip("no Chromium")

@pytest.mark.gpu
def test_gpu(): pytest.skip("no GPU")
"""


def test_only_a_gpu_test_may_skip_on_a_complete_machine(tmp_path):
    (tmp_path / "test_suite.py").write_text(SUITE)
    (tmp_path / "test_module.py").write_text("import pytest; pytest.importorskip('absent')")
    options = "-p", "tests.support.no_skips", "--continue-on-collection-errors", "-o", "markers=gpu"
    env = venvs.environment(PYTHONPATH=venvs.ROOT, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)
    output = venvs.run(sys.executable, "-m", "pytest", *options, cwd=tmp_path, env=env, status=1)
    assert "1 failed, 1 skipped, 1 error" in output
    assert "Only a test marked gpu may skip here. Skipped: no Chromium" in output
