"""A pytest plug-in for a machine with everything installed: only a `gpu` test may skip there."""

import pytest


def _fail(report):
    report.outcome = "failed"
    report.longrepr = f"Only a test marked gpu may skip here. {report.longrepr[2]}"


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and not item.get_closest_marker("gpu"):
        _fail(report)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    if report.skipped:
        _fail(report)
    return report
