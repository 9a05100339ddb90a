import json

from hypothesis import given
from hypothesis import strategies as st

from tokendial.core import Message, ModelError, Request, ToolCall
from tokendial.core.unicode import well_formed, well_formed_json

HALF = "\ud83d"
TEXT = st.lists(st.sampled_from([HALF + " ", " \ude00", "😀", "\\", "\\ud83d", "é", '"'])).map(
    "".join
)


@given(st.dictionaries(TEXT, st.lists(TEXT, max_size=2), max_size=2), st.booleans())
def test_json_text_is_cleaned_as_its_value_would_be(value, escaped):
    cleaned = json.loads(well_formed_json(json.dumps(value, ensure_ascii=escaped)))
    assert cleaned == well_formed(value)
    json.dumps(cleaned, ensure_ascii=False).encode()  # raises if a half is left


def test_only_the_halves_change():
    assert well_formed({HALF: [f"a{HALF}😀\0", 1, None]}) == {"\ufffd": ["a\ufffd😀\0", 1, None]}


def test_no_part_of_a_request_or_an_error_holds_a_half():
    call = ToolCall(HALF, HALF, json.dumps({"a": HALF}))
    turn = Message("tool", HALF, reasoning=HALF, name=HALF, tool_calls=(call,), tool_call_id=HALF)
    nested = {"a": [{HALF: HALF}]}
    parts = {"template_options": nested, "json_schema": nested, "tools": [nested]}
    for prompt in ([turn], HALF):
        shown = ascii(Request(prompt, reply_start=HALF, **parts))
        assert "ufffd" in shown
        assert "ud83d" not in shown
    assert str(ModelError(f"No model at /caf{HALF}")) == "No model at /caf\ufffd"
