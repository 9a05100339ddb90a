import tracemalloc
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokendial.core import InvalidRequest
from tokendial.servers.protocols.tcp_framing import CHUNK, Deframer, Framer

DEPLOYED = 2_000_000_000
CUTS = st.lists(st.integers(0, 400))


def read(data, cuts, width):
    deframer, edges = Deframer(width, 1000), [0, *sorted(cuts), max([len(data), *cuts])]
    return [text for start, end in pairwise(edges) for text in deframer.feed(data[start:end])]


def framed(text, header):
    body = text.encode()
    return header(str(len(body)).encode()) + body


@given(st.lists(st.text(max_size=20)), CUTS, st.sampled_from([2, 3, 64]))
def test_any_messages_survive_any_cuts_when_the_width_is_known(texts, cuts, width):
    data = b"".join(framed(text, lambda size: size.ljust(width)) for text in texts)
    assert read(data, cuts, width) == texts


@given(st.lists(st.text(max_size=20).map(lambda text: text.lstrip(" "))), CUTS)
def test_a_short_header_is_understood_without_the_width(texts, cuts):
    data = b"".join(framed(text, lambda size: size.ljust(64)) for text in texts)
    assert read(data, cuts, DEPLOYED) == texts


@given(st.lists(st.text(max_size=20)), CUTS, st.sampled_from([b"\n", b"\r\n"]))
def test_digits_and_a_newline_are_a_header(texts, cuts, newline):
    data = b"".join(framed(text, lambda size: size + newline) + newline for text in texts)
    assert read(data, cuts, DEPLOYED) == texts


@given(st.lists(st.sampled_from([b"0", b"2", b" ", b"\n", b"\r", b"a", b"\xff", b"\0"])), CUTS)
def test_noise_reads_the_same_however_it_is_cut(parts, cuts):
    def outcome(cuts):
        with suppress(InvalidRequest):
            return read(b"".join(parts), cuts, 4)

    assert outcome(cuts) == outcome([])


@pytest.mark.parametrize("data", [b"GET / HTTP/1.1", b"-5 ", b"1001", b"0" * 5000])
def test_a_bad_or_oversized_header_is_refused_at_once(data):
    with pytest.raises(InvalidRequest):
        read(data, [], DEPLOYED)


def test_two_gigabytes_of_padding_take_no_memory():
    deframer, spaces = Deframer(DEPLOYED, 1000), b" " * CHUNK
    whole, rest = divmod(DEPLOYED - 1, CHUNK)
    chunks = [b"3", *[spaces] * whole, spaces[:rest] + b" hi"]
    tracemalloc.start()
    try:
        assert [text for chunk in chunks for text in deframer.feed(chunk)] == [" hi"]
        assert tracemalloc.get_traced_memory()[1] < 4 * CHUNK
    finally:
        tracemalloc.stop()


@given(st.lists(st.sampled_from(["-", "", "a", "好", "--"])))
def test_no_write_is_a_lone_hyphen(pieces):
    framer = Framer()
    writes = [*map(framer.feed, pieces), framer.flush()]
    assert b"-" not in writes
    assert "".join(write.decode() for write in writes).rstrip(" ") == "".join(pieces)
