"""The responses, as the OpenAPI description shows them. The routes write them as plain dicts."""

from datetime import datetime
from typing import Literal

from tokendial.servers.protocols.common.shapes import ChosenToken, Shape, Timings

Reason = Literal["stop", "length", "tool_calls", "function_call"]


class ModelObject(Shape):
    id: str
    object: Literal["model"]
    created: int
    owned_by: str
    """The engine."""
    max_model_len: int | None
    """The context, once the model is loaded."""
    type: Literal["model"] = "model"
    """This and the next two are for Anthropic's clients."""
    display_name: str
    created_at: datetime


class ModelList(Shape):
    object: Literal["list"]
    data: list[ModelObject]


class PromptDetails(Shape):
    cached_tokens: int


class Usage(Shape):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: PromptDetails


class ChatLogprobs(Shape):
    content: list[ChosenToken]


class CalledFunction(Shape):
    name: str
    arguments: str


class Call(Shape):
    id: str
    type: Literal["function"]
    function: CalledFunction


class Answer(Shape):
    role: Literal["assistant"]
    content: str | None
    refusal: None
    reasoning_content: str | None = None
    tool_calls: list[Call] | None = None
    function_call: CalledFunction | None = None


class TextLogprobs(Shape):
    tokens: list[str]
    token_logprobs: list[float | None]
    top_logprobs: list[dict[str, float] | None]
    text_offset: list[int]


class _Choice(Shape):
    index: int
    finish_reason: Reason
    seed: int | None = None
    """The seed that was used, whether it was given or drawn."""


class ChatChoice(_Choice):
    message: Answer
    logprobs: ChatLogprobs | None


class TextChoice(_Choice):
    text: str
    logprobs: TextLogprobs | None


class _Response(Shape):
    id: str
    created: int
    model: str
    usage: Usage
    timings: Timings
    """Of the first choice."""


class ChatCompletion(_Response):
    object: Literal["chat.completion"]
    choices: list[ChatChoice]


class Completion(_Response):
    object: Literal["text_completion"]
    choices: list[TextChoice]
