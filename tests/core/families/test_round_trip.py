"""Every real template writes an assistant's turn, and the reader and the grammar get it back."""

import json
import random
from os.path import commonprefix

import jsonschema
import pytest

from tests.core.families import templates
from tests.core.families.templates import CHAT, FALLBACK, FAMILY_OF, NATIVE, prompter_of
from tests.support.prompts import allowed, grammar_for, permits, replay
from tokendial.core import Message, Reply, Request, ToolCall

QUESTION = Message("user", "Plan my trip.")
THOUGHT = "They want a plan, so 先查天气 first.\nIs 2 < 3? {Yes}."
ANSWER = 'Take the <b>night</b> train [1], "夜行列车".\n\n    It is 2 < 3.'
TRIP = {
    "name": "plan_trip",
    "description": "Plans a trip.",
    "parameters": {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "Where to."},
            "code": {"type": "string", "description": "A postal code."},
            "nights": {"type": "integer", "minimum": 1, "description": "How long."},
            "by_rail": {"type": "boolean", "description": "Whether to go by train."},
            "sights": {"type": "array", "items": {"type": "string"}, "description": "To see."},
            "wallet": {
                "type": "object",
                "description": "Money.",
                "properties": {"euros": {"type": "number", "description": "In cash."}},
                "additionalProperties": False,
            },
        },
        "required": ["city"],
    },
}
PLAN = {"name": "plan", "description": "Its name begins another.", "parameters": {"properties": {}}}
CALLS = [
    (
        "plan_trip",
        {
            "city": "Tromsø <N> & 北京,\n  {by night}",
            "code": "9008",
            "nights": 3,
            "by_rail": True,
            "sights": ["fjord", "极光"],
            "wallet": {"euros": 12.5},
        },
    ),
    ("plan_trip", {"city": "Oslo"}),
    ("plan", {}),
]
ON = {"enable_thinking": True, "reasoning_effort": "high"}
vocabularies = pytest.mark.parametrize(
    "special", [True, pytest.param(False, marks=pytest.mark.slow)], ids=["controls", "added"]
)


def turn_written_by(prompter, request, message):
    """What the model would write after the prompt, and the thinking that is in it."""
    format = prompter.format
    options = format.thinking_options.translate(request.template_options)
    prompt = format._renderer.render([QUESTION], request.tools, options)
    whole = format._renderer.render([QUESTION, message], request.tools, options, prompt=False)
    prompt, whole = (text.rpartition(QUESTION.content)[2] for text in (prompt, whole))
    turn = whole.removeprefix(commonprefix([prompt, whole]))  # noqa: RUF071 - these are not paths
    if prompt.rstrip().endswith("<think>") and "</think>" not in turn:
        # It keeps no past thinking, though its model must close what the prompt has opened.
        turn = f"{THOUGHT}\n</think>\n\n" + whole.removeprefix(prompt.rpartition("<think>")[0])
        turn = turn.replace("<think>\n", "")
    ends = [*format.stops, *(prompter.tokenizer.decode([token]) for token in prompter.end_ids)]
    turn = turn[: min((turn.find(end) for end in ends if end in turn), default=None)]
    return turn, THOUGHT if THOUGHT in turn else ""


def read(prompter, request, pieces):
    reader, reply = prompter.reader(request, prompter.prepare(request)), Reply()
    for piece in pieces:
        reply.add(reader.feed(piece))
    reply.add(reader.flush())
    return reply


def contents(reply):
    calls = [(call.name, json.loads(call.arguments)) for call in reply.tool_calls]
    return reply.reasoning, reply.text, calls


def assert_comes_back(prompter, request, turn, expected):
    """Whole, a character at a time, and through the detokenizer a byte at a time."""
    assert contents(read(prompter, request, [turn])) == expected, turn
    assert contents(read(prompter, request, turn)) == expected, turn
    reply = replay(prompter, request, turn)
    assert contents(reply) == expected, turn
    assert reply.finish.reason == ("tool_calls" if expected[2] else "stop")


def as_message(calls, **fields):
    made = (ToolCall(f"{n:09}", name, json.dumps(values)) for n, (name, values) in enumerate(calls))
    return Message("assistant", fields.pop("content", ""), tool_calls=tuple(made), **fields)


def test_every_template_is_accounted_for():
    present = {path.stem for path in templates.folder().glob("*.jinja")}
    assert present == {*CHAT, *templates.NOT_FOR_CHAT}


@vocabularies
@pytest.mark.parametrize("name", [name for name in CHAT if name not in templates.MISREAD])
def test_thinking_and_the_answer_come_back(name, special):
    prompter = prompter_of(name, special)
    request = Request([QUESTION], template_options=ON)
    message = Message("assistant", ANSWER, reasoning=THOUGHT)
    turn, thought = turn_written_by(prompter, request, message)
    if name in FALLBACK:  # some wrap the answer in control tokens, which only a detokenizer hides
        reply = replay(prompter_of(name), request, turn)
        assert (reply.reasoning, reply.text.strip()) == (thought, ANSWER), turn
        return
    turn = turn.rstrip()
    assert_comes_back(prompter, request, turn, (thought, ANSWER, []))
    assert permits(prompter, Request([QUESTION], template_options=ON, tools=[TRIP]), turn), turn
    as_json = Request([QUESTION], template_options=ON, json_schema={"type": "array"})
    assert permits(prompter, as_json, turn.replace(ANSWER, "[1]")), turn
    assert not permits(prompter, as_json, turn)


