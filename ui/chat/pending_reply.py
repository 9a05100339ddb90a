"""A reply while it is written: events go in, and small patches and a stored message come out."""

from collections.abc import Collection, Iterable

from tokendial.core.events import Event, Finish, Notice, Prefill, Queued, Started, Token
from tokendial.core.reply import Reply
from tokendial.core.request import Request
from tokendial.engines import EngineInfo
from tokendial.lab.trace import Recorder, Trace
from tokendial.storage.conversations.tree import CallRecord, Node, ReplyRecord
from tokendial.ui.chat.views import markdown_opening
from tokendial.ui.markdown import GrowingText
from tokendial.ui.rpc import Json

LONG_PROMPT = 200
"""Reading a prompt is worth a progress bar from this many tokens."""


class PendingReply:
    def __init__(
        self, request: Request, info: EngineInfo, parent: str | None, origin: Trace | None = None
    ) -> None:
        """`origin` is the reply that this one branches from."""
        start, first = request.reply_start, request.messages[0]
        self.record = ReplyRecord(
            model=info.id,
            system=first.content if first.role == "system" else "",
            sampling=request.sampling.model_dump(mode="json", exclude_unset=True),
            template_options=dict(request.template_options),
            thinking_budget=request.thinking_budget,
            json_schema=None if request.json_schema is None else dict(request.json_schema),
            constraint=request.constraint,
            reply_start=start if isinstance(start, str) else list(start),
            tools=[dict(tool) for tool in request.tools],
            context=info.context,
        )
        self.by_hand: Collection[str] = ()
        """The names of the tools that the visitor has defined."""
        self._has_images = request.has_images
        self._node = Node(parent=parent, role="assistant", reply=self.record)
        self._recorder = Recorder(info.id, request, origin)
        self._tokens: list[Token] = []
        self._steps_sent = 0
        self._answer, self._thinking = GrowingText(markdown_opening(self._node)), GrowingText()

    @property
    def trace(self) -> Trace:
        return self._recorder.trace

    def fail(self, error: str) -> None:
        self.record.finish, self.record.error = "error", error
        self._recorder.close()

    def node(self) -> Node:
        """The message as it stands."""
        self._node.content = "".join(token.text for token in self._tokens)
        self._node.reasoning = "".join(token.reasoning for token in self._tokens)
        self._node.calls = self._calls()
        return self._node

    def add(self, events: Iterable[Event]) -> Json:
        """What the transcript must change, which may be nothing."""
        known = len(self._tokens)
        patch: Json = {}
        for event in events:
            self._recorder.add(event)
            patch |= self._note(event)
        if tokens := self._tokens[known:]:
            if not self.record.finish:  # the engine's own count comes only with the finish
                self.record.completion_tokens = len(self._tokens)
            patch |= {"status": None, "used": self.record.prompt_tokens + len(self._tokens)}
        if text := "".join(token.text for token in tokens):
            patch["answer"] = self._answer.add(text)
        if reasoning := "".join(token.reasoning for token in tokens):
            patch["thinking"] = self._thinking.add(reasoning)
        if any(token.calls for token in tokens):
            patch["calls"] = [call.model_dump() for call in self._calls()]
        return patch

    def new_steps(self) -> Json:
        """What the token view has not been sent yet."""
        sent, self._steps_sent = self._steps_sent, len(self.trace["tokens"])
        if sent:
            return {"steps": self.trace["tokens"][sent:]}
        return {"trace": {**self.trace, "prompt": ""}}

    def _calls(self) -> list[CallRecord]:
        return [
            CallRecord(
                id=call.id[:256],
                name=call.name[:256],
                arguments=call.arguments,
                state="waiting" if self.record.finish == "tool_calls" else "writing",
                by_hand=call.name in self.by_hand,
            )
            for call in Reply(tokens=self._tokens).tool_calls
        ]

    def _note(self, event: Event) -> Json:
        record = self.record
        match event:
            case Token():
                self._tokens.append(event)
            case Started():
                record.sampling = event.sampling.model_dump(mode="json", exclude_unset=True)
                record.prompt_tokens = len(event.prompt_ids)
            case Queued():
                return {"status": {"queued": event.position}}
            case Prefill() if event.total >= LONG_PROMPT:
                return {"status": {"step": "Reading", "fraction": event.done / event.total}}
            case Prefill() if self._has_images:
                return {"status": {"step": "Looking at the picture"}}
            case Notice(code="dropped_messages"):
                record.dropped_messages = event.count
            case Notice():
                record.notices.append(event.text)
            case Finish():
                record.finish = event.reason
                record.prompt_tokens = event.usage.prompt_tokens or record.prompt_tokens
                record.completion_tokens = event.usage.completion_tokens
                record.first_token = event.timings.first_token
                record.tokens_per_second = event.timings.tokens_per_second
        return {}
