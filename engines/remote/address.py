"""The source of a remote model: `http://host:port/path#model`."""

from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from tokendial.core.errors import ModelError


class Address(NamedTuple):
    url: str
    """With no slash at its end."""
    model: str
    """Empty if the source names none."""

    @classmethod
    def parse(cls, source: str, example: str) -> "Address":
        mistake = ModelError(f"That is no server address. Write it like {example}.")
        try:
            parts = urlsplit(source.strip())
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            raise mistake from None
        if not valid:
            raise mistake
        if "@" in parts.netloc or parts.query:
            raise ModelError(
                "A server's address is shown to visitors, so it may hold no password or query. "
                "Give the key with --remote-key."
            )
        url = f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}"
        return cls(url, unquote(parts.fragment))
