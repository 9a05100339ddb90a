import re
import threading

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from tests.servers.clients import llm_text, plain_reply, websocket
from tests.servers.script import Script
from tokendial.core import ModelError
from tokendial.engines import Progress


def samples(app):
    families = text_string_to_metric_families(requests.get(app.addresses["api"] + "/metrics").text)
    return {
        (sample.name.removeprefix("tokendial_"), sample.labels.get("outcome")): sample.value
        for family in families
        for sample in family.samples
        if sample.labels.get("model") == app.catalog.default
    }


def test_metrics_count_tokens_latency_and_cache_hits(terse):
    before = samples(terse)
    for _ in range(2):
        llm_text(terse.url, "Tell me a long story.", max_length=3, temperature=0)
    grown = {key: value - before.get(key, 0) for key, value in samples(terse).items()}
    assert grown["replies_total", "length"] == grown["first_token_seconds_count", None] == 2
    assert grown["completion_tokens_total", None] == 6
    assert grown["prompt_tokens_total", None] > grown["cached_tokens_total", None] > 30
    assert [before[name, None] for name in ("model_loaded", "streams_queued")] == [1, 0]


def test_the_page_is_up_and_health_tells_why_while_the_model_loads(
    start_app, script_kind, monkeypatch
):
    downloaded = threading.Event()

    def open_slowly(source, options, report):
        report(Progress("Downloading", 0.5))
        downloaded.wait(60)
        return Script()

    monkeypatch.setattr("tests.servers.script.open_model", open_slowly)
    app = start_app(model=["script:lines"], wait=False)
    assert requests.get(app.url).status_code == 200
    health = requests.get(app.addresses["api"] + "/health")
    assert (health.status_code, health.json()["reason"]) == (503, "Downloading")
    with websocket(app.addresses["ws"]) as early:
        early.send("Hi")
        downloaded.set()
        assert plain_reply(early) == ["ok"]
    assert requests.get(app.url + "/health").status_code == 200


def test_the_app_outlives_a_model_that_cannot_load(start_app, tmp_path, caplog):
    (broken := tmp_path / "broken.gguf").write_bytes(b"not a model")
    app = start_app(model=[str(broken)], wait=False)
    with pytest.raises(ModelError) as failure:
        app.wait_for_model()
    assert [record.exc_info for record in caplog.records if "not ready" in record.message] == [None]
    health = requests.get(app.url + "/health")
    assert (health.status_code, health.json()["reason"]) == (503, str(failure.value))
    assert requests.post(app.url + "/llm", json={"content": "Hi"}).status_code == 503
    assert requests.get(app.url).status_code == 200


def test_the_api_description_is_whole_and_its_page_needs_no_other_site(terse):
    api = terse.addresses["api"]
    reply = requests.get(api + "/openapi.json")
    assert {"/llm", "/health", "/metrics", "/v1/chat/completions"} <= set(reply.json()["paths"])
    referred = set(re.findall(r'"\$ref":"(?:#/components/schemas/)?([^"]+)"', reply.text))
    assert "LlmParams" in referred and referred <= set(reply.json()["components"]["schemas"])
    page = requests.get(api + "/docs").text
    assert "//" not in page
    files = re.findall(r'"(docs/static/[^"]+)"', page)
    assert [requests.get(f"{api}/{name}").status_code for name in files] == [200, 200]
