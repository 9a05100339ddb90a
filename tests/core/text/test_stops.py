from hypothesis import given
from hypothesis import strategies as st

from tests.support.prompts import in_pieces
from tokendial.core.text.stops import StopMatcher

TEXTS = st.text("ab好", max_size=24)
STOPS = st.lists(st.text("ab好", min_size=1, max_size=4), max_size=3)


def cut(text, stops):
    """The rule, a character at a time."""
    for end in range(len(text) + 1):
        if ended := [stop for stop in stops if text[:end].endswith(stop)]:
            stop = max(ended, key=len)
            return text[: end - len(stop)], stop
    return text, None


@given(TEXTS.flatmap(in_pieces), STOPS)
def test_text_ends_before_the_first_stop_however_it_is_cut(pieces, stops):
    matcher = StopMatcher(stops)
    shown = "".join(map(matcher.feed, pieces)) + matcher.flush()
    assert (shown, matcher.matched) == cut("".join(pieces), stops)
    assert shown + (matcher.matched or "") + matcher.rest == "".join(pieces)


@given(TEXTS.flatmap(in_pieces), STOPS)
def test_only_what_might_begin_a_stop_is_held_back(pieces, stops):
    matcher, given_so_far, shown = StopMatcher(stops), "", ""
    for piece in pieces:
        given_so_far, shown = given_so_far + piece, shown + matcher.feed(piece)
        if matcher.matched:
            return
        held = given_so_far.removeprefix(shown)
        assert not held or any(stop.startswith(held) for stop in stops)
