"""The turns of a chat completion's request."""

from typing import Annotated, Literal

from pydantic import AfterValidator, AliasChoices, Field, GetPydanticSchema

from tokendial.core.errors import InvalidRequest
from tokendial.core.images import Image
from tokendial.core.messages import Message, ToolCall
from tokendial.core.tools.arguments import dump_arguments
from tokendial.core.tools.offer import MAX_TOOLS
from tokendial.core.validation import Items
from tokendial.servers.protocols.common.objects import Json, Object, one_of
from tokendial.servers.protocols.common.spellings import rename
from tokendial.servers.protocols.common.turns import DataUrl


class _Part(Object):
    within = "messages"


class Thought(str):
    """An assistant's reasoning, among the texts of its message."""

    __slots__ = ()


class TextPart(_Part):
    type: Literal["text"]
    text: str


class RefusalPart(_Part):
    type: Literal["refusal"]
    text: str = Field(alias="refusal")


class ImageUrl(_Part):
    url: str
    """A data URL. No address is fetched."""


class ImagePart(_Part):
    type: Literal["image_url"]
    image_url: ImageUrl | str

    @property
    def text(self) -> DataUrl:
        return DataUrl(self.image_url if isinstance(self.image_url, str) else self.image_url.url)


class ReasoningPart(_Part):
    labels = ("signature",)

    type: Literal["reasoning", "thinking"]
    thought: str = Field(default="", validation_alias=AliasChoices("text", "reasoning", "thinking"))

    @property
    def text(self) -> Thought:
        return Thought(self.thought)


_AnyPart = Annotated[
    TextPart | RefusalPart | ImagePart | ReasoningPart, Field(discriminator="type")
]
PartText = Annotated[
    str,
    GetPydanticSchema(lambda _, schema_of: schema_of(_AnyPart)),
    AfterValidator(lambda part: part.text),
]
"""Only a part's text is kept: as a model, it takes twenty times the bytes that it came in."""


class FunctionCall(_Part):
    labels = ("parsed_arguments",)

    name: str
    arguments: str = ""
    """JSON text. An object will do too."""

    @classmethod
    def respelt(cls, values: Json) -> Json:
        if isinstance(arguments := values.get("arguments"), dict):
            values["arguments"] = dump_arguments(arguments)
        return values


class PastCall(_Part):
    labels = ("index",)

    id: str = ""
    type: Literal["function"] = "function"
    function: FunctionCall


class Turn(_Part):
    labels = ("annotations", "parsed")

    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Annotated[
        str | Items[PartText],
        one_of("text, or a list of text and image_url parts. Audio and files are not supported"),
    ] = ""
    name: str | None = None
    reasoning_content: str = ""
    tool_calls: Items[PastCall] = Field(default=[], max_length=MAX_TOOLS)
    tool_call_id: str | None = None
    function_call: FunctionCall | None = None
    """The legacy form of `tool_calls`."""

    @classmethod
    def respelt(cls, values: Json) -> Json:
        if isinstance(values.get("reasoning"), str):
            rename(values, {"reasoning": "reasoning_content"})
        return values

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
        text = "\n".join(part for part in parts if not isinstance(part, DataUrl | Thought))
        match self.role:
            case "assistant":
                thoughts = (part for part in parts if isinstance(part, Thought))
                thought = self.reasoning_content or "\n".join(thoughts)
                return Message("assistant", text, reasoning=thought, tool_calls=tuple(calls))
            case "tool" | "function":
                call = self.tool_call_id or f"call_{place - 1}"
                return Message("tool", text, name=self.name, tool_call_id=call)
            case "user":
                return Message("user", text, name=self.name, images=images)
        return Message("system", text, name=self.name)
