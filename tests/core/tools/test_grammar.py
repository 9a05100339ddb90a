import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.prompts import (
    CHATML,
    CLOCK,
    TOOL_TEMPLATES,
    WEATHER,
    Alphabet,
    allowed,
    chat,
    grammar_for,
    permits,
    prompter_for,
    replay,
)
from tokendial.core import InvalidRequest, Request, ToolCall
from tokendial.core.families import GLM4

MARKUP = (
    "<tool_call>",
    "</tool_call>",
    "<|python_tag|>",
    "[TOOL_CALLS]",
    "[ARGS]",
    "<|assistant|>",
)
PLAIN, MARKED = Alphabet(), Alphabet(*MARKUP, "<think>", "</think>")
FAMILIES = [*TOOL_TEMPLATES, "chatglm3", "glm4", "alpaca"]
NUMBERED = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
both_vocabularies = pytest.mark.parametrize("tokens", [PLAIN, MARKED], ids=["text", "controls"])


def setup(family, tokens, **fields):
    named = None if family in TOOL_TEMPLATES else family
    request = Request(chat("Hi"), tools=[WEATHER, CLOCK], prompt_format=named, **fields)
    return prompter_for(tokens, TOOL_TEMPLATES.get(family)), request


def permits_json(schema, text):
    return permits(prompter_for(PLAIN, CHATML), Request(chat("Hi"), json_schema=schema), text)


def permits_arguments(tool, text):
    request = Request(chat("Hi"), tools=[{"name": "f", **tool}], tool_choice="required")
    call = f'<tool_call>\n{{"name": "f", "arguments": {text}}}\n</tool_call>'
    return permits(prompter_for(PLAIN, CHATML), request, call)


@both_vocabularies
@pytest.mark.parametrize("family", FAMILIES)
def test_even_random_tokens_make_a_valid_forced_call(family, tokens):
    prompter, request = setup(family, tokens, tool_choice="required")
    for seed in range(12):
        (grammar, ends), draw, ids = grammar_for(prompter, request), random.Random(seed), []
        while (token := draw.choice(allowed(grammar, tokens))) not in ends:
            grammar.accept(token)
            ids.append(token)
        reply = replay(prompter, request, tokens.decode(ids))
        assert (reply.text, reply.finish.reason) == ("", "tool_calls"), tokens.decode(ids)
        for call in reply.tool_calls:
            schema = {"get_weather": WEATHER["parameters"], "get_time": {"const": {}}}[call.name]
            jsonschema.validate(json.loads(call.arguments), schema)


@both_vocabularies
@pytest.mark.parametrize("family", [*TOOL_TEMPLATES, "glm4"])
def test_a_free_choice_allows_prose_or_a_valid_call_but_no_invalid_one(family, tokens):
    prompter, request = setup(family, tokens)
    style = prompter.format.family.calls if family in TOOL_TEMPLATES else GLM4

    def write(name, arguments):
        return style.write([ToolCall("", name, arguments)])

    for prose in ("", "\nIt is <b>{sunny}</b> [1] 好.", '{"name": "Ada"}'):
        assert permits(prompter, request, prose)
    assert permits(prompter, request, write("get_weather", '{"city": "Oslo"}'))
    assert not permits(prompter, request, write("get_weather", '{"town": "Oslo"}'))


@both_vocabularies
def test_several_calls_may_follow_prose_unless_that_is_turned_off(tokens):
    call = '<tool_call>\n{"name": "get_time", "arguments": {}}\n</tool_call>'
    assert permits(*setup("hermes", tokens), f"Let me see.\n{call}\n{call}")
    assert not permits(*setup("hermes", tokens, parallel_tool_calls=False), f"{call}\n{call}")


def test_with_tools_and_a_schema_the_reply_is_a_call_or_that_json():
    both = setup("hermes", PLAIN, json_schema=NUMBERED)
    assert permits(*both, '{"n": 1}')
    assert permits(*both, '<tool_call>\n{"name": "get_time", "arguments": {}}\n</tool_call>')
    assert not permits(*both, "Hello")


@both_vocabularies
def test_a_thinking_model_may_think_before_its_json(tokens):
    request = Request(chat("Hi"), json_schema=NUMBERED)
    thought = 'Hm, {"x"}.\n</think>\n\n{"n": 1}'
    may, must, done = (
        prompter_for(tokens, CHATML + ending)
        for ending in ("{# <think> #}", "<think>\n", "<think></think>\n")
    )
    assert permits(may, request, '{"n": 1}')
    assert permits(may, request, f"<think>{thought}")
    assert permits(must, request, thought)
    assert not permits(must, request, "Hm.")
    assert not permits(done, request, f"<think>{thought}")


