"""Hosted providers and servers that cannot run here, by mocks of what is reported of them."""

import pytest

from tests.engines.remote.scripted import Scripted, delta
from tokendial.core import ContextOverflow, EngineUnavailable, Message, ToolCall
from tokendial.engines.catalog import Catalog
from tokendial.engines.options import CatalogOptions


def refusing(reasons, status=400):
    """A server that objects to the first of these fields that it finds."""

    def refuse(body):
        said = next((why for field, why in reasons.items() if field in body), None)
        return said and (status, [{"error": {"message": said}}])

    return refuse


def test_a_reasoning_model_of_openai_gets_only_what_it_takes(connect):
    unsupported = "Unsupported parameter: '{}' is not supported with this model."
    reasons = {name: unsupported.format(name) for name in ("top_p", "temperature", "stop")}
    reasons["max_tokens"] = (
        unsupported.format("max_tokens") + " Use 'max_completion_tokens' instead."
    )
    no_logprobs = refusing({"logprobs": "You are not allowed to request logprobs."}, 403)
    server, engine = connect(refuse=lambda body: refusing(reasons)(body) or no_logprobs(body))
    effort = {"reasoning_effort": "low", "enable_thinking": True}
    assert engine.chat("Hi", max_tokens=9, stop=["x"], template_options=effort).text == "Fine"
    assert {"max_completion_tokens": 9, "reasoning_effort": "low"}.items() <= server.bodies[
        0
    ].items()
    assert all(engine.info.why_not(name) for name in ("temperature", "logprobs"))
    assert not engine.info.why_not("seed")


def test_a_key_that_may_not_use_the_model_at_all_is_still_refused(connect):
    with pytest.raises(EngineUnavailable, match="refused our key"):
        connect(refuse=lambda body: (403, "No"))


def test_gemini_is_sent_no_seed_and_knows_its_models_by_their_short_names(connect):
    documents = {"/v1/models": {"data": [{"id": "models/gemini"}]}}
    refuse = refusing({"seed": 'Invalid JSON payload received. Unknown name "seed".'})
    _, engine = connect(documents=documents, refuse=refuse, model="gemini")
    reply = engine.chat("Hi", temperature=0.2)
    assert (reply.text, reply.seed) == ("Fine", None)


def test_a_bare_list_of_models_and_a_routers_policy(connect):
    documents = {"/v1/models": [{"id": "a"}, {"id": "org/b", "context_length": 8192}]}
    server, engine = connect(documents=documents, model="org/b:fastest")
    engine.chat("Hi")
    assert (server.bodies[0]["model"], engine.info.context) == ("org/b:fastest", 8192)


@pytest.mark.parametrize("wanted", [True, False])
def test_the_thought_behind_a_call_goes_back_unless_the_server_objects(connect, wanted):
    def refuse(body):
        if any(("reasoning_content" in m) != wanted for m in body["messages"] if "tool_calls" in m):
            return 400, {"error": "reasoning_content is " + ("missing" if wanted else "unknown")}
        return None

    server, engine = connect(refuse=refuse)
    called = Message("assistant", "", reasoning="Hm", tool_calls=(ToolCall("1", "f", "{}"),))
    engine.chat([Message("user", "Hi"), called, Message("tool", "4", tool_call_id="1")])
    assert server.bodies[0]["messages"][1].get("reasoning_content") == ("Hm" if wanted else None)


def test_ollama_takes_an_effort_and_sglang_top_k(connect):
    server, engine = connect("library", {"/api/version": {"version": "0.24.0"}})
    for options in ({"reasoning_effort": "high"}, {"enable_thinking": False}):
        engine.chat("Hi", template_options=options)
    assert [body["reasoning_effort"] for body in server.bodies] == ["high", "none"]
    server, engine = connect("sglang")
    engine.chat("Hi", top_k=5)
    assert server.bodies[0]["top_k"] == 5


def test_a_router_of_llama_servers_is_asked_about_the_one_model(connect):
    settings = {"n_ctx": 777, "params": {}}
    template = "{{ messages[0].content }}{% if enable_thinking %}<think>{% endif %}"
    properties = {"default_generation_settings": settings, "chat_template": template}
    info = connect("llamacpp", {"/props?model=m": properties})[1].info
    assert (info.context, info.thinking_switch, info.thinks_by_default) == (777, True, False)


@pytest.mark.parametrize(
    "events",
    [[delta("Hm</th"), delta("ink>\n\nYes")], [delta(reasoning="Hm"), delta("Yes")]],
    ids=["no parser", "parser"],
)
def test_vllm_may_send_a_thought_that_its_prompt_opened(connect, events):
    documents = {
        "/tokenize": {"tokens": [1]},
        "/detokenize": {"prompt": "Hi\nassistant\n<think>\n"},
    }
    server, engine = connect("vllm", documents)
    server.script.append([*events, delta(finish="stop")])
    reply = engine.chat("Hi")
    assert (reply.reasoning, reply.text) == ("Hm", "Yes")


@pytest.mark.parametrize(
    "said",
    [
        "The decoder prompt (length 5000) is longer than the maximum model length of 4096.",
        "max_tokens=5000 cannot be greater than max_model_len=max_total_tokens=4096.",
    ],
)
def test_each_of_vllms_overflows_is_known(connect, said):
    server, engine = connect("vllm")
    server.script.append((400, {"error": {"message": said}}))
    with pytest.raises(ContextOverflow) as raised:
        engine.chat("Hi")
    assert (raised.value.size, raised.value.limit) == (5000, 4096)


def test_each_server_gets_its_own_key_and_an_added_one_none(monkeypatch):
    monkeypatch.setenv("SECOND_KEY", "two")
    with Scripted("a") as one, Scripted("b") as two, Scripted("c") as usual, Scripted("d") as added:
        first, second, third, fourth = (f"openai:{s.url}" for s in (one, two, usual, added))
        own = {first: {"remote_key": "one"}, second: {"remote_key_variable": "SECOND_KEY"}}
        catalog = Catalog(
            CatalogOptions(model=[first, second, third], per_model=own, remote_key="any")
        )
        for model in (first, second, third, catalog.add(fourth)):
            catalog.load(model)
        catalog.close()
        keys = [set(server.keys) for server in (one, two, usual, added)]
    assert keys == [{"Bearer one"}, {"Bearer two"}, {"Bearer any"}, {None}]
