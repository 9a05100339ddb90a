"""Telling a document from a text file, and having its text extracted."""

import json
import logging
import subprocess
import sys
import threading
from pathlib import Path
from typing import Literal

from tokendial.core.errors import Busy, InvalidRequest
from tokendial.core.files import Notify
from tokendial.core.unicode import well_formed

log = logging.getLogger(__name__)
Kind = Literal["pdf", "docx"]
EXTRACT = Path(__file__).with_name("extract.py")
SECONDS, MEMORY = 20, 2**30
_ZIP, _OLD_OFFICE = b"PK\3\4", b"\xd0\xcf\x11\xe0"
_readers = threading.Semaphore(2)


def kind_of(data: bytes, name: str) -> Kind | None:
    """By its first bytes, or else by its name, so that a damaged one is called that."""
    if data.startswith(b"%PDF-"):
        return "pdf"
    if data.startswith((_ZIP, _OLD_OFFICE)):
        return "docx"
    suffixes: dict[str, Kind] = {".pdf": "pdf", ".docx": "docx"}
    return suffixes.get(Path(name).suffix.lower())


def read_document(data: bytes, name: str, kind: Kind, most: int, notify: Notify) -> str:
    """Raises `InvalidRequest`. Of a text longer than `most` characters, it gives only a part."""
    if data.startswith(_OLD_OFFICE) and "EncryptedPackage".encode("utf-16-le") in data:
        raise _refusal(name, "password")
    if data.startswith(_OLD_OFFICE) or (data.startswith(_ZIP) and b"word/" not in data):
        raise InvalidRequest(f"{name} is not a kind of file that can be read. Save it as PDF.")
    pages = _extract(data, name, kind, most)
    if not any(pages) and kind == "pdf":
        raise InvalidRequest(f"{name} holds no text. If it is a scan, run it through OCR first.")
    if kind == "pdf" and (blank := pages.count("")):
        notify(f"{name} has no text on {blank} of its {len(pages)} pages, which may be scans.")
    return well_formed("\n\n".join(filter(None, pages)))


def _extract(data: bytes, name: str, kind: Kind, most: int) -> list[str]:
    if not _readers.acquire(timeout=SECONDS):
        raise Busy("Other documents are being read. Try again in a moment.")
    try:
        command = [sys.executable, "-P", str(EXTRACT), kind, *map(str, (SECONDS, MEMORY, most))]
        done = subprocess.run(command, input=data, capture_output=True, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        raise _refusal(name, "limit") from None
    finally:
        _readers.release()
    if done.returncode:  # native code has no gentler way to run out of memory
        log.warning("A document's reader ended with %s: %r", done.returncode, done.stderr[-300:])
        raise _refusal(name, "limit")
    if fault := (answer := json.loads(done.stdout)).get("fault"):
        raise _refusal(name, fault)
    return list(answer["pages"])


def _refusal(name: str, fault: str) -> InvalidRequest:
    messages = {
        "password": f"{name} needs a password. Save a copy without one.",
        "damaged": f"{name} is damaged. Save or download it again.",
        "limit": f"{name} takes too much time or memory to read. Attach a part of it.",
    }
    return InvalidRequest(messages[fault])
