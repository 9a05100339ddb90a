import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.prompts import in_pieces, made_of
from tokendial.core.text.thinking import ThinkingSplitter


def split(pieces, opened=False):
    splitter = ThinkingSplitter(stage="thinking" if opened else "start")
    parts = [*map(splitter.feed, pieces), splitter.flush()]
    return tuple(map("".join, zip(*parts, strict=True)))


@pytest.mark.parametrize(
    ("text", "opened", "expected"),
    [
        ("<think>\nHm.</think>\n\nYes", False, ("Hm.", "Yes")),
        ("Hm.</think>\n\nYes", True, ("Hm.", "Yes")),
        ("<think>Hm.</think>Yes", True, ("Hm.", "Yes")),
        ("<think>Cut off</thi", False, ("Cut off</thi", "")),
        ("Use <think> tags</think>", False, ("", "Use <think> tags</think>")),
        (" <thin", False, ("", " <thin")),
    ],
)
def test_thinking_is_told_from_the_answer(text, opened, expected):
    assert split(text, opened) == expected


@given(made_of("<think>", "</think>", "<", "</", "a", " ", "\n").flatmap(in_pieces), st.booleans())
def test_the_split_does_not_depend_on_the_pieces(pieces, opened):
    assert split(pieces, opened) == split(["".join(pieces)], opened)
