"""A whole reply, gathered from its events."""

from dataclasses import dataclass, field

from tokendial.core.events import Event, Finish, Notice, Scores, Started, Token
from tokendial.core.messages import Message, ToolCall
from tokendial.core.reply_html import tokens_html


@dataclass(slots=True)
class Reply:
    """What a stream has said so far. It includes the forced start, if there was one."""

    started: Started | None = None
    tokens: list[Token] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    scores: Scores | None = None
    finish: Finish | None = None
    tool_turns: list[Message] = field(default_factory=list)
    """The calls that `chat` ran on the way to this reply, and their results."""

    def add(self, event: Event) -> None:
        match event:
            case Token():
                self.tokens.append(event)
            case Started():
                self.started = event
            case Notice():
                self.notices.append(event)
            case Scores():
                self.scores = event
            case Finish():
                self.finish = event

    @property
    def text(self) -> str:
        return "".join(token.text for token in self.tokens)

    @property
    def reasoning(self) -> str:
        return "".join(token.reasoning for token in self.tokens)

    @property
    def ids(self) -> list[int]:
        return [token.id for token in self.tokens if token.id is not None]

    @property
    def seed(self) -> int | None:
        return self.started.sampling.seed if self.started else None

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        deltas = [delta for token in self.tokens for delta in token.calls]
        return tuple(
            ToolCall(
                id=head.id or "",
                name=head.name,
                arguments="".join(d.arguments for d in deltas if d.index == head.index),
            )
            for head in deltas
            if head.name is not None
        )

    @property
    def message(self) -> Message:
        """The reply as a turn to append to the conversation."""
        return Message("assistant", self.text, reasoning=self.reasoning, tool_calls=self.tool_calls)

    def _repr_html_(self) -> str:
        """How a notebook shows it."""
        return tokens_html(self.tokens)
