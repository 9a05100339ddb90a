"""Reads a document from standard input, and prints its pages of text as JSON.

A small file can unpack to gigabytes or loop for ever, so this runs as a script of its own, under
limits. It imports nothing of Tokendial's. Its arguments are the kind and those limits.
"""

import contextlib
import io
import json
import sys
from typing import Any


def pdf_pages(data: bytes, most_characters: int) -> list[str]:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise PermissionError from None
        raise
    pages = []
    for page in document:
        text = page.get_textpage().get_text_bounded()
        page.close()
        # PDFium joins a word that a line's end broke, and leaves a mark for the hyphen.
        pages.append(text.replace("\r\n", "\n").replace("\x02", "").replace("\ufffe", ""))
        if (most_characters := most_characters - len(pages[-1].strip())) < 0:
            break
    return pages


def word_pages(data: bytes) -> list[str]:
    """As Markdown, in which headings, lists and tables keep their shape."""
    import mammoth
    from markdownify import MarkdownConverter

    class Converter(MarkdownConverter):
        def process_text(self, el: Any, parent_tags: Any = None) -> str:
            text: str = super().process_text(el, parent_tags)  # type: ignore[misc]
            return text.replace("|", r"\|") if "table" in (parent_tags or ()) else text

    html = mammoth.convert_to_html(io.BytesIO(data), convert_image=lambda _: []).value
    style: dict[str, Any] = {"heading_style": "ATX", "bullets": "-", "table_infer_header": True}
    return [Converter(escape_asterisks=False, escape_underscores=False, **style).convert(html)]


def main(kind: str, seconds: int, memory: int, characters: int) -> dict[str, object]:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))  # should the app be killed
        with contextlib.suppress(ValueError):  # macOS has no such limit
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    data = sys.stdin.buffer.read()
    try:
        pages = pdf_pages(data, characters) if kind == "pdf" else word_pages(data)
    except PermissionError:
        return {"fault": "password"}
    except MemoryError:
        return {"fault": "limit"}
    except ImportError:
        raise
    except Exception:
        return {"fault": "damaged"}
    return {"pages": [page.strip()[: characters + 1] for page in pages]}


if __name__ == "__main__":
    json.dump(main(sys.argv[1], *map(int, sys.argv[2:])), sys.stdout)
