import contextlib
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tokendial.engines.remote.openai.chunks import Candidate, Chunk, from_vocabulary, tokens_of
from tokendial.engines.remote.sse import MAX_EVENT, EventParser, EventTooLarge

LINES = st.text(st.characters(codec="utf-8", exclude_characters="\r\n"), max_size=12)
CUTS = st.lists(st.integers(0, 300), max_size=20)


def parse(wire, cuts=()):
    parser, edges = EventParser(), [0, *sorted(cuts), None]
    chunks = [wire[start:end] for start, end in itertools.pairwise(edges)]
    return [data for chunk in chunks for data in parser.feed(chunk)] + parser.close()


@given(
    events=st.lists(st.lists(LINES, min_size=1, max_size=3).filter(any), max_size=4),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    noise=st.sampled_from([[], [": ping"], ["event: message", "id: 7", "retry: 10"]]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    cuts=CUTS,
)
def test_events_survive_any_line_ending_and_any_cuts(events, newline, noise, encoding, cuts):
    lines = [line for event in events for line in (*noise, *(f"data: {d}" for d in event), "")]
    wire = "".join(line + newline for line in lines).encode(encoding)
    assert parse(wire, cuts) == ["\n".join(event) for event in events]


@given(
    st.lists(st.sampled_from([b"data:", b"\r", b"\n", b" ", b"{", b"\xe4\xbd"]) | st.binary()).map(
        b"".join
    )
)
def test_any_bytes_read_the_same_one_at_a_time(wire):
    assert parse(wire, range(len(wire))) == parse(wire)


def test_a_unicode_line_separator_is_data_and_a_last_event_needs_no_blank_line():
    assert parse('data:"a\u2028b"\n\ndata: 2'.encode()) == ['"a\u2028b"', "2"]


@pytest.mark.parametrize("chunk", [b"x" * 2**16, b"data: " + b"x" * 2**16 + b"\n"], ids=len)
def test_an_endless_event_is_refused(chunk):
    parser = EventParser()
    with pytest.raises(EventTooLarge):
        for _ in range(MAX_EVENT // 2**16 + 1):
            parser.feed(chunk)


JUNK = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just([None])


def loosely(**fields):
    return st.fixed_dictionaries({}, optional=fields) | JUNK


CANDIDATE = {"token": st.text(), "logprob": st.floats(), "bytes": st.lists(st.integers()) | JUNK}
CHOICES = loosely(
    text=JUNK,
    delta=loosely(content=JUNK, tool_calls=st.lists(loosely(function=loosely(name=JUNK)))),
    logprobs=loosely(
        content=st.lists(loosely(**CANDIDATE, top_logprobs=st.lists(loosely(**CANDIDATE)))),
        tokens=st.lists(st.text()),
        token_logprobs=st.lists(st.none() | st.floats()),
    ),
)


@given(CHOICES)
def test_any_chunk_is_refused_or_gives_well_formed_tokens(choice):
    with contextlib.suppress(ValidationError):
        for token in tokens_of(Chunk(choices=[choice]).choices[0], 2, from_vocabulary):
            assert token.text.encode().decode() == token.text
            assert token.logprob is None or abs(token.logprob) < float("inf")
            assert len(token.alternatives) <= 2


@pytest.mark.parametrize(
    ("name", "piece"),
    [("Ġthe", " the"), ("▁the", " the"), ("<0x0A>", "\n"), ("ä½ł", "你"), ("Ã©", "é"), ("é", "é")],
)
def test_lmdeploys_token_names_become_their_text(name, piece):
    assert from_vocabulary(Candidate(token=name)) == piece.encode()
