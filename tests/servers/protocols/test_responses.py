"""`/v1/responses` through the official SDK, which checks all that it gets against its own types."""

import json
from contextlib import suppress

import httpx
import openai
import pytest
from pydantic import BaseModel, Field

from tests.servers.script import HOLD
from tests.support.app import eventually
from tests.support.prompts import WEATHER
from tokendial.core import Busy, GenerationError, Message, Token, ToolCallDelta
from tokendial.servers.errors import Refusal
from tokendial.servers.protocols.responses import store

FRANCE = {"model": "", "input": "What is the capital of France?", "temperature": 0}
TOOLS = [{"type": "function", **WEATHER}]
EVERYTHING = [
    Token(reasoning="Let me "),
    Token("Looking.", reasoning="see."),
    Token(calls=(ToolCallDelta(0, '{"city":', "call_a", "get_weather"),)),
    Token("\n", calls=(ToolCallDelta(0, ' "Oslo"}'),)),
    Token(calls=(ToolCallDelta(1, "{}", "call_b", "get_time"),)),
]


def sdk(app):
    return openai.OpenAI(
        base_url=f"{app.url}/v1", api_key="unused", max_retries=0, _strict_response_validation=True
    )


@pytest.fixture
def real(app):
    with sdk(app) as client:
        yield client.responses


@pytest.fixture
def responses(scripted, script):
    with sdk(scripted) as client:
        yield client.responses


