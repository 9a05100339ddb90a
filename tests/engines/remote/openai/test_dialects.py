"""What is sent to the servers that cannot run here, and what is made of their answers."""

import pytest

from tests.engines.remote.scripted import delta
from tokendial.core import Message
from tokendial.core.errors import InvalidRequest
from tokendial.core.messages import ToolCall

OLLAMA = {"/api/version": {"version": "0.24.0"}}
WEATHER = {"name": "weather", "parameters": {"type": "object"}}


def test_an_unknown_server_gets_only_openais_own_fields(connect):
    server, engine = connect()
    engine.chat("Hi", seed=7, stop=list("abcde"))
    assert server.bodies == [
        {
            "model": "m",
            "messages": [{"role": "user", "content": "Hi"}],
            "stream": True,
            "stream_options": {"include_usage": True},
            "temperature": 1.0,
            "top_p": 1.0,
            "seed": 7,
            "stop": list("abcd"),
        }
    ]
    for option in ({"top_k": 5}, {"logprobs": 1}, {"template_options": {"enable_thinking": 0}}):
        with pytest.raises(InvalidRequest, match=next(iter(option))):
            engine.chat("Hi", **option)


def test_vllm_is_told_that_its_own_defaults_are_off(connect):
    server, engine = connect("vllm")
    engine.chat("Hi", min_p=0.1, reply_start="Well", skip_special_tokens=False)
    expected = {
        "top_k": -1,
        "min_p": 0.1,
        "repetition_penalty": 1.0,
        "max_tokens": None,
        "continue_final_message": True,
        "add_generation_prompt": False,
        "skip_special_tokens": False,
    }
    assert expected.items() <= server.bodies[0].items()


def test_a_limit_that_vllm_finds_too_long_is_left_to_the_context(connect):
    server, engine = connect("vllm")
    refusal = "This model's maximum context length is 4096 tokens. However, you requested 8200."
    server.script += [(400, {"error": {"message": refusal}}), [delta("A"), delta(finish="length")]]
    assert engine.chat("Hi", max_tokens=8192).finish.reason == "context"
    assert [body["max_tokens"] for body in server.bodies] == [8192, None]


def test_ollama_keeps_its_own_template_and_says_so(connect):
    _, engine = connect("library", OLLAMA)
    assert engine.info.why_not("raw_text")
    assert engine.info.why_not("top_k")
    assert [n.code for n in engine.chat("Hi", prompt_format="alpaca").notices] == ["own_template"]


@pytest.mark.parametrize(
    "events",
    [
        [delta(reasoning_content="Hm"), delta("Yes")],
        [delta("", reasoning="Hm"), delta("Yes")],
        [delta("<thi"), delta("nk>Hm</think>\n"), delta("Yes")],
    ],
)
def test_thinking_is_told_from_the_answer_however_it_comes(connect, events):
    server, engine = connect()
    server.script.append([*events, delta(finish="stop")])
    reply = engine.chat("Hi")
    assert (reply.reasoning, reply.text) == ("Hm", "Yes")


def test_a_tool_call_comes_back_whole_and_goes_out_again(connect):
    server, engine = connect()
    head = {"index": 0, "id": "c1", "function": {"name": "weather", "arguments": '{"in"'}}
    rest = {"index": 0, "function": {"name": None, "arguments": ': "Oslo"}'}}
    server.script.append([delta(tool_calls=[head]), delta(None, "tool_calls", tool_calls=[rest])])
    reply = engine.chat("Hi", tools=[WEATHER], tool_choice="required")
    assert reply.tool_calls == (ToolCall("c1", "weather", '{"in": "Oslo"}'),)
    assert reply.finish.reason == "tool_calls"
    engine.chat([Message("user", "Hi"), reply.message, Message("tool", "4", tool_call_id="c1")])
    first, second = server.bodies
    assert first["tools"] == [{"type": "function", "function": WEATHER}]
    assert second["messages"][1]["tool_calls"][0]["function"]["name"] == "weather"
    assert second["messages"][2] == {"role": "tool", "content": "4", "tool_call_id": "c1"}


def test_the_columns_of_completions_logprobs_are_read(connect):
    server, engine = connect("vllm")
    tops = [{"x": -2, "a": -1}, {"b": -0.5}]
    logprobs = {"tokens": ["a", "b"], "token_logprobs": [-1, -0.5], "top_logprobs": tops}
    server.script.append([{"choices": [{"text": "ab", "logprobs": logprobs}]}, delta(None, "stop")])
    reply = engine.generate("Hi", logprobs=2)
    assert (reply.text, [token.logprob for token in reply.tokens]) == ("ab", [-1, -0.5])
    assert [other.piece for other in reply.tokens[0].alternatives] == [b"a", b"x"]


def test_an_empty_reply_is_a_reply(connect):
    server, engine = connect()
    server.script.append([delta("", "stop")])
    reply = engine.chat("Hi")
    assert (reply.text, reply.finish.reason, reply.started is None) == ("", "stop", False)
