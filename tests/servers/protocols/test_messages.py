"""`/v1/messages` through the official SDK, which checks all that it gets against its own types."""

import anthropic
import pytest

from tests.servers.protocols.test_responses import EVERYTHING
from tests.support.app import running
from tests.support.pictures import RED_CIRCLE
from tests.support.prompts import WEATHER
from tokendial.core import Busy, Finish, GenerationError, Image, Message, Token, ToolCallDelta
from tokendial.engines.base import FEATURES

QUESTION = {"role": "user", "content": "What is the capital of France?"}
FRANCE = {"model": "", "messages": [QUESTION], "max_tokens": 48, "extra_body": {"temperature": 0}}
TOOLS = [{"name": WEATHER["name"], "input_schema": WEATHER["parameters"]}]


def sdk(app, key="unused"):
    return anthropic.Anthropic(
        base_url=app.url, api_key=key, max_retries=0, _strict_response_validation=True
    )


@pytest.fixture
def real(app):
    with sdk(app) as client:
        yield client.messages


@pytest.fixture
def messages(scripted, script):
    with sdk(scripted) as client:
        yield client.messages


def both_ways(messages, /, **asked):
    with messages.stream(**asked) as stream:
        return stream.get_final_message(), messages.create(**asked)


def test_a_stop_sequence_and_a_limit_each_give_their_reason(real):
    for message in both_ways(real, **FRANCE, stop_sequences=["."]):
        assert [block.text for block in message.content] == ["The capital of France is Paris"]
        assert (message.stop_reason, message.stop_sequence) == ("stop_sequence", ".")
    assert real.create(**FRANCE | {"max_tokens": 2}).stop_reason == "max_tokens"


def test_a_last_assistant_turn_is_continued_and_not_repeated(real):
    turns = [QUESTION, {"role": "assistant", "content": "The capital of France is"}]
    for message in both_ways(real, **FRANCE | {"messages": turns, "max_tokens": 1}):
        assert message.content[0].text == " Paris"


def test_a_tool_makes_a_round_trip(real):
    turns = [{"role": "user", "content": "What is the weather in Oslo?"}]
    common = FRANCE | {"messages": turns, "tools": TOOLS}
    with real.stream(**common, tool_choice={"type": "any"}) as stream:
        asked = stream.get_final_message()
    [use] = asked.content
    assert (asked.stop_reason, use.name, use.input["city"]) == ("tool_use", "get_weather", "Oslo")
    result = {"type": "tool_result", "tool_use_id": use.id, "content": "It is 17 degrees in Oslo."}
    turns += [
        {"role": "assistant", "content": asked.content},
        {"role": "user", "content": [result]},
    ]
    answer = real.create(**common, tool_choice={"type": "none"})
    assert "17" in answer.content[0].text


def test_tokens_are_counted_as_a_reply_counts_them_and_past_the_context(real):
    asked = {"model": "", "messages": [QUESTION], "system": "Be brief.", "tools": TOOLS}
    usage = real.create(**asked, max_tokens=1).usage
    counted = real.count_tokens(**asked).input_tokens
    assert counted == usage.input_tokens + usage.cache_read_input_tokens
    long = [{"role": "user", "content": "a " * 3000}]
    assert 3000 < real.count_tokens(model="", messages=long).input_tokens < 3100
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
        real.create(**FRANCE | {"messages": long})


def test_thinking_text_and_tool_use_are_blocks_and_come_back_as_turns(messages, script):
    script.pretend(features=FEATURES)
    script.replies = [EVERYTHING, EVERYTHING]
    for reply in both_ways(messages, **FRANCE, tools=TOOLS):
        thought, text, first, second = reply.content
        assert (thought.thinking, text.text) == ("Let me see.", "Looking.")
        assert (first.id, first.input, second.input) == ("call_a", {"city": "Oslo"}, {})

    red = Image.of(RED_CIRCLE)
    source = {"type": "base64", "media_type": "image/png", "data": red.data_url.partition(",")[2]}
    shown = [{"type": "text", "text": "See"}, {"type": "image", "source": source}]
    results = [
        {"type": "tool_result", "tool_use_id": "call_a", "content": shown},
        {"type": "tool_result", "tool_use_id": "call_b", "content": "No clock", "is_error": True},
        {"type": "text", "text": "So?"},
    ]
    turns = [
        QUESTION,
        {"role": "assistant", "content": reply.content},
        {"role": "user", "content": results},
    ]
    system = [{"type": "text", "text": text} for text in ("One", "Two")]
    messages.create(**FRANCE | {"messages": turns}, system=system)
    opening, _, said, *rest = script.requests[-1].messages
    assert (opening, said.reasoning) == (Message("system", "One\nTwo"), "Let me see.")
    assert rest == [
        Message("tool", "See", name="get_weather", tool_call_id="call_a"),
        Message("tool", "Error:\nNo clock", name="get_time", tool_call_id="call_b"),
        Message("user", "So?", images=(red,)),
    ]


def test_a_call_that_is_cut_off_keeps_what_it_has(messages, script):
    cut = Token(calls=(ToolCallDelta(0, '{"a": 1, "b": "x', "call_a", "get_weather"),))
    script.replies = [[cut, Finish("context")]]
    reply = messages.create(**FRANCE, tools=TOOLS)
    assert (reply.content[0].input, reply.stop_reason) == (
        {"a": 1},
        "model_context_window_exceeded",
    )


def test_thinking_is_off_unless_asked_for_and_what_a_model_lacks_is_named(messages, script):
    deep = {
        "thinking": {"type": "enabled", "budget_tokens": 9},
        "output_config": {"effort": "high"},
    }
    plain = messages.with_raw_response.create(**FRANCE, **deep)
    assert plain.headers["x-tokendial-ignored"] == "thinking, output_config.effort"
    script.pretend(features=FEATURES, thinks=True, thinking_switch=True, efforts=("high",))
    messages.create(**FRANCE)
    messages.create(**FRANCE, **deep)
    assert [(r.template_options, r.thinking_budget) for r in script.requests] == [
        ({}, None),
        ({"enable_thinking": False}, None),
        ({"enable_thinking": True, "reasoning_effort": "high"}, 9),
    ]


def test_errors_have_anthropics_shape_and_classes(messages, script):
    def kind(error_class, words, **fields):
        with pytest.raises(error_class, match=words) as raised:
            list(messages.create(**FRANCE | fields, stream=True))
        return anthropic.types.ErrorResponse.model_validate(raised.value.body).error.type

    search = [{"type": "web_search_20250305", "name": "web_search"}]
    assert (
        kind(anthropic.BadRequestError, "web_search_2025", tools=search) == "invalid_request_error"
    )
    assert kind(anthropic.NotFoundError, "--alias", model="claude") == "not_found_error"
    script.replies = [Busy("Full."), [GenerationError("Early.")], ["Par", GenerationError("Late.")]]
    assert kind(anthropic.RateLimitError, "Full") == "rate_limit_error"
    assert kind(anthropic.InternalServerError, "Early") == "api_error"
    assert kind(anthropic.APIStatusError, "Late") == "api_error"


def test_the_key_is_taken_as_x_api_key(data_dir, script_kind):
    with running(data_dir, model=["script:lines"], api_key="right") as app:
        with sdk(app, "right") as client:
            assert client.messages.create(**FRANCE).content[0].text == "ok"
        with sdk(app, "wrong") as client, pytest.raises(anthropic.AuthenticationError) as raised:
            client.messages.create(**FRANCE)
    assert raised.value.body["error"]["type"] == "authentication_error"
