"""What clients of llama-server and vLLM send, and where they send it."""

import json
import re
from contextlib import closing

import gradio_client
import httpx
import pytest

from tests.support.app import running
from tokendial.core import Constraint, SettingsError, Token
from tokendial.engines.base import FEATURES
from tokendial.engines.catalog import Catalog
from tokendial.engines.options import CatalogOptions
from tokendial.servers import ignored
from tokendial.servers.protocols.common.prefill import Prefill

HI = [{"role": "user", "content": "Hi"}]
LIST = {"type": "array"}
ROUTES = {
    "chat/completions": {"messages": HI},
    "completions": {"prompt": "Hi"},
    "responses": {"input": "Hi"},
    "messages": {"messages": HI},
}


def poster(app):
    with httpx.Client(base_url=f"{app.url}/v1", timeout=120) as http:
        yield lambda route="chat/completions", **body: http.post(route, json=ROUTES[route] | body)


@pytest.fixture
def post(scripted, script):
    script.pretend(features=FEATURES)
    yield from poster(scripted)


@pytest.fixture
def real(app):
    yield from poster(app)


@pytest.mark.parametrize(
    ("sent", "name", "value"),
    [
        ({"repeat_penalty": 1.2}, "repetition_penalty", 1.2),
        ({"n_predict": 5}, "max_tokens", 5),
        ({"n_predict": -1}, "max_tokens", None),
        ({"max_tokens": -1}, "max_tokens", None),
        ({"bad_words": ["no"]}, "banned_words", ("no",)),
        ({"samplers": "kt"}, "samplers", ("top_k", "temperature")),
        ({"samplers": ["min-p", "temp"]}, "samplers", ("min_p", "temperature")),
        ({"dry_sequence_breakers": '["\\n", ":"]'}, "dry_sequence_breakers", ("\n", ":")),
        ({"dry_sequence_breakers": "["}, "dry_sequence_breakers", ("[",)),
        ({"logit_bias": [[7, 1.5], [8, False]]}, "logit_bias", {7: 1.5, 8: -100}),
        ({"logit_bias": []}, "logit_bias", {}),
        ({"json_schema": LIST}, "json_schema", LIST),
        ({"guided_json": json.dumps(LIST)}, "json_schema", LIST),
        ({"structured_outputs": {"json_object": True}}, "json_schema", {"type": "object"}),
        ({"guided_regex": "a+"}, "constraint", Constraint(regex="a+")),
        ({"structured_outputs": {"choice": ["a"]}}, "constraint", Constraint(choice=["a"])),
        ({"guided_grammar": "start: /a/"}, "constraint", Constraint(grammar="start: /a/")),
        ({"min_tokens": 3}, "min_tokens", 3),
        ({"stop_token_ids": [4]}, "stop_token_ids", (4,)),
    ],
)
def test_another_spelling_is_honoured_on_every_route(post, script, sent, name, value):
    for route in ROUTES:
        response = post(route, **sent)
        assert (response.status_code, response.headers.get(ignored.HEADER)) == (200, None), route
        request = script.requests.pop()
        assert getattr(request if hasattr(request, name) else request.sampling, name) == value


def test_chat_takes_the_forms_that_other_servers_do(post, script):
    call = {"id": "1", "function": {"name": "f", "arguments": {"a": "é"}}}
    turns = [
        {"role": "assistant", "reasoning": "One", "tool_calls": [call]},
        {"role": "assistant", "content": [{"type": "reasoning", "text": "Two"}]},
    ]
    tools = [{"function": {"name": name}} for name in "fg"]
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": tools[1:]}}
    form = {"type": "json_object", "schema": LIST}
    post(messages=turns, tools=tools, tool_choice=allowed, response_format=form, n_probs=2)
    [request] = script.requests
    assert [(m.reasoning, m.content) for m in request.messages] == [("One", ""), ("Two", "")]
    assert request.messages[0].tool_calls[0].arguments == '{"a": "é"}'
    assert ([tool["name"] for tool in request.tools], request.tool_choice) == (["g"], "required")
    assert (request.json_schema, request.logprobs) == (LIST, 2)


