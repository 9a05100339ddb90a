"""One piece of feedback: the stored, synced and exported format.

A field may be added, with a default. Any other change takes a new `FORMAT`.
"""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, Field

from tokendial.core.constraint import Constraint
from tokendial.core.errors import TokendialError

FORMAT = 1
Rating = Literal["up", "down"]


class FeedbackError(TokendialError):
    """Feedback could not be kept, read or synced."""

    code = "feedback_error"


class Exchange(BaseModel):
    """A reply, and all that is needed to ask for it again."""

    conversation: str
    model: str
    messages: list[dict[str, str]]
    """What came before the reply, the system prompt included."""
    reply: str
    reasoning: str = ""
    finish: str | None = None
    dials: dict[str, Any]
    template_options: dict[str, Any] = {}
    thinking_budget: int | None = Field(default=None, exclude_if=lambda v: v is None)
    json_schema: dict[str, Any] | None = None
    constraint: Constraint | None = Field(default=None, exclude_if=lambda v: v is None)
    reply_start: str | list[int] = ""
    """What the visitor forced the reply to begin with, as text or token ids."""
    dropped_messages: int = 0
    tools: list[dict[str, Any]] = Field(default=[], exclude_if=lambda tools: not tools)
    tool_calls: list[dict[str, str]] = Field(default=[], exclude_if=lambda calls: not calls)


class Entry(BaseModel):
    """It names no visitor. A later entry with the same `id` takes its place."""

    version: int = FORMAT
    id: str
    time: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    rating: Rating | None = None
    """`None` says that the visitor took their feedback back."""
    comment: str = ""
    exchange: Exchange | None = None

    def line(self) -> str:
        # Some readers end a line at these too, and JSON leaves them bare.
        breaks = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
        return self.model_dump_json().translate(breaks) + "\n"


def parse(line: str, place: str) -> Entry:
    try:
        fields = json.loads(line)
        if (version := fields["version"]) > FORMAT:
            raise FeedbackError(
                f"{place} is in format {version}, and this Tokendial reads format {FORMAT}. "
                "Upgrade it."
            )
        return Entry.model_validate(fields)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise FeedbackError(f"{place} is not Tokendial feedback. Mend or remove it.") from None


def standing(entries: Iterable[Entry]) -> list[Entry]:
    """Each visitor's last word on each reply, oldest first."""
    latest = {entry.id: entry for entry in sorted(entries, key=lambda entry: entry.time)}
    return sorted((entry for entry in latest.values() if entry.rating), key=lambda e: e.time)
