"""The documents that OpenAI-compatible servers send, and the tokens in them."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field, model_validator

from tokendial.core.events import Alternative, Token, ToolCallDelta
from tokendial.engines.models.folder import BYTE_ALPHABET

IMPOSSIBLE = -9999.0
"""OpenAI's log-probability for a token with no chance: JSON has no minus infinity."""


def _at(*paths: tuple[str, ...], default: Any) -> Any:
    return Field(default, validation_alias=AliasChoices(*(AliasPath(*path) for path in paths)))


class Document(BaseModel):
    """Servers differ on whether an absent field is left out or null."""

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


class Served(Document):
    id: str
    owned_by: str = ""
    context: int | None = _at(
        ("max_model_len",), ("meta", "n_ctx"), ("context_length",), default=None
    )
    inputs: list[str] | None = _at(("architecture", "input_modalities"), default=None)


class Models(Document):
    data: list[Served] = []


class Candidate(Document):
    token: str = ""
    raw: list[int] | None = Field(default=None, validation_alias="bytes")
    logprob: float = IMPOSSIBLE
    top_logprobs: list["Candidate"] = []

    @property
    def piece(self) -> bytes:
        if self.raw is None:
            return self.token.encode()
        return bytes(byte & 0xFF for byte in self.raw)

    @property
    def finite_logprob(self) -> float:
        return self.logprob if math.isfinite(self.logprob) else IMPOSSIBLE


class Logprobs(Document):
    content: list[Candidate] = []
    tokens: list[str] = []
    token_logprobs: list[float | None] = []
    top_logprobs: list[dict[str, float] | None] = []

    def chosen(self) -> list[Candidate]:
        """From the chat form, or from the three columns that /completions has."""
        tops = self.top_logprobs or [None] * len(self.tokens)
        return self.content or [
            Candidate(
                token=token,
                logprob=IMPOSSIBLE if logprob is None else logprob,
                top_logprobs=[Candidate(token=t, logprob=p) for t, p in (top or {}).items()],
            )
            for token, logprob, top in zip(self.tokens, self.token_logprobs, tops, strict=False)
        ]


class Call(Document):
    index: int = 0
    id: str | None = None
    name: str | None = _at(("function", "name"), default=None)
    arguments: str | None = _at(("function", "arguments"), default=None)


class Choice(Document):
    text: str | None = _at(("text",), ("delta", "content"), default=None)
    reasoning_content: str | None = _at(("delta", "reasoning_content"), default=None)
    reasoning: str | None = _at(("delta", "reasoning"), default=None)
    calls: list[Call] | None = _at(("delta", "tool_calls"), default=None)
    logprobs: Logprobs = Logprobs()
    finish_reason: str = ""
    output_ids: list[int] = []


class Counts(Document):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int | None = _at(("prompt_tokens_details", "cached_tokens"), default=None)


class Timings(Document):
    """llama-server's running counts."""

    cache_n: int = 0
    prompt_n: int = 0
    predicted_n: int = 0


class Chunk(Document):
    choices: list[Choice] = []
    usage: Counts | None = None
    timings: Timings | None = None


Spelling = Callable[[Candidate], bytes]


def as_sent(candidate: Candidate) -> bytes:
    return candidate.piece


def from_vocabulary(candidate: Candidate) -> bytes:
    """LMDeploy sends a token as its vocabulary file spells it, such as `Ġthe` or `▁the`."""
    name = candidate.token
    if byte := re.fullmatch(r"<0x([0-9A-F]{2})>", name):
        return bytes.fromhex(byte[1])
    try:
        piece = name.translate(BYTE_ALPHABET).encode("latin-1")
    except UnicodeEncodeError:
        return name.replace("▁", " ").encode()
    looks_byte_level = max(name, default="") > "\xff" or "\ufffd" not in piece.decode(
        errors="replace"
    )
    return piece if looks_byte_level else name.encode()


def ranked(chosen: Candidate, count: int, spell: Spelling) -> tuple[Alternative, ...]:
    """The likeliest tokens, best first. LMDeploy leaves the chosen one out of its list."""
    top = list(chosen.top_logprobs)
    if not any(other.logprob == chosen.logprob for other in top):
        top.append(chosen)
    top.sort(key=lambda candidate: -candidate.finite_logprob)
    return tuple(Alternative(None, spell(other), other.finite_logprob) for other in top[:count])


def tokens_of(choice: Choice, alternatives: int | None, spell: Spelling) -> Iterator[Token]:
    """One token for each log-probability, the last of them with the text; or one for the chunk."""
    text, reasoning = choice.text or "", choice.reasoning_content or choice.reasoning or ""
    calls = tuple(
        ToolCallDelta(call.index, call.arguments or "", call.id or None, call.name or None)
        for call in choice.calls or ()
    )
    chosen = [] if alternatives is None else choice.logprobs.chosen()
    for place, candidate in enumerate(chosen, 1):
        last = place == len(chosen)
        yield Token(
            text if last else "",
            reasoning=reasoning if last else "",
            calls=calls if last else (),
            piece=spell(candidate),
            logprob=candidate.finite_logprob,
            alternatives=ranked(candidate, alternatives or 0, spell),
        )
    if not chosen and (text or reasoning or calls):
        said = reasoning + text + "".join((call.name or "") + call.arguments for call in calls)
        yield Token(text, reasoning=reasoning, calls=calls, piece=said.encode())
