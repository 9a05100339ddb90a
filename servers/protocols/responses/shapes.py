"""The responses, as the OpenAPI description shows them. The routes write them as plain dicts."""

from typing import Any, Literal

from pydantic import ConfigDict

from tokendial.servers.protocols.common.shapes import ChosenToken, Shape, Timings


class _Output(Shape):
    id: str
    status: Literal["completed", "incomplete"]


class OutputText(Shape):
    type: Literal["output_text"]
    text: str
    annotations: list[Any]
    logprobs: list[ChosenToken]


class OutputMessage(_Output):
    type: Literal["message"]
    role: Literal["assistant"]
    content: list[OutputText]


class ReasoningText(Shape):
    type: Literal["reasoning_text"]
    text: str


class OutputReasoning(_Output):
    type: Literal["reasoning"]
    summary: list[Any]
    content: list[ReasoningText]


class OutputCall(_Output):
    type: Literal["function_call"]
    call_id: str
    name: str
    arguments: str


class ResponseUsage(Shape):
    input_tokens: int
    input_tokens_details: dict[str, int]
    output_tokens: int
    output_tokens_details: dict[str, int]
    total_tokens: int


class ResponseObject(Shape):
    """It also repeats the request's settings, and gives the seed that was used."""

    model_config = ConfigDict(extra="allow")

    id: str
    object: Literal["response"]
    created_at: int
    model: str
    status: Literal["completed", "incomplete"]
    incomplete_details: dict[str, str] | None
    output: list[OutputMessage | OutputReasoning | OutputCall]
    usage: ResponseUsage
    timings: Timings


class Deleted(Shape):
    id: str
    object: Literal["response"]
    deleted: bool
