"""Server-sent events, as the HTML standard defines them, read from bytes as they arrive.

The readers in httpx2 and httpx-sse take only what the standard allows. Without a word, they drop
the two forms of error below and a last event with no blank line after it.
"""

import codecs
import re

MAX_EVENT = 4 * 2**20
"""Characters in one event. A token with twenty alternatives takes about two thousand."""
_LINE_END = re.compile(r"\r\n|\r|\n")  # not `splitlines`: JSON may hold a raw U+2028


class EventTooLarge(ValueError):
    """The server sent more than `MAX_EVENT` without ending the event."""


class EventParser:
    """Gives each event's data. How the bytes were cut on their way makes no difference.

    A line of bare JSON counts as an event too: LMDeploy's proxy reports a lost node that way,
    and a gateway may answer with an error document and status 200.
    """

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
        self._line: list[str] = []
        self._data: list[str] = []
        self._line_size = self._data_size = 0
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[str]:
        if not (text := self._decoder.decode(chunk)):
            return []
        ends_with_cr = text.endswith("\r")
        *whole, rest = _LINE_END.split(text.removeprefix("\n") if self._after_cr else text)
        self._after_cr = ends_with_cr
        events = []
        for part in whole:
            self._extend(part)
            events += self._end_line()
        self._extend(rest)
        return events

    def close(self) -> list[str]:
        """The last event, if the server left out the blank line after it."""
        return self._end_line() + self._end_line()

    def _extend(self, part: str) -> None:
        self._line.append(part)
        self._line_size += len(part)
        if self._line_size + self._data_size > MAX_EVENT:
            raise EventTooLarge

    def _end_line(self) -> list[str]:
        line, self._line, self._line_size = "".join(self._line), [], 0
        if not line:
            data, self._data, self._data_size = "\n".join(self._data), [], 0
            return [data] if data else []
        if line.startswith("{"):
            return [line]
        field, _, value = line.partition(":")
        if field in ("data", "error"):  # older llama-servers name a failure's field `error`
            value = value.removeprefix(" ")
            self._data.append(value if field == "data" else f'{{"error":{value}}}')
            self._data_size += len(line)
        return []
