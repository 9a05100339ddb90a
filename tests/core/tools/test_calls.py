import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.prompts import in_pieces, made_of
from tokendial.core import Reply, Token, ToolCall
from tokendial.core.families import CHATGLM3, FAMILIES, GLM4, HERMES
from tokendial.core.reply_reader import ReplyReader
from tokendial.core.text.markup import usual
from tokendial.core.tools.arguments import parse_arguments, parse_literal
from tokendial.core.tools.calls import CallReader

BY_NAME = {family.name: family.calls for family in FAMILIES if family.calls}
LLAMA, MISTRAL, MISTRAL_LIST = BY_NAME["Llama 3"], BY_NAME["Mistral"], BY_NAME["Mistral Nemo"]
QWEN, GEMMA, LFM = BY_NAME["Qwen3-Coder"], BY_NAME["Gemma 4"], BY_NAME["LFM2"]
STYLES = [*BY_NAME.values(), GLM4, CHATGLM3]
NAMES = ["get", "get_all"]
PROPERTIES = {"text": {"type": "string"}, "maybe": {"type": ["string", "null"]}}
TOOLS = [{"name": name, "parameters": {"properties": PROPERTIES}} for name in NAMES]
AWKWARD = made_of("}", "{", ")", '"', "'", "\\", "\n", " ", "3", "好", "😀", "</tool_call>", most=5)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | AWKWARD,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("kl"), inner),
    max_leaves=4,
)
ARGUMENTS = st.fixed_dictionaries(
    {}, optional={"text": AWKWARD, "name": VALUES.filter(lambda value: not isinstance(value, str))}
)


def noise(style):
    parts = map(usual, (style.opener, style.lead, style.head, style.neck, style.tail, style.closer))
    markup = [*parts, *style.arguments.markup]
    return made_of(*markup, *NAMES, *"{}[]()\"'\\, \n\0\ud83d", "a=1", "a:")


def read(style, pieces, **options):
    reader, reply = CallReader(style, TOOLS, **options), Reply()
    for piece in pieces:
        text, calls = reader.feed(piece)
        reply.add(Token(text, calls=calls))
    return reply.text + reader.flush(), [(call.name, call.arguments) for call in reply.tool_calls]


def write(style, *calls):
    return style.write(ToolCall("", name, json.dumps(values)) for name, values in calls)


@pytest.mark.parametrize("style", STYLES, ids=[*BY_NAME, "GLM-4", "ChatGLM3"])
@settings(max_examples=40)
@given(st.data(), st.sampled_from(["", "Let me see <tool [TOOL"]))
def test_calls_are_read_back_however_the_text_is_cut(style, data, prose):
    most = 1 if style.between is None else 3
    calls = data.draw(
        st.lists(st.tuples(st.sampled_from(NAMES), ARGUMENTS), min_size=1, max_size=most)
    )
    opener = usual(style.opener) if prose and style.bare else ""
    shown, found = read(style, data.draw(in_pieces(f"{prose}\n{opener}{write(style, *calls)}")))
    assert shown == prose
    assert [(name, json.loads(arguments)) for name, arguments in found] == calls


@given(st.data(), st.sampled_from(STYLES))
def test_noise_is_never_lost_and_never_calls_an_unknown_tool(data, style):
    text = data.draw(noise(style))
    shown, found = read(style, data.draw(in_pieces(text)))
    assert (shown, found) == read(style, [text])
    assert text.startswith(shown) if found else shown == text
    assert {name for name, _ in found} <= set(NAMES)


@pytest.mark.parametrize("style", STYLES, ids=[*BY_NAME, "GLM-4", "ChatGLM3"])
def test_a_call_that_was_cut_off_never_counts_as_whole(style):
    values = {"text": "last words", "name": [12]}
    text = write(style, ("get", values))
    for end in range(len(text) + 1):
        reader, reply = ReplyReader((), calls=CallReader(style, TOOLS)), Reply()
        reply.add(reader.feed(text[:end]))
        reply.add(reader.flush())
        parsed = [parse_arguments(call.arguments) for call in reply.tool_calls]
        objects = [one for one in parsed if isinstance(one, dict)]
        assert objects == [values] * (reader.reason == "tool_calls"), text[:end]
    assert reader.reason == "tool_calls"


