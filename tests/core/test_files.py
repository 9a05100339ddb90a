import io

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from tokendial.core import InvalidRequest
from tokendial.core.files import read_saved_text

TEXT = "naïve 一个 🙂\nsecond line\n"


def read(data):
    notices = []
    return read_saved_text(data, "notes.txt", notices.append), notices


def picture(format):
    file = io.BytesIO()
    Image.linear_gradient("L").save(file, format)
    return file.getvalue()


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_every_usual_way_of_saving_reads_the_same(encoding, newline):
    assert read(TEXT.replace("\n", newline).encode(encoding)) == (TEXT, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
@example("£5")
@example('title = "★☆"')
@example("\x1b[31mred\x1b[0m")
@example("# coding: latin-1\nname = 'é'")
def test_unicode_is_never_taken_for_another_encoding(encoding, text):
    assert read(text.encode(encoding)) == (text, [])


def test_one_accent_at_the_end_of_a_long_file_is_kept():
    text = "1,2,3\n" * 2_000_000 + "é"
    assert read(text.encode()) == (text, [])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("plain\ncafé au lait", "Windows-1252"),
        ("What’s the “best” way — really?\nIt costs €5.\n", "Windows-1252"),
        ("café", "Windows-1252"),
        ('title = "你好世界"\n', "GBK"),
        ("prompt\n中国的首都是哪里？\n", "GBK"),
        ("空はなぜ青いのですか？\n", "Shift-JIS"),
        (TEXT, "UTF-16LE"),
        (TEXT, "UTF-16BE"),
    ],
)
def test_an_encoding_that_no_mark_proves_is_read_and_named(text, encoding):
    name = encoding.removesuffix("LE").removesuffix("BE")
    notice = f"notes.txt was read as {name}. If it looks wrong, save it as UTF-8."
    assert read(text.encode(encoding)) == (text, [notice])


def test_the_notice_goes_to_the_log_unless_it_is_asked_for(caplog):
    read_saved_text("café au lait".encode("cp1252"), "notes.txt")
    assert "notes.txt was read as Windows-1252" in caplog.text


def test_another_legacy_encoding_is_refused_when_it_comes_out_garbled():
    with pytest.raises(InvalidRequest, match=r"in a known encoding\. Save it as UTF-8"):
        read("Почему небо голубое?".encode("cp1251"))


@pytest.mark.parametrize(
    "data",
    [
        b"PK\x03\x04\0\0\0\0",
        b"one stray zero byte\0 in some plain text.",
        pytest.param(picture("PNG"), id="png"),
        pytest.param(picture("PDF"), id="pdf"),
    ],
)
def test_a_binary_file_is_refused(data):
    with pytest.raises(InvalidRequest, match="not a text file"):
        read(data)
