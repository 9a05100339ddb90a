import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokendial.core import InvalidRequest
from tokendial.core.json_size import require_modest

TRICKY = st.text('\\",[{a', max_size=60)


@given(TRICKY, TRICKY)
def test_nothing_within_a_string_counts(key, text):
    require_modest(json.dumps({key: text, "list": [text] * 9}), values=11)
    with pytest.raises(InvalidRequest, match="may hold 11 values, and 2 lists and objects"):
        require_modest(json.dumps({key: text, "list": [text] * 11}), values=11)
    with pytest.raises(InvalidRequest):
        require_modest(json.dumps({key: text, "list": [{}]}), values=11)
