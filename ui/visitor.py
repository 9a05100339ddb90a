"""Who is behind a request from the page."""

import hashlib
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from tokendial.core.errors import InvalidRequest


class AccountChanged(InvalidRequest):
    """The tab was opened by one user, and its browser is now signed in as another."""


@dataclass(frozen=True, slots=True)
class Visitor:
    owner: str
    """Whose conversations these are: a signed-in user's, or else one browser's."""
    client: str
    """A request's `owner`, which limits count by. A browser could make up any number of ids."""
    local: bool
    """Whether this is the person at the app's own machine, who may do what visitors may not."""


class Sender(BaseModel):
    """What `static/connection.js` adds to every message."""

    visitor: str = Field(pattern=r"^[0-9a-f]{32}$")
    """The browser's secret."""
    user: str | None = None
    """Who the tab was opened by."""


def identify(sender: Sender, request: Any) -> Visitor:
    name = request.scope.get("tokendial.user", "").casefold()  # letter case does not matter
    if sender.user is not None and sender.user.casefold() != name:
        raise AccountChanged("Someone else has signed in to this browser.")
    # Only a digest is stored, so a copy of the database lets nobody act as a visitor.
    browser = hashlib.sha256(sender.visitor.encode()).hexdigest()[:32]
    owner = f"user:{name}" if name else f"browser:{browser}"
    return Visitor(owner, client_of(request), bool(request.scope.get("tokendial.local")))


def client_of(request: Any) -> str:
    """The user or the address behind a FastAPI request, as the app's other routes count it."""
    return str(request.scope.get("tokendial.owner") or request.client.host)
