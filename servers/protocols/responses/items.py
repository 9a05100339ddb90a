"""The items of a response's input."""

from collections.abc import Callable, Iterable
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, GetPydanticSchema

from tokendial.core.messages import ToolCall
from tokendial.core.validation import Items
from tokendial.servers.protocols.common.objects import Json, Object
from tokendial.servers.protocols.common.turns import DataUrl, Turns


class _Item(Object):
    within = "input"
    labels = ("id", "status", "annotations", "logprobs", "phase", "parsed", "parsed_arguments")


class InputText(_Item):
    type: Literal["input_text", "output_text", "text", "reasoning_text", "summary_text"]
    text: str


class InputRefusal(_Item):
    type: Literal["refusal"]
    text: str = Field(alias="refusal")


class InputImage(_Item):
    type: Literal["input_image"]
    image_url: str
    """A data URL. No address is fetched."""

    @property
    def text(self) -> DataUrl:
        return DataUrl(self.image_url)


_Part = Annotated[
    InputText | InputRefusal | InputImage,
    Field(discriminator="type"),
    AfterValidator(lambda part: part.text),  # as a model, it takes twenty times its bytes
]
Parts = Annotated[
    list[str],
    GetPydanticSchema(lambda _, schema_of: schema_of(Items[_Part])),
    BeforeValidator(
        lambda content: (
            [{"type": "text", "text": content}] if isinstance(content, str) else content
        ),
        json_schema_input_type=str | Items[_Part],
    ),
]


class MessageItem(_Item):
    type: Literal["message"] = "message"
    role: Literal["user", "assistant", "system", "developer"]
    content: Parts


class ReasoningItem(_Item):
    type: Literal["reasoning"]
    content: Parts = []
    summary: Parts = []


class CallItem(_Item):
    type: Literal["function_call"]
    call_id: str
    name: str
    arguments: str = ""


class OutputItem(_Item):
    type: Literal["function_call_output"]
    call_id: str
    output: Parts


class Reference(_Item):
    """An item of a stored response."""

    type: Literal["item_reference"]
    id: str


def _typed(item: object) -> object:
    """A message and a reference may leave their type out."""
    if not isinstance(item, dict) or item.get("type"):
        return item
    return item | {"type": "item_reference" if item.keys() <= {"id", "type"} else "message"}


Whole = MessageItem | ReasoningItem | CallItem | OutputItem
Item = Annotated[Whole | Reference, Field(discriminator="type"), BeforeValidator(_typed)]
_OURS: dict[str, type[Whole]] = {
    "message": MessageItem,
    "reasoning": ReasoningItem,
    "function_call": CallItem,
}


def as_input(output: Json) -> Whole:
    return _OURS[output["type"]].model_validate(output)


def turns_of(items: Iterable[Whole | Reference], look_up: Callable[[str], Json]) -> Turns:
    turns = Turns()
    for item in items:
        match as_input(look_up(item.id)) if isinstance(item, Reference) else item:
            case MessageItem(role=role, content=content):
                turns.say("system" if role == "developer" else role, content)
            case ReasoningItem(content=content, summary=summary):
                turns.think("\n".join(content or summary))
            case CallItem(call_id=call_id, name=name, arguments=arguments):
                turns.call(ToolCall(call_id, name, arguments))
            case OutputItem(call_id=call_id, output=output):
                turns.answer(call_id, output)
    return turns