def test_a_real_model_obeys_a_grammar_a_bias_by_text_and_a_final_message(real):
    def said(**body):
        return real(temperature=0, **body).json()["choices"][0]["message"]["content"]

    assert re.fullmatch(r"\d\d!", said(grammar='root ::= [0-9] [0-9] "!"'))
    assert said(logit_bias={" banana": 100}, max_tokens=2).strip() == "banana banana"
    turns = [*HI, {"role": "assistant", "content": "The capital of France is"}]
    assert said(messages=turns, continue_final_message=True, max_tokens=1) == " Paris"
    assert "end the messages with" in real(continue_final_message=True).text


def test_a_prefill_that_was_held_back_is_not_repeated():
    prefill = Prefill("a <t")
    tokens = [Token("a", forced=True), Token("", forced=True), Token(" <tag"), Token(" <t")]
    assert [prefill.strip(token).text for token in tokens] == ["", "", "ag", " <t"]


def test_any_other_field_is_named_in_a_header_and_once_in_the_log(post, caplog, monkeypatch):
    monkeypatch.setattr(ignored, "_logged", set())
    turns = [HI[0] | {"cache_control": {}}]
    odd = {"n_keep": 1, "a\r\nb: é": 1, "": 1, "unset": None, "top_k": 1}
    for route in ("chat/completions", "messages"):
        named = post(route, messages=turns, stream=True, **odd).headers[ignored.HEADER]
        assert named == 'n_keep, a%0D%0Ab%3A%20%C3%A9, "", messages.cache_control'
    assert caplog.text.count("the field n_keep, which is ignored") == 1
    assert post(repeat_penalty=2, repetition_penalty=1).headers[ignored.HEADER] == "repeat_penalty"
    assert post(grammar="", choice=[]).headers[ignored.HEADER] == "empty_choice, empty_grammar"
    many = post(**{f"field{n}": 1 for n in range(2000)})
    assert many.headers[ignored.HEADER].count(",") == ignored.MOST_NAMED - 1


@pytest.mark.parametrize("start", ["/", "/v1/v1/", "//v1/", "/v1//"])
def test_a_base_url_that_is_a_little_wrong_is_served(scripted, script, start):
    for route, body in ROUTES.items():
        assert httpx.post(f"{scripted.url}{start}{route}", json=body).status_code == 200
    assert httpx.get(f"{scripted.url}{start}models/").json()["data"][0]["id"] == "script:lines"


def test_an_alias_names_a_model_and_a_star_takes_the_rest(data_dir, script_kind):
    models = {"model": ["script:a", "script:b", "script:c"], "alias": ["gpt-4o=b", "* = script:c"]}
    with running(data_dir, **models) as app, httpx.Client(base_url=f"{app.url}/v1") as http:
        for name, meant in {"gpt-4o": "b", "claude": "c", "a": "a", "": "a"}.items():
            for route, body in ROUTES.items():
                assert (
                    http.post(route, json=body | {"model": name}).json()["model"]
                    == f"script:{meant}"
                )
        assert [one["id"] for one in http.get("models").json()["data"]][3:] == ["gpt-4o"]
        assert http.get("models/gpt-4o").json()["id"] == "gpt-4o"


@pytest.mark.parametrize(
    ("aliases", "words"),
    [(["x"], "NAME=MODEL"), (["x=other"], "in --model too"), (["x=a", "x=b"], "two models")],
)
def test_a_wrong_alias_stops_the_start(script_kind, aliases, words):
    with pytest.raises(SettingsError, match=words):
        Catalog(CatalogOptions(model=["script:a", "script:b"], alias=aliases))


def test_gradios_own_histories_are_taken_on_chat(scripted, script):
    thought = {"role": "assistant", "content": "Hm.", "metadata": {"title": "Thinking"}}
    reply = {"role": "assistant", "content": [{"type": "text", "text": "B"}], "options": None}
    histories = [["A", "B"]], [{"role": "user", "content": "A", "metadata": None}, thought, reply]
    with closing(
        gradio_client.Client(scripted.url, verbose=False, analytics_enabled=False)
    ) as client:
        for history in histories:
            assert client.predict("C", history, api_name="/chat") == "ok"
            assert script.conversation() == [("user", "A"), ("assistant", "B"), ("user", "C")]
