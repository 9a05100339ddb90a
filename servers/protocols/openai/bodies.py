"""What clients send, and the engine requests that it stands for."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    StrictInt,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic_core import PydanticCustomError, to_json

from tokendial.core.dials import MANY, Sampling
from tokendial.core.errors import InvalidRequest
from tokendial.core.images import Image, images_from_client
from tokendial.core.json_size import require_modest
from tokendial.core.messages import MAX_MESSAGES, Message, ToolCall
from tokendial.core.request import MAX_ALTERNATIVES, Request, Scoring
from tokendial.core.tools.offer import MAX_TOOLS
from tokendial.core.validation import Items

FREE_FORM_VALUES = 100_000
COMPLETION_TOKENS = 16
"""OpenAI's default for `/v1/completions`."""
TokenId = Annotated[StrictInt, Field(ge=0, le=MANY)]
TokenIds = Annotated[Items[TokenId], Field(min_length=1)]

# Clients send many fields that are meant for other servers, and most do no harm. These would
# change the reply, so ignoring them would mislead.
_UNSUPPORTED: Mapping[str, str] = {
    "audio": "Replies are text.",
    "suffix": "Write the model's own fill-in-the-middle tokens into the prompt.",
    "web_search_options": "Offer a search function in tools.",
    "continue_final_message": "Send the reply's first words as reply_start.",
    "min_tokens": "Use ignore_eos with max_tokens.",
    "stop_token_ids": "Put the tokens' names in stop.",
    **dict.fromkeys(
        ("grammar", "guided_json", "guided_regex", "guided_choice", "structured_outputs"),
        "Use response_format.",
    ),
}


