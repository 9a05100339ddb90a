"""Files on a message: reading one, counting its tokens, and showing one that was sent."""

from pydantic import BaseModel, Field

from tokendial.core.errors import InvalidRequest
from tokendial.core.files import read_saved_text
from tokendial.core.images import is_image
from tokendial.storage.conversations.outline import GONE
from tokendial.storage.conversations.tree import Id
from tokendial.ui.chat.asking import MAX_TEXT
from tokendial.ui.chat.documents import kind_of, read_document
from tokendial.ui.context import PageContext
from tokendial.ui.rpc import Call, Json
from tokendial.ui.uploads import File

MAX_BYTES = 8_000_000
COUNTED = 100_000
"""The tokens of a longer text are worked out from those of this many characters."""


class _Text(BaseModel):
    model: str = Field(max_length=1000)
    text: str = Field(max_length=MAX_TEXT)


class _Sent(BaseModel):
    conversation: Id
    message: Id
    index: int = Field(ge=0)


class Attachments:
    def __init__(self, context: PageContext) -> None:
        self._context = context
        for function in (self.attach, self.count_tokens, self.attached):
            context.rpc.function(f"chat.{function.__name__}", function)

    def attach(self, call: Call) -> Json:
        file = call.parse(File)
        if len(data := file.content()) > MAX_BYTES:
            raise InvalidRequest(
                f"{file.name} is larger than the limit of {MAX_BYTES // 10**6} MB."
            )
        if data and is_image(data, file.name):
            return self._context.pictures.add(call) | {"notices": []}
        notices: list[str] = []
        if data and (kind := kind_of(data, file.name)):
            text = read_document(data, file.name, kind, MAX_TEXT, notices.append)
        else:
            text = read_saved_text(data, file.name, notices.append)
        if not text.strip():
            raise InvalidRequest(f"{file.name} is empty.")
        if len(text) > MAX_TEXT:
            raise InvalidRequest(f"{file.name} is longer than {MAX_TEXT:,} characters.")
        return {"name": file.name, "text": text, "notices": notices}

    def count_tokens(self, call: Call) -> Json | None:
        """`None` if the model is not loaded, or its tokenizer is out of reach."""
        asked = call.parse(_Text)
        engine = self._context.catalog.loaded(asked.model)
        if not (engine and engine.tokenizer and (sample := asked.text[:COUNTED])):
            return None
        count = len(engine.tokenizer.encode(sample, controls=False))
        return {"tokens": count * len(asked.text) // len(sample), "exact": sample == asked.text}

    def attached(self, call: Call) -> Json:
        asked = call.parse(_Sent)
        node = self._context.store.load(call.owner, asked.conversation).node(asked.message)
        if asked.index >= len(node.attachments):
            raise InvalidRequest(GONE)
        return node.attachments[asked.index].model_dump()
