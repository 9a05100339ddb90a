import json
from pathlib import Path

import pytest
import requests

from tests.servers.clients import handshake_status
from tests.support.app import running
from tokendial.app import App
from tokendial.servers.exposure import exposure_of
from tokendial.servers.options import ServerOptions
from tokendial.settings import Settings

ROOT = Path(__file__).parents[2]
SPACE = "someone-demo.hf.space"


@pytest.mark.parametrize(
    ("settings", "shared"),
    [
        ({}, False),
        ({"host": "localhost"}, False),
        ({"host": "::1"}, False),
        ({"host": "0.0.0.0"}, True),
        ({"host": "192.168.1.5"}, True),
        ({"share": True}, True),
        ({"trusted_proxies": ["127.0.0.1"]}, True),
    ],
)
def test_an_app_that_strangers_can_reach_is_shared(settings, shared):
    assert exposure_of(ServerOptions(**settings)).shared is shared


def test_a_space_has_one_port_and_sees_through_its_proxy(tmp_path, monkeypatch, script_kind):
    monkeypatch.setenv("SPACE_ID", "someone/demo")
    proxy = {"Host": "10.0.0.7:7860", "X-Forwarded-Host": SPACE, "X-Forwarded-Proto": "https"}
    with App(Settings(model=["script:lines"], host="127.0.0.1", port=0, data_dir=tmp_path)) as app:
        assert list(app.addresses) == ["page"]
        assert app.catalog.shared
        config = requests.get(app.url + "/config", headers=proxy)
        assert config.json()["root"] == f"https://{SPACE}"
        assert "Content-Security-Policy" not in config.headers
        for hops in ("198.51.100.1, 203.0.113.9, 10.0.0.3", "2001:db8::1:2"):
            headers = {**proxy, "Origin": f"https://{SPACE}", "X-Forwarded-For": hops}
            assert requests.post(app.url + "/llm", json={"content": "Hi"}, headers=headers).ok
        assert [r.owner for r in app.catalog.load().requests] == ["203.0.113.9", "2001:db8::/64"]
        behind = {"additional_headers": {"X-Forwarded-Host": SPACE}}
        assert handshake_status(app.url + "/ws", origin=f"https://{SPACE}", **behind) == 101
        assert handshake_status(app.url + "/ws", origin="https://other.hf.space", **behind) == 403


def test_a_tunnels_name_is_answered_once_it_is_open(start_app, monkeypatch, script_kind):
    monkeypatch.setattr("gradio.networking.setup_tunnel", lambda *_: "http://ab.gradio.live")
    app, public = start_app(model=["script:lines"], share=True), {"Host": "ab.gradio.live"}
    assert requests.get(app.url, headers=public).status_code == 403
    assert app.share() == "https://ab.gradio.live"
    assert requests.get(app.url, headers=public).status_code == 200


@pytest.fixture(scope="module")
def shared(data_dir, script_kind):
    secrets = {"remote_key": "remote-secret", "api_key": "app-secret", "users": ["ada:pass-secret"]}
    with running(data_dir, model=["script:lines"], trusted_proxies=["127.0.0.1"], **secrets) as app:
        yield app


def test_gradios_file_fetching_and_editing_routes_are_gone(shared):
    stored = shared.settings.data_dir / "conversations.sqlite"
    assert stored.exists()
    own = shared.url + "/health"
    routes = [f"file={stored}", f"file/{stored}", f"file={own}", f"proxy={own}", "upload", "runs"]
    routes += ["vibe-code", "dev/reload", "deep_link?session_hash=a", "process_recording", "token"]
    paths = [f"/gradio_api/{route}" for route in routes] + ["/monitoring", "/monitoring/summary"]
    paths += [f"/{folder}/{'..%2F' * 12}{stored}" for folder in ("static", "assets", "docs/static")]
    for path in paths:
        for method in ("GET", "POST"):
            reply = requests.request(method, shared.url + path, auth=("ada", "pass-secret"))
            assert reply.status_code in (403, 404, 405), path


@pytest.mark.parametrize("route", ["queue/join", "call/chat", "run/chat"])
def test_an_input_marked_as_a_file_is_not_fetched(shared, route):
    for path in (shared.url + "/health", str(shared.settings.data_dir / "conversations.sqlite")):
        file = {"path": path, "meta": {"_type": "gradio.FileData"}}
        body = json.dumps({"data": ["Hi", [file], None, None]}).replace("File", r"\u0046ile")
        reply = requests.post(f"{shared.url}/gradio_api/{route}", body, auth=("ada", "pass-secret"))
        assert (reply.status_code, "takes no files" in reply.text) == (400, True)


def test_no_route_tells_a_visitor_the_hosts_paths_or_secrets(shared):
    for path in ("/", "/config", "/gradio_api/info", "/openapi.json", "/metrics", "/v1/models"):
        reply = requests.get(shared.url + path, auth=("ada", "pass-secret"))
        assert reply.ok
        for private in ("-secret", str(shared.settings.data_dir), "site-packages", str(ROOT)):
            assert private not in reply.text, (path, private)
