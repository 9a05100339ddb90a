"""What an engine says while it works.

A stream is `Started`, then any of the others, then one `Finish`. A failure is raised instead.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tokendial.core.dials import Sampling

Logits = NDArray[np.float32]
FinishReason = Literal["stop", "tool_calls", "length", "context", "cancelled"]
"""`length` is the token limit; `context` means that the conversation filled the context."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Started:
    """The request was accepted. This is exactly what will run."""

    sampling: Sampling
    """With the model's defaults filled in, and the seed if the engine takes one."""
    prompt: str = ""
    """Empty where a remote server applies the chat template."""
    prompt_ids: tuple[int, ...] = ()
    """Empty where the engine's tokenizer is out of reach."""
    images: tuple[str, ...] = ()
    """The digests of the pictures whose places `prompt_ids` hold."""


@dataclass(frozen=True, slots=True)
class Queued:
    """The request waits for room in the batch. Position 1 is next."""

    position: int


@dataclass(frozen=True, slots=True)
class Prefill:
    """The model has read `done` of the input's `total` tokens."""

    done: int
    total: int


@dataclass(frozen=True, slots=True)
class Notice:
    """Something the user should know. With `dropped_messages`, `count` says how many."""

    code: str
    text: str
    count: int = 0


@dataclass(frozen=True, slots=True)
class Alternative:
    """A token that the model considered. `piece` may be part of a character."""

    id: int | None
    piece: bytes
    logprob: float


@dataclass(frozen=True, slots=True)
class ToolCallDelta:
    """More of tool call number `index`. Only its first delta has `id` and `name`."""

    index: int
    arguments: str = ""
    id: str | None = None
    name: str | None = None


@dataclass(frozen=True, slots=True)
class Token:
    """One step of the reply.

    `text`, `reasoning` and `calls` are what became safe to show with this step. They lag behind
    `piece` while a character is incomplete or a stop string may be starting. An event with no
    `piece` only releases such held text.
    """

    text: str = ""
    _: KW_ONLY
    reasoning: str = ""
    calls: tuple[ToolCallDelta, ...] = ()
    id: int | None = None
    piece: bytes = b""
    logprob: float | None = None
    alternatives: tuple[Alternative, ...] = ()
    """The likeliest tokens at this step, best first."""
    forced: bool = False
    """Part of the request's `reply_start`, not generated."""


@dataclass(frozen=True, slots=True)
class Scores:
    """The answer to `Request.score`. The first token of an input has no log-probability."""

    tokens: tuple[Token, ...]
    logits: Logits | None = None
    """One row for each token that has a log-probability: what the model said just before it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """Token counts. A forced start counts as prompt, and the end token as completion."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Timings:
    """Seconds since the request was submitted, and the speed after the first token."""

    first_token: float | None = None
    total: float = 0.0
    tokens_per_second: float | None = None


@dataclass(frozen=True, slots=True)
class Finish:
    """The reply is over."""

    reason: FinishReason
    _: KW_ONLY
    usage: Usage = Usage()
    timings: Timings = Timings()
    stop: str | None = None
    """The stop string that ended it, if one did."""
    end_token: Token | None = None
    """The end token that ended it, if one did and the engine tells."""


Event = Started | Queued | Prefill | Notice | Token | Scores | Finish
