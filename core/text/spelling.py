"""Showing tokens as text, although a token may hold only part of a character."""

import codecs
import re

_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_BYTE_LABEL = re.compile("‹[89A-F][0-9A-F]›")


def is_text(label: str) -> bool:
    """Whether a token's label is its text, rather than a picture of part of a character."""
    return not _BYTE_LABEL.search(label)


class Speller:
    """Follows a run of tokens, and remembers the bytes of a character that is not yet whole."""

    def __init__(self) -> None:
        self._pending = b""

    @property
    def unfinished(self) -> bool:
        return bool(self._pending)

    def feed(self, piece: bytes) -> str:
        """The characters that `piece` completes."""
        data = self._pending + piece
        text, used = codecs.utf_8_decode(data, "replace", False)
        self._pending = data[used:]
        return text

    def label(self, piece: bytes) -> str:
        """How to show `piece` as the next token: the character it would complete, or its bytes."""
        try:
            return (self._pending + piece).decode()
        except UnicodeDecodeError:
            text = piece.decode(errors="surrogateescape")
            return _STRAY_BYTE.sub(lambda byte: f"‹{ord(byte[0]) & 0xFF:02X}›", text)
