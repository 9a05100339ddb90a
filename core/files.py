"""Reading the text files that people save. Machine formats are read as `utf-8-sig` instead."""

import logging
from collections.abc import Callable

import charset_normalizer

from tokendial.core.errors import InvalidRequest

Notify = Callable[[str], None]
to_log: Notify = logging.getLogger(__name__).warning

CERTAIN = ("ascii", "utf_8", "utf_16", "utf_32")
ASSUMED = {
    "utf_16_le": "UTF-16",
    "utf_16_be": "UTF-16",
    "cp1252": "Windows-1252",
    "gb2312": "GB2312",
}
"""Few, because a short file fits many: among them all, `Où` is read as Turkish."""


def read_saved_text(data: bytes, name: str, notify: Notify = to_log) -> str:
    """The text, with `\\n` line ends. `notify` is told if an encoding had to be assumed."""
    reading = charset_normalizer.from_bytes(
        data,
        cp_isolation=[*CERTAIN, *ASSUMED],
        preemptive_behaviour=False,  # a file that mentions an encoding need not be in it
        steps=1,
        chunk_size=32,  # all must decode, but only this is judged: code and figures look garbled
    ).best()
    if reading is None or "\0" in str(reading):
        raise InvalidRequest(f"{name} is not a text file in a known encoding. Save it as UTF-8.")
    if assumed := ASSUMED.get(reading.encoding):
        notify(f"{name} was read as {assumed}. If it looks wrong, save it as UTF-8.")
    return str(reading).replace("\r\n", "\n").replace("\r", "\n")
