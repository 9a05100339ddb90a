"""Reading the text files that people save. Machine formats are read as `utf-8-sig` instead."""

import logging
import math
from collections.abc import Callable

import charset_normalizer

from tokendial.core.errors import InvalidRequest

Notify = Callable[[str], None]
to_log: Notify = logging.getLogger(__name__).warning

LEGACY = {"cp1252": "Windows-1252", "gb18030": "GBK", "cp932": "Shift-JIS"}
"""Few, because a short file fits many: among them all, `café` is read as `cafť`."""
UNMARKED = {"utf_16_le": "UTF-16", "utf_16_be": "UTF-16"}
"""With no byte order mark, almost any bytes pass for these. Real text in them has zero bytes."""
MAX_CHAOS = 0.2
"""charset-normalizer's usual limit on how garbled a text may look."""


def read_saved_text(data: bytes, name: str, notify: Notify = to_log) -> str:
    """The text, with `\\n` line ends. `notify` is told if an encoding had to be assumed."""
    guesses = UNMARKED if b"\0" in data else {"utf_8": "", **LEGACY}
    readings = charset_normalizer.from_bytes(
        data,
        cp_isolation=["utf_16", "utf_32", *guesses],
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    # The library ranks by looks alone, and would rather read the UTF-8 of `£5` as Chinese.
    reading = next((r for r in readings if r.encoding == "utf_8"), readings.best())
    if reading is None or "\0" in str(reading):
        raise InvalidRequest(f"{name} is not a text file.")
    if assumed := guesses.get(reading.encoding):
        if reading.chaos > MAX_CHAOS:
            raise InvalidRequest(
                f"{name} is not a text file in a known encoding. Save it as UTF-8."
            )
        notify(f"{name} was read as {assumed}. If it looks wrong, save it as UTF-8.")
    return str(reading).replace("\r\n", "\n").replace("\r", "\n")