def test_a_stream_adds_up_to_the_whole_response(real):
    asked = FRANCE | {"max_output_tokens": 7, "top_logprobs": 2}
    whole = real.create(**asked)
    with real.stream(**asked) as stream:
        events = list(stream)
    assert whole.output_text == "The capital of France is Paris."
    assert (whole.status, whole.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert whole.usage.output_tokens == 7
    [part] = whole.output[0].content
    assert "".join(token.token for token in part.logprobs) == part.text
    assert {len(token.top_logprobs) for token in part.logprobs} == {2}

    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert list(dict.fromkeys(event.type.removeprefix("response.") for event in events)) == [
        *("created", "in_progress", "output_item.added", "content_part.added", "output_text.delta"),
        *("output_text.done", "content_part.done", "output_item.done", "incomplete"),
    ]
    assert "".join(getattr(event, "delta", "") for event in events) == whole.output_text
    assert events[-1].response.usage.input_tokens_details.cached_tokens > 0


def test_a_function_call_makes_a_round_trip(real):
    common = {"model": "", "tools": TOOLS, "temperature": 0, "max_output_tokens": 48}
    named = {"type": "function", "name": "get_weather"}
    with real.stream(input="What is the weather in Oslo?", tool_choice=named, **common) as stream:
        asked = stream.get_final_response()
    [call] = asked.output
    assert (call.name, json.loads(call.arguments)["city"]) == ("get_weather", "Oslo")
    result = {
        "type": "function_call_output",
        "call_id": call.call_id,
        "output": "It is 17 degrees in Oslo.",
    }
    answer = real.create(
        previous_response_id=asked.id, input=[result], tool_choice="none", **common
    )
    assert "17" in answer.output_text


def test_structured_output_is_parsed(real):
    class Pet(BaseModel):
        name: str = Field(max_length=10)

    asked = FRANCE | {"input": "My dog is called Rex. Describe him in JSON."}
    assert real.parse(**asked, text_format=Pet).output_parsed == Pet(name="Rex")


def test_thoughts_text_and_calls_are_items_and_come_back_in_any_form(responses, script):
    script.replies = [EVERYTHING, EVERYTHING]
    with responses.stream(model="", input="Hi", instructions="Be brief.", tools=TOOLS) as stream:
        streamed = stream.get_final_response()
    whole = responses.create(model="", input="Hi", tools=TOOLS)
    for response in (streamed, whole):
        thought, text, first, second = response.output
        assert (thought.content[0].text, text.content[0].text) == ("Let me see.", "Looking.")
        assert (first.call_id, first.arguments, second.name) == (
            "call_a",
            '{"city": "Oslo"}',
            "get_time",
        )
    assert whole.usage.output_tokens_details.reasoning_tokens == 2

    question = {"role": "user", "content": "Hi"}
    result = {"type": "function_call_output", "call_id": "call_a", "output": "Rain"}
    responses.create(model="", previous_response_id=streamed.id, input=[result])
    responses.create(model="", input=[question, *streamed.output, result])
    references = [{"type": "item_reference", "id": item.id} for item in streamed.output]
    responses.create(model="", input=[question, *references, result])
    by_id, in_full, by_reference = (request.messages for request in script.requests[2:])
    assert by_id == in_full == by_reference
    user, reply, tool = by_id
    assert (user.content, reply.reasoning, len(reply.tool_calls)) == ("Hi", "Let me see.", 2)
    assert tool == Message("tool", "Rain", name="get_weather", tool_call_id="call_a")


def test_only_a_stored_response_can_be_named(responses):
    kept, unkept = (responses.create(**FRANCE, store=keep) for keep in (True, False))
    assert responses.retrieve(kept.id) == kept
    responses.with_raw_response.delete(kept.id)
    for gone in (kept, unkept):
        with pytest.raises(openai.NotFoundError) as raised:
            responses.create(**FRANCE, previous_response_id=gone.id)
        assert raised.value.code == "previous_response_not_found"
        with pytest.raises(openai.NotFoundError, match="No stored response has the item"):
            responses.create(model="", input=[{"id": gone.output[0].id}])


def test_the_store_forgets_the_old_and_stays_within_its_size():
    now = [0]
    recent = store.ResponseStore(10_000, lambda: now[0])

    def held():
        found = []
        for name in "abcd":
            with suppress(Refusal):
                found.append(json.loads(recent.get(name).response)["id"])
        return "".join(found)

    for name, size in zip("abcd", (4000, 4000, 4000, 20_000), strict=True):
        recent.keep([Message("user", "x" * size)], {"id": name})
    assert held() == "bc"
    now[0] = store.LIFETIME + 1
    assert held() == ""


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"tools": [{"type": "web_search"}]}, "no 'web_search' tool"),
        ({"tool_choice": {"type": "file_search"}}, "no 'file_search' tool"),
        (
            {"tools": TOOLS, "tool_choice": {"type": "function", "name": "g"}},
            "No tool is named 'g'",
        ),
        ({"background": True}, "background is not supported"),
        ({"conversation": "conv_1"}, "Use previous_response_id"),
        ({"input": []}, "input is empty"),
        ({"input": [{"type": "computer_call"}]}, "computer_call"),
        ({"input": [{"role": "user", "content": [{"type": "input_file"}]}]}, "input_file"),
        ({"text": {"format": {"type": "json_schema", "name": "a"}}}, "needs a schema"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(responses, fields, words):
    with pytest.raises(openai.BadRequestError, match=words):
        responses.create(**FRANCE | fields)


def test_a_failure_is_a_status_until_the_first_token_and_an_event_after_it(responses, script):
    script.replies = [Busy("Full."), [GenerationError("Early.")], ["Par", GenerationError("Late.")]]
    with pytest.raises(openai.RateLimitError):
        responses.create(**FRANCE, stream=True)
    with pytest.raises(openai.InternalServerError, match="Early"):
        responses.create(**FRANCE, stream=True)
    events = responses.create(**FRANCE, stream=True)
    with pytest.raises(openai.APIError, match="Late"):
        list(events)


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("responses", {"input": "Hi"}),
        ("messages", {"messages": [{"role": "user", "content": "Hi"}]}),
    ],
)
def test_a_client_that_leaves_ends_its_reply_and_is_counted(scripted, script, route, body):
    def cancelled():
        lines = httpx.get(f"{scripted.url}/metrics").text.splitlines()
        counts = (line for line in lines if "replies_total" in line and '"cancelled"' in line)
        return sum(float(line.split()[-1]) for line in counts)

    before, url = cancelled(), f"{scripted.url}/v1/{route}"
    script.replies = [["Par", HOLD], ["Par", HOLD]]
    with httpx.stream("POST", url, json=body | {"stream": True}) as response:
        assert response.status_code == 200
    with pytest.raises(httpx.ReadTimeout):
        httpx.post(url, json=body, timeout=httpx.Timeout(60, read=0.5))
    eventually(lambda: cancelled() == before + 2)
