import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tokendial.core import InvalidRequest
from tokendial.core.files import read_saved_text

TEXT = "naïve 一个 🙂\nsecond line\n"
CODE_AND_PROSE = '- `a`, `b`: "c"\n' * 20 + "Each row is one step of the work.\n" * 40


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
@pytest.mark.parametrize(
    "text",
    [
        "",
        "It costs £5.\n",
        'title = "★☆"',
        "prompt\nПочему небо голубое?\n하늘은 왜 파란가요?\n",
        "\x1b[31mERROR\x1b[0m the disk is full\n",
        "# coding: latin-1\nname = 'é'",
        pytest.param("Open nine – five.\n" * 4 + CODE_AND_PROSE * 2, id="code and prose"),
        "sample,T(°C),d(µm),R(kΩ)\nA,20°C,5µm,10kΩ\nB,25°C,6µm,12kΩ\nC,30°C,7µm,15kΩ\n",
    ],
)
def test_unicode_is_read_as_it_is_with_no_notice(encoding, text):
    assert read(text.encode(encoding)) == (text, [])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("£5", "utf-8"),
        ("£5", "utf-8-sig"),
        ("café", "cp1252"),
        ("prompt\n中国的首都是哪里？\n", "gbk"),
    ],
)
def test_a_file_so_short_that_it_fits_several_encodings_is_never_misread_in_silence(text, encoding):
    found, notices = read(text.encode(encoding))
    assert found == text or "If it looks wrong" in notices[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_no_unicode_is_misread_in_silence(encoding, text):
    found, notices = read(text.encode(encoding))
    assert found == text or "If it looks wrong" in notices[0]


def test_one_accent_at_the_end_of_a_long_file_is_kept():
    text = "1,2,3\n" * 2_000_000 + "é"
    assert read(text.encode()) == (text, [])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("plain\ncafé au lait", "Windows-1252"),
        ("What’s the “best” way — really?\nIt costs €5.\n", "Windows-1252"),
        ('title = "Über uns"\n', "Windows-1252"),
        ("prompt\nOù est la bibliothèque ?\n", "Windows-1252"),
        ('title = "你好世界"\n', "GB2312"),
        ("prompt\n中国的首都是哪里？\n天空为什么是蓝色的？\n", "GB2312"),
        pytest.param(
            "The job started and went well.\n" * 90 + "系统找不到指定的路径。\n",
            "GB2312",
            id="a log with one Chinese line",
        ),
        pytest.param(
            "date,paid in,paid out,balance\n" + "01/01,£1.00,£2.50,£899\n" * 30,
            "Windows-1252",
            id="a bank statement",
        ),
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


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("prompt\nПочему небо голубое?\n", "cp1251"), ("prompt\n空はなぜ青いのですか？\n", "cp932")],
)
def test_another_legacy_encoding_is_refused_when_it_comes_out_garbled(text, encoding):
    with pytest.raises(InvalidRequest, match=r"in a known encoding\. Save it as UTF-8"):
        read(text.encode(encoding))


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
