"""Each language reads back exactly the value that was written."""

import ast
import json

from hypothesis import example, given
from hypothesis import strategies as st

from tokendial.ui.api.literals import JAVASCRIPT, JSON, PYTHON, survives_javascript

AWKWARD = (
    "'\"\\ \\n \n\r\t\0\x1b\x7f\x85 $(id) `id` ${x} </script> <!-- \u2028\u202e 你好 🙂 \U000e0001"
)
TEXT = st.text(max_size=30) | st.just(AWKWARD)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=8,
)


@given(VALUES)
@example({"ids": list(range(1000, 1095)), "empty": [{}, []], AWKWARD * 3: []})
def test_json_and_python_read_back_the_value_from_printable_code(value):
    for notation, read in ((JSON, json.loads), (PYTHON, ast.literal_eval)):
        code = notation.write(value)
        assert read(code) == value
        assert code.replace("\n", "").isprintable()


def test_javascript_cannot_end_the_script_around_it():
    code = JAVASCRIPT.write({"</SCRIPT>": AWKWARD})
    assert "</" not in code
    assert "<!--" not in code
    assert json.loads(code.replace(",\n}", "}")) == {"</SCRIPT>": AWKWARD}


def test_what_an_object_literal_would_change_is_noticed():
    assert survives_javascript({"properties": {"b": 1.5, "a": [True, None, 2**53]}})
    for changed in ({"b": 0, "1": 0}, {"__proto__": {}}, [2**53 + 1]):
        assert not survives_javascript({"schema": changed})