# These templates show the tools, and leave a past call in the assistant's own words.
WRITTEN_BY_THE_MODEL = {
    "LFM2-8B-A1B": '<|tool_call_start|>[plan_trip(city="Oslo"), plan()]<|tool_call_end|>',
    "LFM2.5-Instruct": "<|tool_call_start|>[plan_trip(city='Oslo'), plan()]<|tool_call_end|>",
    "ibm-granite-granite-3.3-2B-Instruct": '<|tool_call|>[{"name": "plan_trip", "arguments": '
    '{"city": "Oslo"}}, {"name": "plan", "arguments": {}}]',
}


@vocabularies
@pytest.mark.parametrize("name", FAMILY_OF)
def test_tool_calls_come_back_and_fit_the_grammar(name, special):
    prompter = prompter_of(name, special)
    assert prompter.format.family.name == FAMILY_OF[name]
    fields = {"tools": [TRIP, PLAN], "template_options": ON}
    request = Request([QUESTION], **fields)
    calls = CALLS[::2] if prompter.format.parallel_calls else CALLS[:1]
    if turn := WRITTEN_BY_THE_MODEL.get(name):
        calls, thought = CALLS[1:], ""
    else:
        message = as_message(calls, reasoning=THOUGHT)
        turn, thought = turn_written_by(prompter, request, message)
    assert_comes_back(prompter, request, turn, (thought, "", calls))
    assert permits(prompter, request, turn), turn
    assert permits(prompter, Request([QUESTION], tool_choice="required", **fields), turn), turn
    assert not permits(prompter, request, turn.replace("city", "town"))


@pytest.mark.parametrize("name", CHAT)
def test_the_prompt_shows_the_tools_each_past_call_and_its_result(name):
    results = [Message("tool", f"result {n}", tool_call_id=f"{n:09}") for n in range(2)]
    past = as_message(CALLS[:2], content="Let me look.", reasoning=THOUGHT)
    text = prompter_of(name).prepare(Request([QUESTION, past, *results], tools=[TRIP])).text
    for part in (TRIP["description"], "9008", "Oslo", "result 0", "result 1"):
        assert part in text
    shows_no_tools = FAMILY_OF.get(name) in ("DeepSeek-V3.1", "DeepSeek-R1") and "cpp" not in name
    assert ("You can call these functions" in text) == (name in FALLBACK or shows_no_tools)


@pytest.mark.parametrize("name", FALLBACK)
def test_the_rest_fall_back_to_the_generic_call(name):
    prompter = prompter_of(name)
    request = Request([QUESTION], tools=[TRIP], template_options={"enable_thinking": False})
    call = '<tool_call>\n{"name": "plan_trip", "arguments": {"city": "Oslo"}}\n</tool_call>'
    if prompter.prepare(request).stage == "thinking":
        call = prompter.format.family.thinking.close + call
    assert permits(prompter, request, call)
    assert contents(replay(prompter, request, call)) == ("", "", [CALLS[1]])


BOUNDED = {
    "name": "book",
    "strict": True,
    "parameters": {
        "type": "object",
        "properties": {
            "name": {"type": "string", "minLength": 1, "maxLength": 6},
            "seat": {"type": "string", "pattern": "^[A-F][0-9]$"},
            "class": {"enum": ["first", "first class", 2, None]},
            "party": {"type": "array", "items": {"$ref": "#/$defs/age"}, "maxItems": 2},
            "extra": {
                "type": "object",
                "properties": {"pet": {"type": "boolean"}},
                "required": ["pet"],
            },
        },
        "required": ["seat", "party"],
        "$defs": {"age": {"type": "integer", "minimum": 0, "maximum": 99}},
    },
}


@vocabularies
@pytest.mark.parametrize("name", [names[0] for names in NATIVE.values()])
@pytest.mark.slow
def test_even_random_tokens_make_a_call_that_fits_its_schema(name, special):
    prompter = prompter_of(name, special)
    tokens, style = prompter.tokenizer, prompter.format.family.thinking
    parameters = BOUNDED["parameters"]
    fields = {"tools": [BOUNDED], "tool_choice": "required", "parallel_tool_calls": False}
    request = Request([QUESTION], template_options=ON, **fields)
    stage = prompter.prepare(request).stage
    thought = {"start": style.open + style.close, "thinking": style.close}.get(stage, "")
    for seed in range(6):
        (grammar, ends), draw = grammar_for(prompter, request), random.Random(seed)
        ids = tokens.encode(thought, controls=True)
        for token in ids:
            grammar.accept(token)
        while (token := draw.choice(allowed(grammar, tokens))) not in ends:
            grammar.accept(token)
            ids.append(token)
        reply = replay(prompter, request, tokens.decode(ids))
        assert (reply.text, reply.finish.reason) == ("", "tool_calls"), tokens.decode(ids)
        [call] = reply.tool_calls
        closed = parameters | {"additionalProperties": False}
        jsonschema.validate(json.loads(call.arguments), closed)
