"""Fields that a client sent and that nothing reads. It is told of them, and so is the log."""

import logging
from collections.abc import Iterable
from itertools import islice
from urllib.parse import quote

from starlette.requests import HTTPConnection

log = logging.getLogger(__name__)
HEADER = "X-Tokendial-Ignored"
MOST_NAMED, MOST_LOGGED = 32, 256
_KEY = "tokendial.ignored"
_logged: set[str] = set()


class Ignored:
    """Those of one request."""

    def __init__(self) -> None:
        self._names: dict[str, None] = {}

    @classmethod
    def of(cls, connection: HTTPConnection) -> "Ignored":
        ignored: Ignored = connection.scope.setdefault(_KEY, cls())
        return ignored

    def add(self, names: Iterable[str], within: str = "") -> None:
        for name in islice(names, MOST_NAMED):
            if len(self._names) < MOST_NAMED:
                shown = quote(name[:80], safe="")[:80] or '""'
                self._names[f"{within}.{shown}" if within else shown] = None

    def headers(self) -> dict[str, str]:
        for name in self._names:
            if name not in _logged and len(_logged) < MOST_LOGGED:
                _logged.add(name)
                log.warning("A client sent the field %s, which is ignored.", name)
        return {HEADER: ", ".join(self._names)} if self._names else {}