@pytest.mark.parametrize(
    ("text", "expected"),
    [('{"n":1}', True), ('{"n": 1}', True), ('{"n":  1}', False), ('{\n"n": 1}', False)],
)
def test_json_has_no_room_for_white_space(text, expected):
    assert permits_json(NUMBERED | {"x-guidance": {"whitespace_flexible": True}}, text) == expected


def test_only_listed_properties_appear_unless_the_schema_says_otherwise():
    extra = '{"n": 1, "m": 2}'
    assert not permits_json(NUMBERED, extra)
    assert not permits_json({"type": "array", "items": NUMBERED}, f"[{extra}]")
    assert permits_json(NUMBERED | {"additionalProperties": True}, extra)
    assert permits_json(NUMBERED | {"required": ["n", "m"]}, extra)
    assert permits_json({"allOf": [NUMBERED, {"properties": {"m": {}}, "required": ["m"]}]}, extra)
    assert permits_json({"type": "object"}, extra)


def test_a_tool_keeps_the_rest_of_a_schema_that_cannot_be_enforced_unless_it_is_strict():
    tool = {"parameters": {"properties": {"a": {"type": "string", "pattern": "^(?!x)"}}}}
    assert permits_arguments(tool, '{"a": "b"}')
    assert not permits_arguments(tool, '{"a": 1}')
    with pytest.raises(InvalidRequest, match="cannot be enforced"):
        permits_arguments(tool | {"strict": True}, "{}")


def nested(depth):
    schema = {}
    for _ in range(depth):
        schema = {"items": schema}
    return schema


def chained(length):
    links = {f"d{n}": {"items": {"$ref": f"#/$defs/d{n + 1}"}} for n in range(length)}
    return {"$ref": "#/$defs/d0", "$defs": links | {f"d{length}": {}}}


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "text"}, "text"),
        ({"type": "array", "uniqueItems": True}, "uniqueItems"),
        ({"$ref": "#/$defs/missing"}, "missing"),
        ({"type": "integer", "minimum": 2, "maximum": 1}, "minimum"),
        ({"const": float("nan")}, "not JSON"),
        ({"type": "array", "minItems": 10**9}, "minItems is above 10,000"),
        ({"description": "a" * 200_000}, "100,000 characters"),
        (nested(150), "recursion"),
        (nested(5000), "not JSON"),
        (chained(1500), "2,000 objects"),
        ({"pattern": "a?" * 40_000}, "pattern has more than 1,000"),
        ({"$ref": "#"}, "nothing fits it"),
    ],
)
def test_a_schema_that_cannot_be_enforced_is_refused_with_the_cause(schema, cause):
    with pytest.raises(InvalidRequest, match=cause):
        permits_json(schema, "")


KEYWORDS = st.sampled_from(
    [
        "type",
        "properties",
        "required",
        "items",
        "anyOf",
        "allOf",
        "oneOf",
        "$ref",
        "$defs",
        "enum",
        "const",
        "pattern",
        "minItems",
        "minimum",
        "additionalProperties",
        "patternProperties",
        "x-guidance",
        "a",
    ]
)
LEAVES = st.sampled_from(
    [None, True, -1, 2, 10**40, 1e308, "object", "array", "string", "#", "a", "(", "\ud83d", "\0"]
)
JUNK = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYWORDS, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(KEYWORDS, JUNK, max_size=3), st.booleans())
def test_any_schema_either_starts_a_reply_or_is_refused(schema, as_tool):
    tool = {"tools": [{"name": "f", "parameters": schema}], "tool_choice": "required"}
    request = Request(chat("Hi"), **(tool if as_tool else {"json_schema": schema}))
    try:
        grammar, _ = grammar_for(prompter_for(PLAIN), request)
    except InvalidRequest as error:
        assert not as_tool, "a tool that is not strict always works"
        assert "cannot be enforced" in str(error)
    else:
        assert allowed(grammar, PLAIN)


def test_a_long_chain_of_references_does_not_overflow_a_small_stack():
    usual = threading.stack_size(2**20)
    try:
        with ThreadPoolExecutor(1) as thread:
            assert thread.submit(permits_json, chained(990), "[[1]]").result()
    finally:
        threading.stack_size(usual)


def test_a_forced_start_must_fit_the_schema(llama):
    reply = llama.chat("A number?", json_schema=NUMBERED, reply_start='{"n": 4', temperature=0)
    assert str(json.loads(reply.text)["n"]).startswith("4")
    with pytest.raises(InvalidRequest, match="start of the reply"):
        llama.chat("A number?", json_schema=NUMBERED, reply_start="Sure")
