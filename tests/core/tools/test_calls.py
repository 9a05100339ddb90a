import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.prompts import in_pieces, made_of
from tokendial.core import Reply, Token
from tokendial.core.tools.arguments import from_keywords, to_keywords
from tokendial.core.tools.calls import CallReader
from tokendial.core.tools.styles import CHATGLM3, GLM4, HERMES, LLAMA, MISTRAL, MISTRAL_LIST

STYLES = [HERMES, LLAMA, MISTRAL_LIST, MISTRAL, GLM4, CHATGLM3]
NAMES = ["get", "get_all"]
AWKWARD = made_of("}", "{", ")", '"', "'", "\\", "\n", "好", "</tool_call>", "<tool_call>", most=5)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | AWKWARD,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(AWKWARD, inner, max_size=2),
    max_leaves=4,
)
ARGUMENTS = st.dictionaries(st.sampled_from(["a", "b", "name"]), VALUES)
NOISE = made_of(
    *{part for style in STYLES for part in (style.opener, style.head, style.neck, style.closer)},
    *NAMES,
    *"{}[]()\"'\\, \n\0\ud83d",
    "a=1",
)


def read(style, pieces, **options):
    reader, reply = CallReader(style, NAMES, **options), Reply()
    for piece in pieces:
        text, calls = reader.feed(piece)
        reply.add(Token(text, calls=calls))
    return reply.text + reader.flush(), [(call.name, call.arguments) for call in reply.tool_calls]


@given(st.data(), st.sampled_from(STYLES), st.sampled_from(["", "Let me see <tool [TOOL"]))
def test_calls_are_read_back_however_the_text_is_cut(data, style, prose):
    most = 3 if style.between else 1
    calls = data.draw(
        st.lists(st.tuples(st.sampled_from(NAMES), ARGUMENTS), min_size=1, max_size=most)
    )
    spell = to_keywords if style.python else str
    written = [style.head + n + style.neck + spell(json.dumps(a)) + style.tail for n, a in calls]
    opener = style.opener if prose or not style.bare else ""
    text = f"{prose}\n{opener}{style.lead}{(style.between or '').join(written)}{style.closer}"
    shown, found = read(style, data.draw(in_pieces(text)))
    assert shown == prose
    assert [(name, json.loads(arguments)) for name, arguments in found] == calls


@given(st.sampled_from(STYLES), NOISE.flatmap(in_pieces))
def test_noise_is_never_lost_and_never_calls_an_unknown_tool(style, pieces):
    text = "".join(pieces)
    shown, found = read(style, pieces)
    assert (shown, found) == read(style, [text])
    assert text.startswith(shown) if found else shown == text
    assert {name for name, _ in found} <= set(NAMES)


def test_arguments_stream_and_only_the_first_delta_has_the_id_and_name():
    reader = CallReader(HERMES, NAMES)
    _, [first] = reader.feed('<tool_call>{"name":"get","arguments":{"a')
    _, [second] = reader.feed('": 1}}</tool_call>')
    assert (first.index, first.name, first.arguments, first.id[:5]) == (0, "get", '{"a', "call_")
    assert (second.index, second.name, second.arguments, second.id) == (0, None, '": 1}', None)


def test_prose_is_not_held_back():
    reader = CallReader(LLAMA, NAMES)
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
        (CHATGLM3, "get\n ```python\ntool_call(**{'a': true})\n```", '{"a": true}'),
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
    assert read(HERMES, HERMES.write("get", "{}") * 2, parallel=False) == ("", [("get", "{}")])


@pytest.mark.parametrize(
    "source",
    [
        "(a=print('ran'))",
        "(a=1)(b=2)",
        "(1)",
        "(a=1e999)",
        "(a=b'x')",
        "(a={1, 2})",
        "(**1)",
        "(a='\0')",
        "(a=" + "[" * 5000 + "]" * 5000 + ")",
        "(a=" + "-" * 50000 + "1)",
    ],
    ids=lambda source: ascii(source[:20]),
)
def test_python_arguments_are_only_ever_json_literals(source, capsys):
    assert from_keywords(source) is None
    assert capsys.readouterr().out == ""
