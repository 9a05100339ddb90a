"""What clients send, and the engine requests that it stands for."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from tokendial.core.dials import MANY
from tokendial.core.errors import InvalidRequest
from tokendial.core.images import images_from_client
from tokendial.core.messages import MAX_MESSAGES, Message
from tokendial.core.request import MAX_ALTERNATIVES, Request, Scoring
from tokendial.core.tools.offer import MAX_TOOLS
from tokendial.core.validation import Items
from tokendial.servers.protocols.common.bodies import ANY_OBJECT, Body, ConversationBody, Schema
from tokendial.servers.protocols.common.objects import FreeForm, Json, Object, TokenIds, one_of
from tokendial.servers.protocols.common.spellings import rename
from tokendial.servers.protocols.common.tools import Function, tool_fields
from tokendial.servers.protocols.openai.messages import Turn

COMPLETION_TOKENS = 16
"""OpenAI's default for `/v1/completions`."""
# Ignoring these would mislead, even with a header that says so.
_UNSUPPORTED: Mapping[str, str] = {
    "audio": "Replies are text.",
    "suffix": "Write the model's own fill-in-the-middle tokens into the prompt.",
    "web_search_options": "Offer a search function in tools.",
}


class Named(Object):
    within = "tool_choice"

    name: str


class Tool(Object):
    within = "tools"

    type: Literal["function"] = "function"
    function: Function


class NamedTool(Object):
    within = "tool_choice"

    type: Literal["function"] = "function"
    function: Named


class Allowed(Object):
    within = "tool_choice"

    mode: Literal["auto", "required"] = "auto"
    tools: Items[NamedTool] = Field(max_length=MAX_TOOLS)


class AllowedTools(Object):
    within = "tool_choice"

    type: Literal["allowed_tools"]
    allowed_tools: Allowed


def _typed(choice: object) -> object:
    return {"type": "function", **choice} if isinstance(choice, dict) else choice


class JsonSchema(Object):
    within = "response_format"
    labels = ("name", "strict")

    definition: FreeForm[dict[str, Any]] = Field(alias="schema")


class ResponseFormat(Object):
    within = "response_format"

    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None
    definition: FreeForm[dict[str, Any]] | None = Field(default=None, alias="schema")
    """llama-server's place for the schema."""

    def required_schema(self) -> Schema | None:
        if self.type != "json_schema":
            return self.definition or ANY_OBJECT if self.type == "json_object" else None
        schema = self.json_schema.definition if self.json_schema else self.definition
        if schema is None:
            raise InvalidRequest("response_format needs json_schema.schema.", "response_format")
        return schema


class StreamOptions(Object):
    within = "stream_options"

    include_usage: bool = False
    """End with a chunk that has the token counts and no choices."""


class ChoicesBody(Body):
    """What both routes take."""

    n: int = Field(default=1, ge=1, le=MANY)
    """Replies to each prompt."""
    stream_options: StreamOptions = StreamOptions()
    response_format: ResponseFormat = ResponseFormat(type="text")
    """Hold the reply to JSON, token by token."""

    @classmethod
    def respelt(cls, values: Json) -> Json:
        for name, instead in _UNSUPPORTED.items():
            if values.get(name):
                raise InvalidRequest(f"{name} is not supported. {instead}", name)
        rename(values, {"n_cmpl": "n"})
        return super().respelt(values)

    @property
    def replies(self) -> int:
        return self.n


