"""Whatever a file holds, it is refused by name, or it can be stored, shown and exported."""

import json
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.storage.conversations.test_other_apps import SAVED
from tests.storage.conversations.test_store import branched
from tokendial.core.errors import InvalidRequest
from tokendial.storage.conversations import exchange
from tokendial.storage.conversations.store import Store
from tokendial.ui.chat.views import conversation_view

OURS = exchange.to_json([branched()])
CALL = {"role": "assistant", "tool_calls": [{"id": "a"}], "reasoning_content": "Hm."}
PARTS = {"role": "user", "content": [{"type": "text", "text": "Hi"}]}
THEIRS = json.dumps({"messages": [PARTS, CALL, {"role": "assistant", "content": "Hello"}]})
AWKWARD = ["", "\0", "\ud83d", "<script>", "user", 10**400, -1, float("nan"), float("inf")]
NESTED = [json.loads('{"a":' * depth + "1" + "}" * depth) for depth in (190, 300)]
VALUES = st.recursive(
    st.sampled_from(AWKWARD) | st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["role", "text", "messages", "seed"]), inner, max_size=2)
    ),
    max_leaves=3,
)


def places(value):
    """Each container in a JSON value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def check(data):
    try:
        imported = exchange.read(data, "file.json").conversations
    except InvalidRequest as refusal:
        assert "file.json" in str(refusal)
        return
    with closing(Store(None)) as store:
        store.add_all("ada", imported)
        stored = [store.load("ada", conversation.id) for conversation in imported]
        pages = [store.page("ada", conversation.id) for conversation in imported]
    for conversation, page in zip(stored, pages, strict=True):
        json.dumps(conversation_view(page), allow_nan=False, ensure_ascii=False).encode()
        exchange.to_markdown(conversation).encode()
    again = exchange.read(exchange.to_json(stored).encode(), "again.json").conversations
    assert [c.nodes for c in again] == [c.nodes for c in stored]


@given(st.sampled_from([OURS, THEIRS]), st.data())
def test_any_value_in_any_place(text, data):
    document = json.loads(text)
    spots = list(places(document))
    container, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    container[key] = data.draw(VALUES)
    check(json.dumps(document).encode())


def test_each_awkward_value_in_each_place():
    check_each_place(OURS, THEIRS)


@pytest.mark.slow
@pytest.mark.parametrize("program", SAVED)
def test_each_awkward_value_in_each_place_of_another_programs_file(program):
    check_each_place(json.dumps(SAVED[program]), more=(None, [], {}, [[]], True))


def check_each_place(*texts, more=()):
    for document in map(json.loads, texts):
        for container, key in list(places(document)):
            original = container[key]
            for value in (*AWKWARD, *NESTED, *more):
                container[key] = value
                check(json.dumps(document).encode())
            container[key] = original


@given(st.sampled_from([OURS, THEIRS]), st.floats(0, 1), st.integers(0, 40), st.binary(max_size=8))
def test_any_bytes_over_any_stretch(text, where, length, noise):
    data = text.encode()
    start = int(where * len(data))
    check(data[:start] + noise + data[start + length :])
