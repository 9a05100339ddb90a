"""The key, the user list, and who is signed in. No HTTP."""

import hashlib
import hmac
import secrets
import threading
import time
from typing import TypeVar

from tokendial.core.errors import Busy
from tokendial.servers.options import ServerOptions

Key = TypeVar("Key")
Value = TypeVar("Value")
SESSION_SECONDS = 30 * 24 * 3600
ATTEMPTS, ATTEMPT_SECONDS = 10, 60
REMEMBERED = 10_000
"""The most sessions, and the most clients with failed attempts, that are kept."""
KEY_HOLDER = ""
"""The name of someone who has the key. It is shared, so it says nothing about who they are."""


class Accounts:
    """Safe from any thread. Secrets are compared as digests, in constant time."""

    def __init__(self, options: ServerOptions) -> None:
        self._key = _digest(options.api_key.get_secret_value()) if options.api_key else None
        pairs = (user.get_secret_value().partition(":") for user in options.users)
        self._users = {n.strip().casefold(): (n.strip(), _digest(word)) for n, _, word in pairs}
        self._sessions: dict[bytes, tuple[str, float]] = {}
        self._failures: dict[str, tuple[int, float]] = {}
        self._lock = threading.Lock()

    @property
    def has_key(self) -> bool:
        return self._key is not None

    @property
    def has_users(self) -> bool:
        return bool(self._users)

    def is_key(self, attempt: str) -> bool:
        return self._key is not None and hmac.compare_digest(_digest(attempt.strip()), self._key)

    def verify(self, name: str, password: str, client: str) -> str | None:
        """The name that a password proves, or `None`. Too many failures raise `Busy`."""
        now = time.monotonic()
        with self._lock:
            failures, until = self._failures.get(client, (0, now))
            if until <= now:
                failures, until = 0, now + ATTEMPT_SECONDS
            if failures >= ATTEMPTS:
                raise Busy("Too many failed sign-ins. Try again in a minute.", int(until - now) + 1)
            user, expected = self._users.get(name.strip().casefold(), (None, bytes(32)))
            if hmac.compare_digest(_digest(password), expected):
                return user
            if self.is_key(password):
                return KEY_HOLDER
            _remember(self._failures, client, (failures + 1, until))
            return None

    def open_session(self, name: str) -> str:
        token = secrets.token_urlsafe(32)
        with self._lock:
            _remember(self._sessions, _digest(token), (name, time.time() + SESSION_SECONDS))
        return token

    def session(self, token: str) -> str | None:
        name, until = self._sessions.get(_digest(token), (None, 0))
        return name if time.time() < until else None

    def close_session(self, token: str) -> None:
        with self._lock:
            self._sessions.pop(_digest(token), None)


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="surrogatepass")).digest()


def _remember(table: dict[Key, Value], key: Key, value: Value) -> None:
    table[key] = value
    if len(table) > REMEMBERED:
        del table[next(iter(table))]
