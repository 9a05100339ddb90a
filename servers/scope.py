"""What the middleware has learnt about a request, kept in its ASGI scope."""

from starlette.requests import HTTPConnection
from starlette.types import Scope

OWNER, USER = "tokendial.owner", "tokendial.user"
"""The caller's identity, and their name if they have signed in."""
LOCAL = "tokendial.local"
"""Whether the caller is the person at the app's own machine."""


def owner_of(connection: HTTPConnection) -> str:
    """For `Request.owner`: the signed-in user, or else the client's address."""
    return str(connection.scope[OWNER])


def route_of(scope: Scope) -> str:
    """The request's path, without the prefix that the app is mounted under."""
    return str(scope["path"].removeprefix(scope.get("root_path", "")))
