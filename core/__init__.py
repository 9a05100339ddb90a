"""Requests in, events out: the words that every engine and every face share."""

from tokendial.core.constraint import Constraint
from tokendial.core.dials import Sampling
from tokendial.core.errors import (
    Busy,
    ContextOverflow,
    EngineUnavailable,
    GenerationError,
    GenerationTimeout,
    InvalidRequest,
    ModelError,
    NotEnoughMemory,
    SettingsError,
    TokendialError,
    UnknownModel,
)
from tokendial.core.events import (
    Alternative,
    Event,
    Finish,
    Notice,
    Prefill,
    Queued,
    Scores,
    Started,
    Timings,
    Token,
    ToolCallDelta,
    Usage,
)
from tokendial.core.images import Image
from tokendial.core.messages import Message, ToolCall
from tokendial.core.reply import Reply
from tokendial.core.request import Request, Scoring

__all__ = [
    "Alternative",
    "Busy",
    "Constraint",
    "ContextOverflow",
    "EngineUnavailable",
    "Event",
    "Finish",
    "GenerationError",
    "GenerationTimeout",
    "Image",
    "InvalidRequest",
    "Message",
    "ModelError",
    "NotEnoughMemory",
    "Notice",
    "Prefill",
    "Queued",
    "Reply",
    "Request",
    "Sampling",
    "Scores",
    "Scoring",
    "SettingsError",
    "Started",
    "Timings",
    "Token",
    "TokendialError",
    "ToolCall",
    "ToolCallDelta",
    "UnknownModel",
    "Usage",
]
