"""The turns of a Messages request."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, GetPydanticSchema

from tokendial.core.errors import InvalidRequest
from tokendial.core.messages import Role, ToolCall
from tokendial.core.tools.arguments import dump_arguments
from tokendial.core.validation import Items
from tokendial.servers.protocols.common.objects import Json, Object
from tokendial.servers.protocols.common.turns import DataUrl, Turns


class _Block(Object):
    within = "messages"


class TextBlock(_Block):
    type: Literal["text"]
    text: str


class ImageSource(_Block):
    type: Literal["base64", "url"]
    media_type: str = "image/png"
    data: str = ""
    url: str = ""
    """A data URL. No address is fetched."""


class ImageBlock(_Block):
    type: Literal["image"]
    source: ImageSource

    @property
    def text(self) -> DataUrl:
        source = self.source
        inline = f"data:{source.media_type};base64,{source.data}"
        return DataUrl(source.url if source.type == "url" else inline)


class TextSource(_Block):
    labels = ("media_type",)

    type: Literal["text"]
    data: str

    @classmethod
    def respelt(cls, values: Json) -> Json:
        if values.get("type") != "text":
            raise InvalidRequest("A document must be plain text. Send a PDF's text.", "messages")
        return values


class DocumentBlock(_Block):
    type: Literal["document"]
    source: TextSource
    title: str = ""
    context: str = ""

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (self.title, self.context, self.source.data)))


def _as_blocks(content: object) -> object:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text_or_block(block: Any) -> Any:
    """As a model, a text takes twenty times the bytes that it came in."""
    return block.text if isinstance(block, TextBlock | ImageBlock | DocumentBlock) else block


def _content(blocks: Any) -> tuple[Any, ...]:
    """What makes a field take text, or a list of these blocks."""
    each = Annotated[blocks, Field(discriminator="type"), AfterValidator(_text_or_block)]
    return (
        GetPydanticSchema(lambda _, schema_of: schema_of(Items[each])),
        BeforeValidator(_as_blocks, json_schema_input_type=str | Items[each]),
    )


Parts = Annotated[list[str], *_content(TextBlock | ImageBlock | DocumentBlock)]


class ThinkingBlock(_Block):
    labels = ("signature", "data")

    type: Literal["thinking", "redacted_thinking"]
    thinking: str = ""


class ToolUseBlock(_Block):
    type: Literal["tool_use"]
    id: str
    name: str
    input: dict[str, Any] = {}


class ToolResultBlock(_Block):
    type: Literal["tool_result"]
    tool_use_id: str
    content: Parts = []
    is_error: bool = False


Other = ThinkingBlock | ToolUseBlock | ToolResultBlock


class InputMessage(_Block):
    role: Literal["user", "assistant", "system"]
    content: Annotated[list[str | Other], *_content(TextBlock | ImageBlock | DocumentBlock | Other)]

    def add_to(self, turns: Turns) -> None:
        role: Role = self.role
        for block in self.content:
            match block:
                case str():
                    turns.say(role, [block])
                case ThinkingBlock() if role == "assistant":
                    turns.think(block.thinking)
                case ToolUseBlock() if role == "assistant":
                    turns.call(ToolCall(block.id, block.name, dump_arguments(block.input)))
                case ToolResultBlock() if role == "user":
                    turns.answer(block.tool_use_id, ["Error:"] * block.is_error + block.content)
                case _:
                    raise InvalidRequest(f"A {role} message has no {block.type} block.", "messages")
