"""Takes what `static/feedback.js` sends. A visitor can read back only their own thumbs."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import ExitStack

from pydantic import BaseModel, Field

from tokendial.core.errors import InvalidRequest
from tokendial.core.messages import as_text_fields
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
        conversation = call.parse(_One).conversation
        ids = self._entry_ids(call, conversation, self._ratable(call, conversation))
        entries = self._store.verdicts(ids.values())
        return {
            message: {"rating": entry.rating, "comment": entry.comment}
            for message, entry_id in ids.items()
            if (entry := entries.get(entry_id)) and entry.rating
        }

    def send(self, call: Call) -> None:
        verdict = call.parse(_Verdict)
        if verdict.message not in self._ratable(call, verdict.conversation):
            raise InvalidRequest("Only a reply that was generated here can be rated.")
        self._store.require_writable()
        conversation = self._conversations.load(call.owner, verdict.conversation)
        exchange = _exchange(conversation, verdict.message, self._store.pseudonym(conversation.id))
        rating, comment = verdict.rating, verdict.comment.strip()
        (entry_id,) = self._entry_ids(call, conversation.id, [verdict.message]).values()
        self._store.put(Entry(id=entry_id, rating=rating, comment=comment, exchange=exchange))

    def withdraw(self, call: Call) -> None:
        reply = call.parse(_Reply)
        if reply.message in self._ratable(call, reply.conversation):
            (entry_id,) = self._entry_ids(call, reply.conversation, [reply.message]).values()
            if self._store.verdicts([entry_id]):
                self._store.put(Entry(id=entry_id))

    def _ratable(self, call: Call, conversation: str) -> list[str]:
        """An imported file can put any words in the model's mouth, but it brings no trace."""
        return self._conversations.traced(call.owner, conversation)

    def _entry_ids(self, call: Call, conversation: str, messages: Sequence[str]) -> dict[str, str]:
        """Each message's entry id. It does not depend on the owner, whom adopting changes."""
        replies = [f"{conversation} {message}" for message in messages]
        ids = self._store.pseudonyms(replies)
        if owner := self._conversations.format1_owner(call.owner, conversation):
            # In format 1 it did. Such an entry keeps its id, since a copy may be on the hub.
            earlier = [hashlib.sha256(f"{r} {owner}".encode()).hexdigest()[:32] for r in replies]
            kept = self._store.verdicts(earlier)
            ids = [old if old in kept else new for old, new in zip(earlier, ids, strict=True)]
        return dict(zip(messages, ids, strict=True))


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
        messages=list(map(as_text_fields, request.messages)),
        reply=node.content,
        reasoning=node.reasoning,
        tool_calls=[call.model_dump(include={"name", "arguments"}) for call in node.whole_calls],
        dials=node.reply.sampling,
        **node.reply.model_dump(include=set(Exchange.model_fields)),
    )
