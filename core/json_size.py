"""Refusing JSON that holds too much, before it is parsed.

A parser holds the GIL until it is done, and makes some 70 bytes of every `{}`. So a limit on a
document's bytes is not enough to keep the app answering.
"""

from tokendial.core.errors import InvalidRequest

MAX_VALUES = 1_000_000
VALUES_A_CONTAINER = 5


def require_modest(text: str, values: int = MAX_VALUES) -> None:
    """Raises `InvalidRequest`. Text that is not JSON may pass, and is the parser's to refuse."""
    if _fits(text, values):  # most documents pass even with their strings' commas counted
        return
    bare = text.replace("\\\\", "").replace('\\"', "")
    # A value and its key have four quotes at most.
    if bare.count('"') > 4 * values or not _fits("".join(bare.split('"')[::2]), values):
        raise InvalidRequest(
            f"JSON may hold {values:,} values, and {values // VALUES_A_CONTAINER:,} lists and "
            "objects. This holds more."
        )


def _fits(text: str, values: int) -> bool:
    containers = text.count("[") + text.count("{")
    return text.count(",") < values and containers <= values // VALUES_A_CONTAINER
