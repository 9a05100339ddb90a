"""What the sidebar and the transcript's buttons ask of the store."""

import base64
import binascii
import json
import re
from typing import Any, Literal

from pydantic import BaseModel, Field

from tokendial.core.errors import InvalidRequest
from tokendial.core.files import read_saved_text
from tokendial.storage.conversations import exchange
from tokendial.storage.conversations.store import Store
from tokendial.storage.conversations.tree import Conversation, Id, title_from
from tokendial.storage.errors import StorageError
from tokendial.ui.chat.turn import MAX_TEXT
from tokendial.ui.chat.views import conversation_view
from tokendial.ui.rpc import Call, Json, Rpc

LISTED = 200
"""Older conversations are found by searching."""


class _One(BaseModel):
    conversation: Id


class _Message(_One):
    message: Id


class _Undo(_Message):
    seen: list[Id] = Field(max_length=exchange.MAX_MESSAGES)
    """The messages that the tab shows from `message` on, and the other versions of them."""


class _Rename(_One):
    title: str = Field(pattern=r"\S")


class _Search(BaseModel):
    words: str = Field(default="", max_length=200)


class _Export(BaseModel):
    conversation: Id | None = None
    """`None` is all of them."""
    format: Literal["markdown", "json"] = "json"


class _File(BaseModel):
    name: str = Field(max_length=255)
    data: str

    def content(self) -> bytes:
        try:
            return base64.b64decode(self.data, validate=True)
        except (binascii.Error, ValueError):
            raise InvalidRequest(f"{self.name} did not arrive whole. Try again.") from None


class History:
    def __init__(self, store: Store, rpc: Rpc) -> None:
        self._store = store
        for function in (
            self.search,
            self.open,
            self.flip,
            self.undo,
            self.rename,
            self.delete,
            self.trace,
            self.prompt,
            self.export,
            self.import_file,
            self.attach,
            self.strays,
            self.adopt,
        ):
            rpc.function(f"chat.{function.__name__}", function)

    def search(self, call: Call) -> list[Json]:
        found = self._store.search(call.owner, call.parse(_Search).words.strip(), LISTED)
        return [summary._asdict() for summary in found]

    def open(self, call: Call) -> Json:
        return conversation_view(self._load(call))

    def flip(self, call: Call) -> Json:
        asked = call.parse(_Message)
        try:
            with self._store.editing(call.owner, asked.conversation) as conversation:
                conversation.show(asked.message)
        except StorageError:  # on a full disk the choice cannot be kept, but it can be read
            (conversation := self._load(call)).show(asked.message)
        return conversation_view(conversation)

    def undo(self, call: Call) -> Json:
        """Take back a message and its replies. Returns it too, for the composer."""
        asked = call.parse(_Undo)
        with self._store.editing(call.owner, asked.conversation, erasing=True) as conversation:
            node = conversation.take_back(asked.message, asked.seen)
        taken = {"text": node.content, **node.model_dump(include={"attachments"})}
        return conversation_view(conversation) | {"taken": taken}

    def rename(self, call: Call) -> None:
        asked = call.parse(_Rename)
        self._store.rename(call.owner, asked.conversation, title_from(asked.title))

    def delete(self, call: Call) -> None:
        self._store.delete(call.owner, call.parse(_One).conversation)

    def trace(self, call: Call) -> Any:
        asked = call.parse(_Message)
        return self._store.trace(call.owner, asked.conversation, asked.message)

    def prompt(self, call: Call) -> Json:
        """The exact prompt, or the messages where a server applied the template out of sight."""
        if (trace := self.trace(call)) and trace["prompt"]:
            return {"text": trace["prompt"], "tokens": len(trace["prompt_ids"]), "exact": True}
        request = self._load(call).request(call.parse(_Message).message)
        sent = [{"role": turn.role, "content": turn.content} for turn in request.messages]
        return {"text": json.dumps(sent, ensure_ascii=False, indent=2), "exact": False}

    def export(self, call: Call) -> list[Json]:
        asked = call.parse(_Export)
        if asked.conversation is None:
            ids = [summary.id for summary in reversed(self._store.search(call.owner))]
            everything = (self._store.load(call.owner, each) for each in ids)
            texts = enumerate(exchange.to_json_files(everything), 1)
            return [{"name": f"conversations-{n}.json", "text": text} for n, text in texts]
        conversation = self._load(call)
        stem = re.sub(r"\W+", "-", conversation.title).strip("-")[:50] or "conversation"
        if asked.format == "markdown":
            return [{"name": f"{stem}.md", "text": exchange.to_markdown(conversation)}]
        return [{"name": f"{stem}.json", "text": exchange.to_json([conversation])}]

    def import_file(self, call: Call) -> Json:
        file = call.parse(_File)
        imported = exchange.read(file.content(), file.name)
        self._store.add_all(call.owner, imported.conversations, by_visitor=not call.visitor.local)
        ids = [conversation.id for conversation in imported.conversations]
        return {"ids": ids, "left_out": imported.left_out, "notices": imported.notices}

    def attach(self, call: Call) -> Json:
        file = call.parse(_File)
        notices: list[str] = []
        text = read_saved_text(file.content(), file.name, notices.append)
        if not text.strip():
            raise InvalidRequest(f"{file.name} is empty.")
        if len(text) > MAX_TEXT:
            raise InvalidRequest(f"{file.name} is longer than {MAX_TEXT:,} characters.")
        return {"name": file.name, "text": text, "notices": notices}

    def strays(self, call: Call) -> int:
        return self._store.strays(call.owner) if call.visitor.local else 0

    def adopt(self, call: Call) -> None:
        # A browser's secret is lost with its site data or a change of port. On one person's
        # computer, the conversations that it leaves behind are theirs to take.
        if not call.visitor.local:
            raise InvalidRequest("That can be done only on the computer that runs this app.")
        self._store.adopt_strays(call.owner)

    def _load(self, call: Call) -> Conversation:
        return self._store.load(call.owner, call.parse(_One).conversation)
