"""The responses, as the OpenAPI description shows them. The routes write them as plain dicts."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Reason = Literal["stop", "length", "tool_calls", "function_call"]


class _Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class ModelObject(_Shape):
    id: str
    object: Literal["model"]
    created: int
    owned_by: str
    """The engine."""
    max_model_len: int | None
    """The context, once the model is loaded."""


class ModelList(_Shape):
    object: Literal["list"]
    data: list[ModelObject]


class PromptDetails(_Shape):
    cached_tokens: int


class Usage(_Shape):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: PromptDetails


class Candidate(_Shape):
    token: str
    logprob: float
    bytes: list[int]


class ChosenToken(Candidate):
    top_logprobs: list[Candidate]


class ChatLogprobs(_Shape):
    content: list[ChosenToken]


class CalledFunction(_Shape):
    name: str
    arguments: str


class Call(_Shape):
    id: str
    type: Literal["function"]
    function: CalledFunction


class Answer(_Shape):
    role: Literal["assistant"]
    content: str | None
    refusal: None
    reasoning_content: str | None = None
    tool_calls: list[Call] | None = None
    function_call: CalledFunction | None = None


class TextLogprobs(_Shape):
    tokens: list[str]
    token_logprobs: list[float | None]
    top_logprobs: list[dict[str, float] | None]
    text_offset: list[int]


class _Choice(_Shape):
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


class _Response(_Shape):
    id: str
    created: int
    model: str
    usage: Usage


class ChatCompletion(_Response):
    object: Literal["chat.completion"]
    choices: list[ChatChoice]


class Completion(_Response):
    object: Literal["text_completion"]
    choices: list[TextChoice]
