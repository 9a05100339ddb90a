"""A pytest plug-in that marks as `slow` each test that needs a peer or Chromium.

Opening the page takes seconds, so only the browser tests marked `quick` are in `./run test`.
"""

import pytest

SLOW_FIXTURES = {
    "browser",
    "lagent",
    "llama_server_url",
    "lmdeploy_installed",
    "lmdeploy_pipeline",
    "lmdeploy_server",
    "openai_llama_server",
    "openai_lmdeploy",
    "triton_tensorrt",
    "triton_url",
    "triton_vllm",
}


def pytest_itemcollected(item):
    # A parameter may name a fixture, for `request.getfixturevalue`.
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    needs = {*item.fixturenames, *(value for value in parameters if isinstance(value, str))}
    if needs & SLOW_FIXTURES and not item.get_closest_marker("quick"):
        item.add_marker(pytest.mark.slow)
