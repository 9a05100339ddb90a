"""Refusing JSON that holds too much, before it is parsed.

A parser holds the GIL until it is done, and makes some 70 bytes of every `{}`. So a limit on a
document's bytes is not enough to keep the app answering.
"""

from tokendial.core.errors import InvalidRequest

MAX_VALUES = 1_000_000
MAX_KEYS = 250_000
VALUES_A_CONTAINER = 5


def require_modest(text: str, values: int = MAX_VALUES, *, keys: int = MAX_KEYS) -> None:
    """Raises `InvalidRequest`. Text that is not JSON may pass, and is the parser's to refuse."""
    if not _excess(text, values, keys):  # most pass even with their strings' commas counted
        return
    bare = text.replace("\\\\", "").replace('\\"', "")
    if bare.count('"') > 4 * values:  # a value and its key have four quotes at most
        raise _too_many(values)
    if excess := _excess("".join(bare.split('"')[::2]), values, keys):
        raise excess


def _excess(text: str, values: int, keys: int) -> InvalidRequest | None:
    containers = text.count("[") + text.count("{")
    if text.count(",") >= values or containers > values // VALUES_A_CONTAINER:
        return _too_many(values)
    if text.count(":") > keys:
        return InvalidRequest(f"JSON may hold {keys:,} keys. This holds more.")
    return None


def _too_many(values: int) -> InvalidRequest:
    return InvalidRequest(
        f"JSON may hold {values:,} values, and {values // VALUES_A_CONTAINER:,} lists and "
        "objects. This holds more."
    )
