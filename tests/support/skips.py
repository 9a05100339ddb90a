"""A pytest plug-in that ends the run with one line for each reason why tests were skipped."""

from collections import Counter

import pytest


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_sessionfinish(session):
    result = yield  # pytest's own closing line comes first
    if terminal := session.config.pluginmanager.get_plugin("terminalreporter"):
        for reason, count in Counter(map(_reason, terminal.stats.get("skipped", []))).items():
            terminal.write_line(f"{count} skipped: {reason}", yellow=True)
    return result


def _reason(report):
    if "gpu" in report.keywords:
        return "this machine lacks the GPU that they need"
    return report.longrepr[2].removeprefix("Skipped: ")
