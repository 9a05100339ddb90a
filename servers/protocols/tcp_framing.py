"""The TCP chat's framing, in both directions. No I/O."""

import re
from collections.abc import Iterator
from typing import Literal

from tokendial.core.errors import InvalidRequest

END = "-"
CHUNK = 256 * 1024
MAX_DIGITS = 20
_SPACES = b" " * CHUNK
_BLANKS = re.compile(rb"\s*")
_PADDING = re.compile(rb" *")
_DIGITS = re.compile(rb"[0-9]*")


class Deframer:
    """Turns bytes, however they are cut, into messages. Padding is dropped as it arrives.

    A message is its length in digits, then spaces up to `width` or a newline, then the body.
    """

    def __init__(self, width: int, max_size: int) -> None:
        self._width = width
        self._max_size = max_size
        self._state: Literal["digits", "return", "padding", "body"] = "digits"
        self._digits = b""
        self._size = self._room = 0  # the body's length, and what is left of the header
        self._body = bytearray()

    def feed(self, data: bytes) -> Iterator[str]:
        """The messages that `data` completes. After `InvalidRequest`, the framing is lost."""
        at = 0
        while at < len(data):
            if self._state == "digits":
                at = self._read_digits(data, at)
            elif self._state == "return":
                at, self._state = at + (data[at] == ord("\n")), "body"
            elif self._state == "padding":
                at = self._skip_padding(data, at)
            else:
                part = data[at : at + self._size - len(self._body)]
                self._body += part
                at += len(part)
            # An empty message is complete at once; its padding passes as blanks between messages.
            if self._state != "digits" and len(self._body) == self._size:
                message = self._body.decode(errors="replace")
                self._state, self._digits, self._body = "digits", b"", bytearray()
                yield message

    def _read_digits(self, data: bytes, at: int) -> int:
        if not self._digits:
            at = _run(_BLANKS, data, at, len(data))
        most = min(self._width, MAX_DIGITS + 1) - len(self._digits)
        end = _run(_DIGITS, data, at, at + most)
        self._digits += data[at:end]
        if len(self._digits) > MAX_DIGITS or (self._digits and int(self._digits) > self._max_size):
            raise InvalidRequest(f"A message is at most {self._max_size:,} bytes (--max-frame).")
        self._room = self._width - len(self._digits)
        if self._room and end == len(data):
            return end
        if not self._digits:
            raise InvalidRequest("A message starts with its length in bytes, in decimal digits.")
        self._size = int(self._digits)
        if self._room and data[end] in b"\r\n":
            self._state = "return" if data[end] == ord("\r") else "body"
            return end + 1
        self._state = "padding"
        return end

    def _skip_padding(self, data: bytes, at: int) -> int:
        end = _run(_PADDING, data, at, at + self._room)
        self._room -= end - at
        if end < len(data):
            self._state = "body"
        return end


def _run(pattern: re.Pattern[bytes], data: bytes, start: int, limit: int) -> int:
    """Where a run of `pattern` ends."""
    limit = min(limit, len(data))
    if pattern is not _DIGITS and _SPACES.startswith(data):  # one memcmp, for gigabytes of these
        return limit
    found = pattern.match(data, start, limit)
    return found.end() if found else start


class Framer:
    """Cuts a reply into writes, none of which is the lone `-` that ends it."""

    def __init__(self) -> None:
        self._held = ""

    def feed(self, text: str) -> bytes:
        text, self._held = self._held + text, ""
        if text == END:
            text, self._held = "", text
        return text.encode()

    def flush(self) -> bytes:
        """A hyphen that nothing followed. A space keeps it from reading as the end."""
        return self.feed(" ") if self._held else b""
