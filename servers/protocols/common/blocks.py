"""From a reply's events to content blocks: thoughts, text and calls, one after another."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from tokendial.core.events import Event, Finish, Started, Token, ToolCallDelta
from tokendial.core.tools.calls import new_call_id
from tokendial.servers.protocols.common.prefill import Prefill

Kind = Literal["reasoning", "text", "call"]


@dataclass(eq=False, slots=True)
class Block:
    kind: Kind
    index: int
    call_id: str = ""
    name: str = ""
    parts: list[str] = field(default_factory=list)
    scored: list[Token] = field(default_factory=list)
    """A text's tokens, if they have log-probabilities."""
    cut_off: bool = False

    @property
    def text(self) -> str:
        """A call's text is its arguments."""
        return "".join(self.parts)


@dataclass(frozen=True, slots=True)
class Opened:
    block: Block


@dataclass(slots=True)
class Grew:
    block: Block
    text: str
    scored: list[Token]


@dataclass(frozen=True, slots=True)
class Closed:
    block: Block


Change = Opened | Grew | Closed


class Blocks:
    """Is given a reply's events in order: all at once, or a batch at a time."""

    def __init__(self, prefill: str = "") -> None:
        self.all: list[Block] = []
        self.started: Started | None = None
        self.finish: Finish | None = None
        self.begun = False
        """Whether the model has written anything, or has finished."""
        self.reasoning_tokens = 0
        self._prefill = Prefill(prefill)
        self._calls: dict[int, Block] = {}
        self._unshown: list[Token] = []
        self._changes: list[Change] = []

    def read(self, events: Iterable[Event]) -> None:
        for event in events:
            match event:
                case Token():
                    self.begun |= not event.forced
                    self._sort(self._prefill.strip(event))
                case Started():
                    self.started = event
                case Finish():
                    self.finish, self.begun = event, True
                    self._close(cut_off=event.reason not in ("stop", "tool_calls"))

    def changes(self) -> list[Change]:
        """Since the last call."""
        changes, self._changes = self._changes, []
        return changes

    def _sort(self, token: Token) -> None:
        if token.logprob is not None:
            self._unshown.append(token)
        if token.reasoning:
            self.reasoning_tokens += not token.forced
            self._grow(self._last("reasoning"), token.reasoning)
        between_calls = token.text.isspace() and self.all and self.all[-1].kind == "call"
        if token.text and not between_calls:
            self._grow(self._last("text"), token.text, self._unshown)
        for delta in token.calls:
            self._grow(self._call(delta), delta.arguments)
        if token.reasoning or token.text or token.calls:
            self._unshown = []

    def _last(self, kind: Kind) -> Block:
        return self.all[-1] if self.all and self.all[-1].kind == kind else self._open(kind)

    def _call(self, delta: ToolCallDelta) -> Block:
        if delta.index not in self._calls:
            self._calls[delta.index] = self._open(
                "call", delta.id or new_call_id(), delta.name or ""
            )
        return self._calls[delta.index]

    def _open(self, kind: Kind, call_id: str = "", name: str = "") -> Block:
        self._close(cut_off=False)
        self.all.append(block := Block(kind, len(self.all), call_id, name))
        self._changes.append(Opened(block))
        return block

    def _grow(self, block: Block, text: str, scored: Iterable[Token] = ()) -> None:
        if not text:
            return
        block.parts.append(text)
        block.scored += scored
        match self._changes[-1:]:
            case [Grew() as last] if last.block is block:
                last.text += text
                last.scored += scored
            case _:
                self._changes.append(Grew(block, text, list(scored)))

    def _close(self, *, cut_off: bool) -> None:
        for block in self.all[-1:]:
            block.cut_off = cut_off
            self._changes.append(Closed(block))
