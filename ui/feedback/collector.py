"""Takes what `static/feedback.js` sends. A visitor can read back only their own thumbs."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import ExitStack

from pydantic import BaseModel, Field

from tokendial.core.errors import InvalidRequest
from tokendial.storage.conversations.tree import Conversation, Id
from tokendial.storage.feedback.entry import Entry, Exchange, Rating
from tokendial.storage.feedback.store import FeedbackStore
from tokendial.ui.context import PageContext
from tokendial.ui.feedback.dataset import Dataset, Sync
from tokendial.ui.options.feedback import FeedbackOptions
from tokendial.ui.rpc import Call, Json

log = logging.getLogger(__name__)
MAX_COMMENT = 2000


class _One(BaseModel):
    conversation: Id


class _Reply(_One):
    message: Id


class _Verdict(_Reply):
    rating: Rating
    comment: str = Field(default="", max_length=MAX_COMMENT)


class Collector:
    """Does nothing, and makes no file, unless the owner turned feedback on."""

    def __init__(self, context: PageContext) -> None:
        options = context.options
        self._conversations, self._open = context.store, ExitStack()
        if not options.feedback:
            if options.feedback_dataset:
                log.warning("feedback_dataset has no effect until feedback is turned on.")
            return
        self._store = FeedbackStore(context.site.data_dir)
        self._open.callback(self._store.close)
        if options.feedback_dataset:
            dataset = Dataset(options.feedback_dataset, options.feedback_token)
            self._open.callback(Sync(self._store, dataset).close)
        for function in (self.given, self.send, self.withdraw):
            context.rpc.function(f"feedback.{function.__name__}", function)

    def close(self) -> None:
        self._open.close()

    def given(self, call: Call) -> Json:
        """This visitor's feedback in a conversation, by message."""
        conversation = self._conversations.load(call.owner, call.parse(_One).conversation)
        entry_id = self._entry_ids(call, conversation.id)
        return {
            node.id: {"rating": entry.rating, "comment": entry.comment}
            for node in conversation.nodes.values()
            if node.reply and (entry := self._store.get(entry_id(node.id)))
        }

    def send(self, call: Call) -> None:
        verdict = call.parse(_Verdict)
        # An imported file can put any words in the model's mouth, but it brings no trace.
        if not self._conversations.trace(call.owner, verdict.conversation, verdict.message):
            raise InvalidRequest("Only a reply that was generated here can be rated.")
        self._store.require_writable()
        conversation = self._conversations.load(call.owner, verdict.conversation)
        exchange = _exchange(conversation, verdict.message, self._store.pseudonym(conversation.id))
        rating, comment = verdict.rating, verdict.comment.strip()
        entry_id = self._entry_ids(call, conversation.id)(verdict.message)
        self._store.put(Entry(id=entry_id, rating=rating, comment=comment, exchange=exchange))

    def withdraw(self, call: Call) -> None:
        reply = call.parse(_Reply)
        if reply.message in self._conversations.load(call.owner, reply.conversation).nodes:
            entry_id = self._entry_ids(call, reply.conversation)(reply.message)
            if self._store.get(entry_id):
                self._store.put(Entry(id=entry_id))

    def _entry_ids(self, call: Call, conversation: str) -> Callable[[str], str]:
        """Each message's entry id. It does not depend on the owner, whom adopting changes."""
        format1_owner = self._conversations.format1_owner(call.owner, conversation)

        def entry_id(message: str) -> str:
            reply = f"{conversation} {message}"
            if format1_owner:
                # In format 1 it did. Such an entry keeps its id, since a copy may be on the hub.
                earlier = hashlib.sha256(f"{reply} {format1_owner}".encode()).hexdigest()[:32]
                if self._store.get(earlier):
                    return earlier
            return self._store.pseudonym(reply)

        return entry_id


def describe_feedback(options: FeedbackOptions) -> Json | None:
    """What the page's scripts may know: not the dataset's name."""
    synced = bool(options.feedback_dataset)
    about = {"notice": options.feedback_notice, "synced": synced, "max_comment": MAX_COMMENT}
    return about if options.feedback else None


def _exchange(conversation: Conversation, message: str, pseudonym: str) -> Exchange:
    request, node = conversation.request(message), conversation.node(message)
    assert node.reply, "`request` refuses any other message"
    return Exchange(
        conversation=pseudonym,
        messages=[
            {"role": turn.role, "content": turn.content}
            | ({"reasoning_content": turn.reasoning} if turn.reasoning else {})
            for turn in request.messages
        ],
        reply=node.content,
        reasoning=node.reasoning,
        dials=node.reply.sampling,
        **node.reply.model_dump(include=set(Exchange.model_fields)),
    )
