"""What the app and a model's process say to each other. Each message is pickled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from logging import LogRecord, getLogger
from pathlib import Path

from tokendial.core.errors import TokendialError
from tokendial.core.events import Event
from tokendial.core.request import Request
from tokendial.engines.base import EngineInfo
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Progress

KEY_VARIABLE = "_TOKENDIAL_PROCESS_KEY"
"""Holds the key by which the two know each other."""


@dataclass(frozen=True, slots=True)
class Open:
    """The first call. Its answer is `Opened`, and `Progress` may come before that."""

    kind: str
    source: str
    fetched: Path
    options: EngineOptions
    log_level: int = field(default_factory=getLogger("tokendial").getEffectiveLevel)


@dataclass(frozen=True, slots=True)
class OpenEmbedder(Open):
    """Its answer is an `EmbedderInfo`. The calls that may follow are `Tokenize` and `Embed`."""


@dataclass(frozen=True, slots=True)
class Tokenize:
    texts: Sequence[str]


@dataclass(frozen=True, slots=True)
class Embed:
    batch: Sequence[Sequence[int]]


@dataclass(frozen=True, slots=True)
class Preview:
    """Its answer is that of `Engine.preview`."""

    request: Request


@dataclass(frozen=True, slots=True)
class Start:
    """Once it is accepted, the answer is `None`. Its events carry the call's number too."""

    request: Request


@dataclass(frozen=True, slots=True)
class Cancel:
    """Sent under the number of the `Start` that it cancels. It has no answer."""


@dataclass(frozen=True, slots=True)
class Encode:
    """Its answer is a list of token ids."""

    text: str
    controls: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Opened:
    """The engine's description, and the attributes of its `Tokenizer`."""

    info: EngineInfo
    pieces: Sequence[bytes]
    controls: Mapping[str, int]
    added: Mapping[str, int]
    bos: int | None
    eos: int | None
    adds_bos: bool


@dataclass(frozen=True, slots=True)
class Answer:
    """What a call returned, or the `TokendialError` that it raised."""

    value: object


Call = Open | Start | Cancel | Encode | Preview | Tokenize | Embed
"""From the app, as `(number, call)`."""
News = Answer | Event | TokendialError | Progress | LogRecord
"""From the model's process, as `(number, news)`. An error outside an `Answer` ends a stream."""