def _one_of(expected: str) -> WrapValidator:
    """For a union, where pydantic would report only why its first member did not fit."""

    def check(value: object, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise PydanticCustomError("union", "expected {it}", {"it": expected}) from None

    return WrapValidator(check)


def _modest(value: object) -> object:
    """For a field of any shape. Each of a request's replies gets a copy of it."""
    require_modest(to_json(value).decode(), FREE_FORM_VALUES)
    return value


Value = TypeVar("Value")
FreeForm = Annotated[Value, BeforeValidator(_modest)]


class _Object(BaseModel):
    model_config = ConfigDict(
        extra="ignore", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _null_is_unset(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {name: value for name, value in values.items() if value is not None}


class TextPart(_Object):
    type: Literal["text"]
    text: str


class RefusalPart(_Object):
    type: Literal["refusal"]
    text: str = Field(alias="refusal")


class ImageUrl(_Object):
    url: str
    """A data URL. No address is fetched."""


class ImagePart(_Object):
    type: Literal["image_url"]
    image_url: ImageUrl | str

    @property
    def text(self) -> "DataUrl":
        return DataUrl(self.image_url if isinstance(self.image_url, str) else self.image_url.url)


class DataUrl(str):
    __slots__ = ()


PartText = Annotated[
    str,
    GetPydanticSchema(lambda _, schema_of: schema_of(TextPart | RefusalPart | ImagePart)),
    AfterValidator(lambda part: part.text),
]
"""Only a part's text is kept: as a model, it takes twenty times the bytes that it came in."""


class FunctionCall(_Object):
    name: str
    arguments: str = ""
    """JSON text."""


class PastCall(_Object):
    id: str = ""
    type: Literal["function"] = "function"
    function: FunctionCall


class Turn(_Object):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Annotated[
        str | Items[PartText],
        _one_of("text, or a list of text and image_url parts. Audio and files are not supported"),
    ] = ""
    name: str | None = None
    reasoning_content: str = ""
    tool_calls: Items[PastCall] = Field(default=[], max_length=MAX_TOOLS)
    tool_call_id: str | None = None
    function_call: FunctionCall | None = None
    """The legacy form of `tool_calls`."""

    @property
    def image_urls(self) -> list[str]:
        parts = () if isinstance(self.content, str) else self.content
        return [part for part in parts if isinstance(part, DataUrl)]

    def message(self, place: int, images: tuple[Image, ...] = ()) -> Message:
        """`place` makes up the ids that the legacy form lacks: a result follows its call."""
        calls = [ToolCall(c.id, c.function.name, c.function.arguments) for c in self.tool_calls]
        if legacy := self.function_call:
            calls.append(ToolCall(f"call_{place}", legacy.name, legacy.arguments))
        if "content" not in self.model_fields_set and self.role not in ("assistant", "function"):
            raise InvalidRequest(f"messages.{place} has no content.", f"messages.{place}.content")
        if images and self.role != "user":
            raise InvalidRequest("Only a user's message can have pictures.", f"messages.{place}")
        parts = [self.content] if isinstance(self.content, str) else self.content
        text = "\n".join(part for part in parts if not isinstance(part, DataUrl))
        match self.role:
            case "assistant":
                thought = self.reasoning_content
                return Message("assistant", text, reasoning=thought, tool_calls=tuple(calls))
            case "tool" | "function":
                call = self.tool_call_id or f"call_{place - 1}"
                return Message("tool", text, name=self.name, tool_call_id=call)
            case "user":
                return Message("user", text, name=self.name, images=images)
        return Message("system", text, name=self.name)


class Named(_Object):
    name: str


class Function(Named):
    description: str | None = None
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    """A JSON schema. The arguments are held to it token by token."""
    strict: bool | None = None
    """Refuse the request if any part of `parameters` cannot be enforced."""


class Tool(_Object):
    type: Literal["function"] = "function"
    function: Function


class NamedTool(_Object):
    type: Literal["function"] = "function"
    function: Named


class JsonSchema(_Object):
    definition: FreeForm[dict[str, Any]] = Field(alias="schema")


class ResponseFormat(_Object):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None

    def required_schema(self) -> Mapping[str, Any] | None:
        if self.type != "json_schema":
            return {"type": "object"} if self.type == "json_object" else None
        if self.json_schema is None:
            raise InvalidRequest("response_format needs json_schema.schema.", "response_format")
        return self.json_schema.definition


class StreamOptions(_Object):
    include_usage: bool = False
    """End with a chunk that has the token counts and no choices."""


class Body(_Object, Sampling):
    """What both routes take: OpenAI's common fields, and every dial."""

    model_config = _Object.model_config

    model: str | None = None
    """An id from `/v1/models`, or just its source. Unset, the default model answers."""
    n: int = Field(default=1, ge=1, le=MANY)
    """Replies to each prompt."""
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    response_format: ResponseFormat = ResponseFormat(type="text")
    """Hold the reply to JSON, token by token."""
    skip_special_tokens: bool = True
    """Leave control tokens out of the text."""

    @model_validator(mode="before")
    @classmethod
    def _as_dials_take_them(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        for name, instead in _UNSUPPORTED.items():
            if values.get(name):
                raise InvalidRequest(f"{name} is not supported. {instead}", name)
        if isinstance(seed := values.get("seed"), int) and -(2**63) <= seed < -1:
            values = values | {"seed": seed % 2**64}  # OpenAI's seeds are signed
        if isinstance(stop := values.get("stop"), list):
            values = values | {"stop": [text for text in stop if text != ""]}
        return values

    @property
    def replies(self) -> int:
        return self.n

    def _request(self, prompt: Any, max_tokens: int | None, **fields: Any) -> Request:
        return Request(
            prompt,
            Sampling.parse(self.given() | {"max_tokens": max_tokens}),
            json_schema=self.response_format.required_schema(),
            skip_special_tokens=self.skip_special_tokens,
            **fields,
        )


class ChatBody(Body):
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
        Literal["auto", "none", "required"] | NamedTool,
        _one_of('auto, none, required or {"type": "function", "function": {"name": ...}}'),
    ] = "auto"
    parallel_tool_calls: bool = True
    functions: FreeForm[Items[Function]] = Field(default=[], max_length=MAX_TOOLS)
    """The legacy form of `tools`."""
    function_call: Annotated[
        Literal["auto", "none"] | Named, _one_of('auto, none or {"name": ...}')
    ] = "auto"
    """The legacy form of `tool_choice`."""
    chat_template_kwargs: FreeForm[dict[str, Any]] = {}
    """Variables for the model's chat template, such as `enable_thinking`."""
    reasoning_effort: str | None = None
    """Passed to the chat template. `none` also turns `enable_thinking` off."""
    thinking_budget: int | None = Field(
        default=None,
        ge=-1,
        validation_alias=AliasChoices(
            *("thinking_budget", "thinking_token_budget"),
            *("thinking_budget_tokens", "reasoning_budget_tokens"),
        ),
    )
    """The most tokens that the model may think for. -1 is no limit."""
    reply_start: Annotated[str | Items[TokenId], _one_of("text or token ids")] = ""
    """How the reply must begin. It is part of the content that comes back."""
    overflow: Literal["refuse", "drop_oldest"] = "refuse"
    """What happens when the messages do not fit the context."""

    def requests(self) -> list[Request]:
        if self.top_logprobs and not self.logprobs:
            raise InvalidRequest("top_logprobs needs logprobs: true.", "top_logprobs")
        options: dict[str, Any] = {}
        if effort := self.reasoning_effort:
            options = {"reasoning_effort": effort, "enable_thinking": effort != "none"}
        images = images_from_client([turn.image_urls for turn in self.messages])
        request = self._request(
            [turn.message(place, images[place]) for place, turn in enumerate(self.messages)],
            self.max_completion_tokens or self.max_tokens,
            reply_start=self.reply_start,
            overflow=self.overflow,
            template_options=options | self.chat_template_kwargs,
            thinking_budget=None if self.thinking_budget == -1 else self.thinking_budget,
            logprobs=self.top_logprobs if self.logprobs else None,
            **self._tool_fields(),
        )
        return [request]

    def _tool_fields(self) -> dict[str, Any]:
        if self.tools and self.functions:
            raise InvalidRequest("Send tools or the legacy functions, not both.", "functions")
        functions = self.functions or [tool.function for tool in self.tools]
        choice = self.function_call if self.functions else self.tool_choice
        parallel = self.parallel_tool_calls and not self.functions
        if not isinstance(choice, str):
            name = choice.name if isinstance(choice, Named) else choice.function.name
            functions = [function for function in functions if function.name == name]
            choice, parallel = "required", False
            if not functions:
                raise InvalidRequest(f"No tool is named {name!r:.130}.", "tool_choice")
        tools = [{key: value for key, value in f if value is not None} for f in functions]
        return {
            "tools": () if choice == "none" else tools,
            "tool_choice": choice if tools or choice == "required" else "auto",
            "parallel_tool_calls": parallel,
        }


class CompletionBody(Body):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"prompt": "The capital of France is", "max_tokens": 8}]}
    )

    prompt: Annotated[
        str | TokenIds | Annotated[Items[str | TokenIds], Field(min_length=1, max_length=4096)],
        _one_of("text, token ids, or a list of those"),
    ]
    """Used as it is, with no chat template."""
    max_tokens: int = Field(default=COMPLETION_TOKENS, ge=0, le=MANY)
    """The longest reply. 0, with `echo` and `logprobs`, only scores the prompt."""
    echo: bool = False
    """Begin the text, and the log-probabilities, with the prompt's."""
    logprobs: int | None = Field(default=None, ge=0, le=MAX_ALTERNATIVES)
    """Report the model's own log-probabilities, with this many alternatives."""
    best_of: int | None = None
    """Only its neutral values, 1 and `n`, are supported."""

    @property
    def prompts(self) -> Sequence[object]:
        if isinstance(self.prompt, list) and not isinstance(self.prompt[0], int):
            return self.prompt
        return [self.prompt]

    @property
    def replies(self) -> int:
        return len(self.prompts) * self.n

    def requests(self) -> list[Request]:
        if self.best_of not in (None, 1, self.n):
            raise InvalidRequest("best_of is not supported. Use n with logprobs.", "best_of")
        return [
            self._request(
                prompt,
                self.max_tokens or None,
                logprobs=self.logprobs,
                score=Scoring() if self.echo and self.logprobs is not None else None,
                prefill_only=self.max_tokens == 0,
            )
            for prompt in self.prompts
        ]
