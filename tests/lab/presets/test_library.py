import pytest

from tokendial.core import InvalidRequest, Sampling
from tokendial.lab.presets.library import read_presets

FILE = '{"version": 1,\n\n"presets": {"诗": {"Temperature": 1.2, "seed": "18446744073709551615"}}}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, line_end):
    data = FILE.replace("\n", line_end).encode(encoding)
    assert read_presets(data, "p.json") == {"诗": Sampling(temperature=1.2, seed=2**64 - 1)}


def test_bare_dials_are_named_after_their_file():
    assert read_presets(b'{"top_k": 5}', "tight.json") == {"tight": Sampling(top_k=5)}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"{", "not valid JSON"),
        (b"[1]", "must be an object of dials"),
        (b'{"presets": []}', "holds no presets"),
        (b'{"version": 2, "presets": {}}', "newer Tokendial"),
        (b'{"presets": {"A": {"top_p": 3}}}', "preset 'A': top_p"),
        (b'{"temprature": 1}', "Did you mean 'temperature'"),
    ],
)
def test_a_wrong_file_says_where(data, message):
    with pytest.raises(InvalidRequest, match=message):
        read_presets(data, "p.json")
