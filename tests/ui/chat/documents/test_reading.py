"""PDF and Word files, as the composer sends them."""

import base64
import io
import zipfile
from pathlib import Path

import pypdfium2
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.keys import type_into
from tests.support.page_client import PageClient, Refused
from tokendial.ui.chat import attachments
from tokendial.ui.chat.documents import reader

PDF, DOCX, LOCKED = (
    Path(__file__).with_name(name).read_bytes()
    for name in ("handbook.pdf", "handbook.docx", "locked.pdf")
)
FACT, LAST = "The door of the lighthouse is painted green.", "coffee & <b>waffles</b>. 灯塔"
OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500)


@pytest.fixture
def attach(local):
    browser = PageClient(local.url)
    return lambda name, data: browser(
        "chat.attach", name=name, data=base64.b64encode(data).decode()
    )


def scan():
    Image.new("L", (60, 80), 200).save(file := io.BytesIO(), "PDF")
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def docx_with(paragraphs):
    with zipfile.ZipFile(io.BytesIO(DOCX)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    body = files["word/document.xml"].replace(b"<w:body>", b"<w:body>" + paragraphs)
    return zipped(files | {"word/document.xml": body})


@pytest.mark.parametrize(
    ("name", "data"), [("a.PDF", PDF), ("no suffix", DOCX)], ids=["pdf", "docx"]
)
def test_all_of_its_text_is_read(attach, name, data):
    file = attach(name, data)
    for words in (FACT, "main_lamp", "It was last painted in May.", LAST):
        assert words in file["text"]
    assert file["notices"] == []
    assert ("| main_lamp | 250 |" in file["text"]) == (data == DOCX)


def test_a_bar_in_a_cell_makes_no_new_column(attach):
    table = b"<w:tbl><w:tr><w:tc><w:p><w:r><w:t>a|b</w:t></w:r></w:p></w:tc></w:tr></w:tbl>"
    assert "| a\\|b |" in attach("a.docx", docx_with(table))["text"]


def test_pages_with_no_text_are_counted(attach):
    document = pypdfium2.PdfDocument(PDF)
    document.import_pages(pypdfium2.PdfDocument(scan()))
    document.save(file := io.BytesIO())
    [notice] = attach("mixed.pdf", file.getvalue())["notices"]
    assert "no text on 1 of its 3 pages" in notice


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.pdf", scan, "If it is a scan"),
        ("a.pdf", lambda: LOCKED, "needs a password"),
        ("a.pdf", lambda: PDF[:300], "is damaged"),
        ("a.pdf", lambda: b"<html>Not found</html>", "is damaged"),
        ("a.pdf", bytes, "is empty"),
        ("a.docx", lambda: DOCX[:3000], "is damaged"),
        ("a.docx", lambda: OLD_OFFICE + "EncryptedPackage".encode("utf-16-le"), "needs a password"),
        ("a.doc", lambda: OLD_OFFICE, "Save it as PDF"),
        ("a.xlsx", lambda: zipped({"xl/workbook.xml": ""}), "Save it as PDF"),
    ],
)
def test_one_that_cannot_be_read_gets_its_cause(attach, name, make, cause):
    with pytest.raises(Refused, match=f"^{name} .*{cause}"):
        attach(name, make())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "value", "paragraphs"),
    [
        ("SECONDS", 1, lambda: b"<w:p/>" * 10**6),
        ("MEMORY", 150 * 2**20, lambda: b"<w:p/>" * 10**6),
    ],
)
def test_a_small_file_that_unpacks_to_a_huge_one_is_refused(
    attach, monkeypatch, limit, value, paragraphs
):
    monkeypatch.setattr(reader, limit, value)
    with pytest.raises(Refused, match="too much time or memory"):
        attach("bomb.docx", docx_with(paragraphs()))
    monkeypatch.undo()
    assert FACT in attach("a.docx", DOCX)["text"]


@pytest.mark.slow
@pytest.mark.parametrize("data", [PDF, DOCX], ids=["pdf", "docx"])
def test_a_long_one_is_refused_and_not_cut(attach, monkeypatch, data):
    monkeypatch.setattr(attachments, "MAX_TEXT", 50)
    with pytest.raises(Refused, match="longer than 50 characters"):
        attach("long", data)


def test_a_pdf_is_asked_about_and_its_text_can_be_seen(app, visit):
    chat = visit(app.url)
    chat.set_dials(temperature=0, max_tokens=24)
    picker = chat.view.locator(".td-composer input[type=file]")
    picker.set_input_files(Path(__file__).with_name("handbook.pdf"))
    chat.button("Show handbook.pdf").click()
    text = chat.dialog.locator("pre").inner_text()
    assert LAST in text
    tokens = len(app.catalog.load().tokenizer.encode(text, controls=False))
    chat.page.keyboard.press("Escape")
    expect(chat.view.locator(".td-composer .td-chip small")).to_have_text(f"{tokens} tokens")

    type_into(chat.box, "What colour is the door of the lighthouse?")
    assert "green" in chat.reply_to(lambda: chat.box.press("Enter")).lower()
    chat.page.reload()
    chat.button("Show handbook.pdf").dblclick()
    expect(chat.dialog.locator("pre")).to_have_text(text)

    chat.page.keyboard.press("Escape")
    chat.attach(long="word " * 30_000)
    expect(chat.view.locator(".td-too-long")).to_contain_text("about 30,00")
