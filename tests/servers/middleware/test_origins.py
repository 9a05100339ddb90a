import pytest
import requests

from tests.servers.clients import handshake_status
from tests.support.app import running

FRIEND, STRANGER = "https://friend.example", "https://stranger.example"


@pytest.fixture(scope="module")
def local(data_dir, script_kind):
    with running(data_dir, model=["script:lines"], allowed_origins=[FRIEND + "/"]) as app:
        yield app


def sockets_of(app):
    paths = [app.url + path for path in ("/ws", "/ws/chat", "/ws/duplex")]
    return [*paths, app.addresses["api"] + "/ws", app.addresses["ws"], app.addresses["duplex"]]


@pytest.mark.parametrize(
    "origin", [STRANGER, "null", "http://localhost:1", FRIEND + ".evil.example"]
)
def test_another_site_can_neither_call_nor_connect(local, origin):
    for url in (
        local.url + "/llm",
        local.url + "/gradio_api/queue/join",
        local.addresses["api"] + "/llm",
    ):
        reply = requests.post(url, data='{"content": "Hi"}', headers={"Origin": origin})
        assert reply.status_code == 403
        assert "--allowed-origins" in reply.json()["error"]["message"]
    assert {handshake_status(url, origin=origin) for url in sockets_of(local)} == {403}
    assert not local.catalog.load().requests


def test_the_page_and_an_allowed_site_can_use_every_port(local):
    for origin in (FRIEND, local.url, local.url.replace("127.0.0.1", "localhost")):
        assert {handshake_status(url, origin=origin) for url in sockets_of(local)} == {101}
        asking = {
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization",
        }
        reply = requests.options(
            local.addresses["api"] + "/llm", headers={"Origin": origin, **asking}
        )
        assert reply.headers["Access-Control-Allow-Origin"] == origin
        assert "Access-Control-Allow-Credentials" not in reply.headers


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:80", 200),
        ("[::1]:7860", 200),
        ("FRIEND.example", 200),
        ("rebound.example", 403),
        ("localhost.rebound.example", 403),
        ("localhost@rebound.example", 403),
        ("intranet", 403),
    ],
)
def test_a_name_that_a_stranger_could_point_here_is_refused(local, host, status):
    for url in (local.url + "/config", local.addresses["api"] + "/v1/models"):
        assert requests.get(url, headers={"Host": host}).status_code == status


def test_forwarded_headers_mean_nothing_without_a_trusted_proxy(scripted, script):
    forged = {"X-Forwarded-For": "203.0.113.9", "X-Forwarded-Host": "forged.example"}
    requests.post(scripted.url + "/llm", json={"content": "Hi"}, headers=forged)
    assert script.requests[0].owner == "127.0.0.1"
    assert requests.get(scripted.url + "/config", headers=forged).json()["root"] == scripted.url


def test_only_allowed_sites_may_frame_a_local_app(local):
    policy = requests.get(local.url).headers["Content-Security-Policy"]
    assert policy == f"frame-ancestors 'self' {FRIEND}"
