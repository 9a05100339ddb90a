"""What clients send to `/v1/responses`, and the engine request that it stands for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from tokendial.core.dials import MANY
from tokendial.core.errors import InvalidRequest
from tokendial.core.messages import MAX_MESSAGES, Message
from tokendial.core.request import MAX_ALTERNATIVES, Request
from tokendial.core.tools.offer import MAX_TOOLS
from tokendial.core.validation import Items, at_most
from tokendial.servers.protocols.common.bodies import ANY_OBJECT, ConversationBody, Schema
from tokendial.servers.protocols.common.objects import FreeForm, Json, Object, one_of
from tokendial.servers.protocols.common.tools import Function, not_built_in, tool_fields
from tokendial.servers.protocols.responses.items import Item

LOGPROBS = "message.output_text.logprobs"
_UNSUPPORTED = {
    "background": "Use stream, or wait for the response.",
    "conversation": "Use previous_response_id, or send the earlier items.",
    "prompt": "Send the prompt's text as instructions.",
}


class FunctionTool(Function):
    type: Literal["function"] = "function"

    @classmethod
    def respelt(cls, values: Json) -> Json:
        if (kind := values.get("type", "function")) != "function":
            raise not_built_in(kind, "tools")
        return values


class ChosenFunction(Object):
    within = "tool_choice"

    type: Literal["function"] = "function"
    name: str


class ChosenTools(Object):
    within = "tool_choice"

    type: Literal["allowed_tools"]
    mode: Literal["auto", "required"] = "auto"
    tools: Items[ChosenFunction] = Field(max_length=MAX_TOOLS)


class TextFormat(Object):
    within = "text"
    labels = ("strict",)

    type: Literal["text", "json_object", "json_schema"] = "text"
    name: str = "answer"
    definition: FreeForm[dict[str, Any]] | None = Field(default=None, alias="schema")

    def required_schema(self) -> Schema | None:
        if self.type == "json_schema" and self.definition is None:
            raise InvalidRequest("text.format needs a schema.", "text.format.schema")
        return {"text": None, "json_object": ANY_OBJECT}.get(self.type, self.definition)

    def shown(self) -> Json:
        named = {"name": self.name, "schema": self.definition} if self.type == "json_schema" else {}
        return {"type": self.type, **named}


class TextOptions(Object):
    within = "text"

    format: TextFormat = TextFormat()
    """Hold the answer to JSON, token by token."""


class ReasoningOptions(Object):
    within = "reasoning"

    effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    """Passed to the chat template. `none` also turns `enable_thinking` off."""


def _as_items(given: object) -> object:
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


class ResponseBody(ConversationBody):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"input": "Hello", "max_output_tokens": 32}]}
    )

    input: Annotated[
        Items[Item],
        Field(max_length=MAX_MESSAGES),
        BeforeValidator(_as_items, json_schema_input_type=str | Items[Item]),
    ] = []
    instructions: str | None = None
    """The system prompt. It is not carried over from a previous response."""
    previous_response_id: str | None = Field(default=None, max_length=256)
    store: bool = True
    """Keep the response in memory for a while, so that the next can name it."""
    max_output_tokens: int | None = Field(default=None, ge=1, le=MANY)
    tools: FreeForm[Items[FunctionTool]] = Field(default=[], max_length=MAX_TOOLS)
    tool_choice: Annotated[
        Literal["auto", "none", "required"]
        | Annotated[ChosenFunction | ChosenTools, Field(discriminator="type")],
        one_of('auto, none, required, allowed_tools or {"type": "function", "name": ...}'),
    ] = "auto"
    parallel_tool_calls: bool = True
    text: TextOptions = TextOptions()
    reasoning: ReasoningOptions = ReasoningOptions()
    include: Items[str] = []
    """`message.output_text.logprobs` adds the model's own log-probabilities."""
    top_logprobs: int = Field(default=0, ge=0, le=MAX_ALTERNATIVES)
    truncation: Literal["disabled", "auto"] = "disabled"
    """`auto` leaves out old turns that do not fit the context."""
    metadata: Annotated[dict[str, Annotated[str, Field(max_length=512)]], at_most(16)] = {}

    @classmethod
    def respelt(cls, values: Json) -> Json:
        for name, instead in _UNSUPPORTED.items():
            if values.pop(name, None):
                raise InvalidRequest(f"{name} is not supported. {instead}", name)
        match values.get("tool_choice"):
            case {"type": kind} if kind not in ("function", "allowed_tools"):
                raise not_built_in(kind, "tool_choice")
        return super().respelt(values)

    def request(self, conversation: Sequence[Message], owner: str) -> Request:
        if not conversation:
            raise InvalidRequest("input is empty: send some text.", "input")
        return self._chat_request(
            self._instructed(conversation),
            self.max_output_tokens or self.max_tokens,
            self.text.format.required_schema(),
            self.reasoning.effort,
            overflow="drop_oldest" if self.truncation == "auto" else self.overflow,
            logprobs=self.top_logprobs if self.top_logprobs or LOGPROBS in self.include else None,
            owner=owner,
            **self._tool_fields(),
        )

    def settings(self) -> Json:
        """What a response repeats of its request."""
        same = {"instructions", "previous_response_id", "store", "max_output_tokens", "tools"}
        same |= {"tool_choice", "parallel_tool_calls", "reasoning", "top_logprobs", "truncation"}
        text = {"format": self.text.format.shown()}
        return self.model_dump(include={*same, "metadata"}) | {"text": text}

    def _instructed(self, conversation: Sequence[Message]) -> Sequence[Message]:
        if not self.instructions:
            return conversation
        first, *rest = conversation
        if first.role != "system":
            return [Message("system", self.instructions), *conversation]
        return [replace(first, content=f"{self.instructions}\n{first.content}"), *rest]

    def _tool_fields(self) -> Json:
        parallel = self.parallel_tool_calls
        match choice := self.tool_choice:
            case ChosenFunction():
                return tool_fields(self.tools, "required", [choice.name], parallel=False)
            case ChosenTools():
                names = [tool.name for tool in choice.tools]
                return tool_fields(self.tools, choice.mode, names, parallel=parallel)
        return tool_fields(self.tools, choice, parallel=parallel)
