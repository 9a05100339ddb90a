"""Keeping an MCP server's keys out of what it says."""

import logging
import os
import re
import threading
from collections import deque
from typing import TextIO

from tokendial.engines.tools.options import McpServer

log = logging.getLogger(__name__)
SHORTEST_KEY = 8
_NAMES_A_KEY = re.compile("key|token|secret|pass|auth|credential|cookie", re.IGNORECASE)


def masked(text: str, server: McpServer) -> str:
    """Other values, such as a time zone, belong in its results."""
    for name, secret in (server.env | server.headers).items():
        key = secret.get_secret_value().rpartition(" ")[2]  # less a scheme such as Bearer
        if _NAMES_A_KEY.search(name) and len(key) >= SHORTEST_KEY:
            text = text.replace(key, "***")
    return text


class ServerOutput:
    """Takes a server's standard error. Some write pages there while they work well."""

    def __init__(self, name: str, server: McpServer) -> None:
        self._name, self._server = name, server
        self._last: deque[str] = deque(maxlen=10)
        reading, writing = os.pipe()
        self.sink: TextIO = os.fdopen(writing, "w")
        self._reader = threading.Thread(target=self._read, args=[reading], daemon=True)
        self._reader.start()

    def log_last_words(self) -> None:
        """For a server that has failed. Close `sink` first."""
        self._reader.join(0.5)
        if lines := self._last.copy():
            log.warning("%s wrote:\n%s", self._name, "\n".join(lines))

    def _read(self, descriptor: int) -> None:
        with os.fdopen(descriptor, encoding="utf-8", errors="replace") as lines:
            for line in lines:
                self._last.append(shown := masked(line.rstrip(), self._server)[:500])
                log.debug("%s: %s", self._name, shown)
