"""Reading text files the way people save them."""

import codecs

from tokendial.core.errors import InvalidRequest

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode_text(data: bytes, name: str = "The file") -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark, with `\\n` line ends.

    Legacy encodings cannot be told apart, so they are refused rather than guessed.
    """
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidRequest(f"{name} is not UTF-8 text (line {line}). Save it as UTF-8.") from None
    if "\0" in text:
        raise InvalidRequest(f"{name} is not a text file.")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # UTF-8 text has no zero bytes. In UTF-16, every ASCII character has one, on the same side.
    even, odd = data[0::2].count(0), data[1::2].count(0)
    if len(data) % 2 or abs(even - odd) < len(data) // 32 + 1:
        return "utf-8"
    return "utf-16-be" if even > odd else "utf-16-le"
