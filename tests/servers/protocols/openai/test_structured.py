import json
from typing import Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field

from tests.support.models import SMALL
from tests.support.prompts import CLOCK, WEATHER, Alphabet, chat, prompter_for
from tokendial.core import Request, Sampling

QUESTION = [{"role": "user", "content": "What is the weather in Oslo?"}]
TOOLS = [{"type": "function", "function": function} for function in (WEATHER, CLOCK)]
PET = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 4},
        "age": {"type": "integer", "minimum": 1, "maximum": 20},
    },
    "required": ["name", "age"],
}


def ask(client, messages=QUESTION, **options):
    options = {"model": SMALL, "temperature": 1, "seed": 1, "max_tokens": 80} | options
    return client.chat.completions.create(messages=messages, **options)


def check(function):
    schema = {"get_weather": WEATHER["parameters"], "get_time": {"const": {}}}[function.name]
    jsonschema.validate(json.loads(function.arguments), schema)


@pytest.mark.slow
def test_fifty_of_fifty_replies_at_temperature_one_fit_the_schema(exact_engine):
    sampling = Sampling(temperature=1, seed=1, max_tokens=60)
    requests = [Request(chat("A pet?"), sampling, json_schema=PET, choice=n) for n in range(50)]
    replies = [stream.reply() for stream in list(map(exact_engine.stream, requests))]
    for reply in replies:
        jsonschema.validate(json.loads(reply.text), PET)
    assert len({reply.text for reply in replies}) > 25


def test_the_clients_own_parser_gets_its_model(client):
    class Place(BaseModel):
        city: str = Field(max_length=10)

    class Forecast(BaseModel):
        place: Place
        sky: Literal["clear", "cloudy"]

    reply = client.chat.completions.parse(
        model=SMALL, messages=QUESTION, response_format=Forecast, temperature=1, seed=1, n=2
    )
    assert [type(choice.message.parsed) for choice in reply.choices] == [Forecast] * 2


def test_json_mode_gives_an_object(client):
    messages = [{"role": "user", "content": 'Repeat this JSON: {"a": 1}'}]
    [choice] = ask(client, messages, response_format={"type": "json_object"}, temperature=0).choices
    assert isinstance(json.loads(choice.message.content), dict)


def test_a_required_call_is_valid_even_from_the_smallest_model(client):
    for choice in ask(client, tools=TOOLS, tool_choice="required", n=4).choices:
        [call] = choice.message.tool_calls
        check(call.function)
        assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)


def test_a_named_call_streams_and_its_result_goes_back(client, script):
    named = {"type": "function", "function": {"name": "get_weather"}}
    with client.chat.completions.stream(
        model=SMALL, messages=QUESTION, tools=TOOLS, tool_choice=named, temperature=0
    ) as stream:
        [choice] = stream.get_final_completion().choices
    [call] = choice.message.tool_calls
    assert (call.function.name, choice.finish_reason) == ("get_weather", "tool_calls")
    check(call.function)

    result = {"role": "tool", "tool_call_id": call.id, "content": "It is 17 degrees in Oslo."}
    model = script("Mild.")  # whether so small a model uses a result is luck
    answer = ask(client, [*QUESTION, choice.message, result], tools=TOOLS)
    assert answer.choices[0].message.content == "Mild."
    assert call.function.arguments in model.prompts[0]
    assert "get_weather returned: It is 17 degrees in Oslo." in model.prompts[0]


def test_a_model_that_is_free_to_call_may_just_answer(client):
    messages = [{"role": "user", "content": "What is the capital of France?"}]
    [choice] = ask(client, messages, tools=TOOLS, temperature=0, max_tokens=8).choices
    assert choice.message.content
    assert choice.message.tool_calls is None


def test_the_legacy_functions_form_works(client):
    options = {"functions": [WEATHER, CLOCK], "function_call": {"name": "get_weather"}}
    [choice] = ask(client, **options).choices
    check(choice.message.function_call)
    assert (choice.finish_reason, choice.message.tool_calls) == ("function_call", None)

    *parts, last = (chunk.choices[0] for chunk in ask(client, stream=True, **options))
    calls = [part.delta.function_call for part in parts if part.delta.function_call]
    assert [call.name for call in calls] == ["get_weather"] + [None] * (len(calls) - 1)
    assert "city" in json.loads("".join(call.arguments for call in calls))
    assert last.finish_reason == "function_call"


def test_parallel_calls_are_indexed(client, script):
    call = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "%s"}}\n</tool_call>'
    script(f"Both.\n{call % 'Oslo'}\n{call % 'Rome'}")
    deltas = [chunk.choices[0].delta for chunk in ask(client, tools=TOOLS, stream=True)]
    calls = [call for delta in deltas for call in delta.tool_calls or ()]
    assert "".join(delta.content or "" for delta in deltas) == "Both."
    assert [(call.index, call.function.arguments) for call in calls] == [
        (0, '{"city": "Oslo"}'),
        (1, '{"city": "Rome"}'),
    ]
    assert calls[0].id != calls[1].id
    [choice] = ask(client, tools=TOOLS, parallel_tool_calls=False).choices
    assert len(choice.message.tool_calls) == 1


@pytest.mark.parametrize(
    ("opening", "written"),
    [
        ("sop", "get_weather\n```python\ntool_call(city='Oslo')\n```"),
        ("<sop>", 'get_weather\n{"city": "Oslo"}'),
    ],
    ids=["chatglm3", "glm4"],
)
def test_chatglm_calls_tools_in_both_forms(client, script, opening, written):
    tokenizer = Alphabet(opening, "<|observation|>")
    prompter = prompter_for(tokenizer, architecture="chatglm")
    model = script(f"{written}<|observation|>", prompter=prompter)
    [modern] = ask(client, tools=TOOLS).choices
    [legacy] = ask(client, functions=[WEATHER]).choices
    assert (modern.finish_reason, legacy.finish_reason) == ("tool_calls", "function_call")
    for function in (modern.message.tool_calls[0].function, legacy.message.function_call):
        assert (function.name, function.arguments) == ("get_weather", '{"city": "Oslo"}')

    result = {"role": "function", "name": "get_weather", "content": "Sunny"}
    ask(client, [*QUESTION, legacy.message, result], functions=[WEATHER])
    assert model.prompts[-1].endswith(f"<|assistant|>{written}<|observation|>\nSunny<|assistant|>")
