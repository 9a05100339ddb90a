"""What a tab asks of the chat, and the request that the model gets for it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from pydantic import BaseModel, Field

from tokendial.core.messages import Message
from tokendial.core.request import Request
from tokendial.core.validation import Items
from tokendial.engines.base import EngineInfo
from tokendial.engines.tools.loop import OUT_OF_STEPS
from tokendial.storage.conversations.tree import Attachment, Conversation, Id, Node, Picture
from tokendial.ui.chat import tools
from tokendial.ui.context import PageContext
from tokendial.ui.setup import Setup
from tokendial.ui.visitor import Visitor

MAX_TEXT, MAX_ATTACHMENTS = 1_000_000, 8
UNSEEN = "This model cannot see pictures, so the earlier ones were left out."


class Draft(BaseModel):
    conversation: Id
    setup: Setup
    parent: Id | None = None
    text: str | None = Field(default=None, max_length=MAX_TEXT)
    """A new user message, if there is one."""
    attachments: Items[Attachment | Picture] = Field(default=[], max_length=MAX_ATTACHMENTS)

    def add_to(self, conversation: Conversation, context: PageContext, visitor: Visitor) -> Node:
        """May read the store."""
        named = [file for file in self.attachments if isinstance(file, Picture)]
        images = context.pictures.find(visitor, [picture.digest for picture in named])
        conversation.images |= {image.digest: image for image in images}
        node = Node(
            parent=self.parent,
            role="user",
            content=self.text or "",
            attachments=[file for file in self.attachments if isinstance(file, Attachment)],
            pictures=[Picture.of(p.name, image) for p, image in zip(named, images, strict=True)],
        )
        return conversation.add(node)


def request_for(
    context: PageContext,
    visitor: Visitor,
    setup: Setup,
    messages: Sequence[Message],
    info: EngineInfo,
) -> tuple[Request, list[str]]:
    """With a note for each thing that the model does not get."""
    notes, fields = [], dict[str, Any](overflow="drop_oldest", owner=visitor.client)
    since_user = list(takewhile(lambda message: message.role != "user", reversed(messages)))
    if steps := sum(bool(message.tool_calls) for message in since_user):
        setup = setup.model_copy(update={"start": ""})  # it was for the reply that called
    if "tools" in info.features and (offered := tools.offered(context, visitor, setup)):
        if steps < context.toolbox.options.tool_steps:
            fields["tools"] = offered
        else:
            notes.append(OUT_OF_STEPS)
    # A picture in the question itself is for the engine to refuse.
    question = max(len(messages) - len(since_user) - 1, 0)
    if "images" not in info.features and any(m.images for m in messages[:question]):
        messages = [*without_images(messages[:question]), *messages[question:]]
        notes.append(UNSEEN)
    return replace(setup.request(messages, info), **fields), notes


def without_images(messages: Sequence[Message]) -> list[Message]:
    return [replace(message, images=()) for message in messages]
