import pytest

from tokendial.core import InvalidRequest
from tokendial.core.files import decode_text

TEXT = "naïve 一个 🙂\nsecond line\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_every_usual_way_of_saving_reads_the_same(encoding, newline):
    assert decode_text(TEXT.replace("\n", newline).encode(encoding)) == TEXT


def test_a_legacy_encoding_is_refused_with_its_line():
    with pytest.raises(InvalidRequest, match=r"notes.txt is not UTF-8 text \(line 2\)"):
        decode_text("plain\ncafé au lait".encode("cp1252"), "notes.txt")


@pytest.mark.parametrize(
    "data", [b"PK\x03\x04\0\0\0\0", b"one stray zero byte\0 in some plain text."]
)
def test_a_binary_file_is_refused(data):
    with pytest.raises(InvalidRequest, match="not a text file"):
        decode_text(data)
