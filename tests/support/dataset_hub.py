import pytest
from huggingface_hub import constants, get_session, hf_hub_url

from tests.support.spaces_hub import SpacesHub


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for the hub. A request to anywhere else is stopped, and fails the test."""
    hub, strays = SpacesHub(), []

    class WithDatasetFiles(hub.RequestHandlerClass):
        def _route(self, path):
            return super()._route("/api" * path.startswith("/datasets/") + path)

    def keep_local(request):
        if not str(request.url).startswith(f"{hub.url}/"):
            strays.append(request.url)
            raise AssertionError(request.url)

    hub.RequestHandlerClass = WithDatasetFiles
    files = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
    for name, value in {
        "HUGGINGFACE_CO_URL_TEMPLATE": files,
        "ENDPOINT": hub.url,
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        "HF_HUB_DISABLE_XET": True,  # its uploads would not pass through the hook
    }.items():
        monkeypatch.setattr(constants, name, value)
    assert hf_hub_url("a/b", "c", repo_type="dataset").startswith(hub.url)
    hooks = get_session().event_hooks
    monkeypatch.setitem(hooks, "request", [keep_local, *hooks["request"]])
    yield hub
    hub.close()
    assert not strays