class ChatBody(ChoicesBody, ConversationBody):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 32}]
        }
    )

    messages: Items[Turn] = Field(min_length=1, max_length=MAX_MESSAGES)
    max_completion_tokens: int | None = Field(default=None, ge=1, le=MANY)
    """Takes the place of `max_tokens`."""
    logprobs: bool = False
    """Report each token's log-probability: the model's own, before any dial."""
    top_logprobs: int = Field(default=0, ge=0, le=MAX_ALTERNATIVES)
    tools: FreeForm[Items[Tool]] = Field(default=[], max_length=MAX_TOOLS)
    tool_choice: Annotated[
        Literal["auto", "none", "required"]
        | Annotated[NamedTool | AllowedTools, Field(discriminator="type"), BeforeValidator(_typed)],
        one_of('auto, none, required or {"type": "function", "function": {"name": ...}}'),
    ] = "auto"
    parallel_tool_calls: bool = True
    functions: FreeForm[Items[Function]] = Field(default=[], max_length=MAX_TOOLS)
    """The legacy form of `tools`."""
    function_call: Annotated[
        Literal["auto", "none"] | Named, one_of('auto, none or {"name": ...}')
    ] = "auto"
    """The legacy form of `tool_choice`."""
    reasoning_effort: str | None = None
    """Passed to the chat template. `none` also turns `enable_thinking` off."""
    continue_final_message: bool = False
    """Go on from the last message, which is the assistant's. Only the new text comes back."""

    @classmethod
    def respelt(cls, values: Json) -> Json:
        if values.get("max_completion_tokens") == -1:
            del values["max_completion_tokens"]
        if values.get("add_generation_prompt") is (not values.get("continue_final_message")):
            del values["add_generation_prompt"]  # which is what happens anyway
        if (
            "n_probs" in values
            and "top_logprobs" not in values
            and (count := values.pop("n_probs"))
        ):
            values |= {"logprobs": True, "top_logprobs": count}
        match values.get("reasoning"):
            case {"effort": str(effort), **rest} if "reasoning_effort" not in values:
                del values["reasoning"]
                values |= {"reasoning_effort": effort} | {f"reasoning.{key}": True for key in rest}
        return super().respelt(values)

    def requests(self, owner: str) -> list[Request]:
        if self.top_logprobs and not self.logprobs:
            raise InvalidRequest("top_logprobs needs logprobs: true.", "top_logprobs")
        images = images_from_client([turn.image_urls for turn in self.messages])
        messages: Sequence[Message] = [
            turn.message(place, images[place]) for place, turn in enumerate(self.messages)
        ]
        start = self.reply_start
        if self.continue_final_message:
            messages, start = self._continued(messages)
        request = self._chat_request(
            messages,
            self.max_completion_tokens or self.max_tokens,
            self.response_format.required_schema(),
            self.reasoning_effort,
            reply_start=start,
            logprobs=self.top_logprobs if self.logprobs else None,
            owner=owner,
            **self._tool_fields(),
        )
        return [request]

    def _tool_fields(self) -> Json:
        if self.tools and self.functions:
            raise InvalidRequest("Send tools or the legacy functions, not both.", "functions")
        functions = self.functions or [tool.function for tool in self.tools]
        parallel = self.parallel_tool_calls and not self.functions
        match choice := self.function_call if self.functions else self.tool_choice:
            case Named(name=name) | NamedTool(function=Named(name=name)):
                return tool_fields(functions, "required", [name], parallel=False)
            case AllowedTools(allowed_tools=allowed):
                names = [tool.function.name for tool in allowed.tools]
                return tool_fields(functions, allowed.mode, names, parallel=parallel)
        return tool_fields(functions, choice, parallel=parallel)


class CompletionBody(ChoicesBody):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"prompt": "The capital of France is", "max_tokens": 8}]}
    )

    prompt: Annotated[
        str | TokenIds | Annotated[Items[str | TokenIds], Field(min_length=1, max_length=4096)],
        one_of("text, token ids, or a list of those"),
    ]
    """Used as it is, with no chat template."""
    max_tokens: int | None = Field(default=COMPLETION_TOKENS, ge=0, le=MANY)
    """The longest reply, or -1 for no limit. 0, with `echo` and `logprobs`, only scores."""
    echo: bool = False
    """Begin the text, and the log-probabilities, with the prompt's."""
    logprobs: int | None = Field(default=None, ge=0, le=MAX_ALTERNATIVES)
    """Report the model's own log-probabilities, with this many alternatives."""
    best_of: int | None = None
    """Only its neutral values, 1 and `n`, are supported."""

    @classmethod
    def respelt(cls, values: Json) -> Json:
        if values.get("n_probs") == 0:
            del values["n_probs"]
        rename(values, {"max_completion_tokens": "max_tokens", "n_probs": "logprobs"})
        return super().respelt(values)

    @property
    def prompts(self) -> Sequence[object]:
        if isinstance(self.prompt, list) and not isinstance(self.prompt[0], int):
            return self.prompt
        return [self.prompt]

    @property
    def replies(self) -> int:
        return len(self.prompts) * self.n

    def requests(self, owner: str) -> list[Request]:
        if self.best_of not in (None, 1, self.n):
            raise InvalidRequest("best_of is not supported. Use n with logprobs.", "best_of")
        return [
            self._request(
                prompt,
                self.max_tokens or None,
                self.response_format.required_schema(),
                owner=owner,
                logprobs=self.logprobs,
                score=Scoring() if self.echo and self.logprobs is not None else None,
                prefill_only=self.max_tokens == 0,
            )
            for prompt in self.prompts
        ]