@pytest.mark.parametrize("style", STYLES, ids=[*BY_NAME, "GLM-4", "ChatGLM3"])
def test_a_long_string_streams_before_it_is_closed(style):
    begun = write(style, ("get", {"text": "a long story STOP"})).partition("STOP")[0]
    assert read(style, begun)[1] == [("get", '{"text": "a long story ')]


@pytest.mark.parametrize(
    ("key", "written", "value"),
    [
        ("text", "007", "007"),
        ("text", "  two\nlines\n", "  two\nlines\n"),
        ("maybe", "None", None),
        ("maybe", "12", "12"),
        ("unlisted", "True", True),
        ("unlisted", "{'a': [1]}", {"a": [1]}),
        ("unlisted", "NaN", "NaN"),
    ],
)
def test_an_unquoted_value_gets_the_type_that_its_schema_allows(key, written, value):
    text = f"<tool_call>\n<function=get>\n<parameter={key}>\n{written}\n</parameter>\n</function>"
    assert json.loads(read(QWEN, text)[1][0][1]) == {key: value}


def test_arguments_stream_and_only_the_first_delta_has_the_id_and_name():
    reader = CallReader(HERMES, TOOLS)
    _, [first] = reader.feed('<tool_call>{"name":"get","arguments":{"a')
    _, [second] = reader.feed('": 1}}</tool_call>')
    assert (first.index, first.name, first.arguments, first.id[:5]) == (0, "get", '{"a', "call_")
    assert (second.index, second.name, second.arguments, second.id) == (0, None, '": 1}', None)


def test_prose_is_not_held_back():
    reader = CallReader(LLAMA, TOOLS)
    assert [reader.feed(piece)[0] for piece in ("It", " is", " {x}")] == ["It", " is", " {x}"]


@pytest.mark.parametrize(
    ("style", "text", "arguments"),
    [
        (HERMES, '<tool_call>{"arguments": {"a": 1}, "name": "get"}</tool_call>', '{"a": 1}'),
        (HERMES, '<tool_call>{"name": "get", "arguments": "{\\"a\\": 1}"}', '{"a": 1}'),
        (HERMES, '<tool_call>{"name": "get"}', "{}"),
        (LLAMA, '<|python_tag|>{"type": "function", "name": "get", "parameters": {}}', "{}"),
        (MISTRAL_LIST, '[TOOL_CALLS] [{"name": "get", "arguments": {}, "id": "a"}]', "{}"),
        (MISTRAL, '[TOOL_CALLS]get{"a": 1}', '{"a": 1}'),
        (CHATGLM3, "get\n ```python\ntool_call(a = true)\n```", '{"a": true}'),
        (LFM, "<|tool_call_start|>[get(a=(1,), b='\\x41\\d',)]", '{"a": [1], "b": "A\\\\d"}'),
        (GEMMA, '<|tool_call>call:get{<|"|>a<|"|>: None}', '{"a": null}'),
    ],
)
def test_the_forms_that_unconstrained_models_write_are_read_too(style, text, arguments):
    assert read(style, text) == ("", [("get", arguments)])


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "rm", "arguments": {}}</tool_call>',
        '<tool_call>{"arguments": {"a": NaN}, "name": "get"}',
        '<tool_call>{"arguments": {"a": "\\ud83d"}, "name": "get"}',
        '<tool_call>{"a": ' + "9" * 5000 + "}",
        '<tool_call>{"a": ' + "[" * 5000 + "]" * 5000 + "}",
        "<tool_call>",
    ],
    ids=lambda text: text[:40],
)
def test_what_is_no_valid_call_stays_text(text):
    assert read(HERMES, [text]) == (text, [])


def test_without_parallel_calls_only_the_first_counts():
    assert read(HERMES, write(HERMES, ("get", {})) * 2, parallel=False) == ("", [("get", "{}")])


@pytest.mark.parametrize(
    "source",
    ["print('ran')", "1e999", "b'x'", "{1, 2}", "'\0'", "[" * 5000 + "]" * 5000, "-" * 50000 + "1"],
    ids=lambda source: ascii(source[:20]),
)
def test_a_value_is_only_ever_a_json_literal_or_its_own_text(source, capsys):
    assert parse_literal(source) == source
    assert capsys.readouterr().out == ""
