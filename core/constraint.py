"""A form that an answer must have, other than JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import SkipValidation

from tokendial.core.errors import InvalidRequest
from tokendial.core.unicode import clean_fields

MAX_CONSTRAINT = 30_000
"""Characters in a regular expression, a grammar, or all the choices."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Constraint:
    """Set one of the three. It is enforced token by token."""

    regex: str | None = None
    """The whole answer matches this regular expression."""
    choice: SkipValidation[Sequence[str] | None] = None
    """The answer is one of these."""
    grammar: str | None = None
    """The answer fits this grammar, in GBNF or in Lark."""

    def __post_init__(self) -> None:
        if len(given := self.given()) != 1:
            raise InvalidRequest("Give one of regex, choice and grammar.", "constraint")
        [(kind, value)] = given.items()
        texts = value if kind == "choice" else [value]
        if not (
            isinstance(texts, list | tuple) and texts and all(isinstance(t, str) for t in texts)
        ):
            raise InvalidRequest(
                "A regex or a grammar is text, and a choice a list of texts.", kind
            )
        if sum(len(text) + 1 for text in texts) > MAX_CONSTRAINT + 1:
            raise InvalidRequest(
                f"A constraint may have {MAX_CONSTRAINT:,} characters at most.", kind
            )
        clean_fields(self, kind)
        if self.choice:
            object.__setattr__(self, "choice", tuple(self.choice))

    def given(self) -> Mapping[str, Any]:
        """The one that is set, by its name."""
        kinds = {"regex": self.regex, "choice": self.choice, "grammar": self.grammar}
        return {kind: value for kind, value in kinds.items() if value is not None}
