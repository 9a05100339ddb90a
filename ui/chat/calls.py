"""Settling a reply's tool calls. Each step is stored, so no reload or restart runs one twice."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Literal

from pydantic import BaseModel, Field

from tokendial.core.errors import InvalidRequest
from tokendial.engines.host_paths import without_host_paths
from tokendial.engines.tools.tool import Tool, arun
from tokendial.storage.conversations.tree import CallRecord, Conversation, Id, Node
from tokendial.ui.chat import tools
from tokendial.ui.chat.views import message_views
from tokendial.ui.context import PageContext
from tokendial.ui.rpc import Call, Json

MAX_RESULT = 1_000_000
SETTLED = "This call has been answered already, or the conversation has gone on."


class Decision(BaseModel):
    message: Id
    index: int = Field(ge=0)
    action: Literal["run", "deny", "type"]
    result: str = Field(default="", max_length=MAX_RESULT)


class Calls:
    """Those of one reply. Its generators yield the message each time that it changes."""

    def __init__(
        self, context: PageContext, call: Call, conversation: Conversation, node: Node
    ) -> None:
        self._context, self._call = context, call
        self._conversation, self._node = conversation, node
        self.message = node.id
        self._tools = tools.runnable(context, call.visitor)

    @property
    def settled(self) -> bool:
        """Whether the model has results to go on from."""
        calls = self._node.whole_calls
        return bool(calls) and all(call.state != "waiting" for call in calls)

    async def run_safe(self) -> AsyncGenerator[Json, None]:
        """Up to the first that needs a decision, since a later call may depend on it."""
        for record in (call for call in self._node.calls if call.state == "waiting"):
            tool = self._tool(record)
            if self._call.stopped or not (tool and tool.safe):
                return
            async with aclosing(self._run(record, tool)) as patches:
                async for patch in patches:
                    yield patch

    async def decide(self, decision: Decision) -> AsyncGenerator[Json, None]:
        record = next(iter(self._node.calls[decision.index :]), None)
        if (
            not record
            or record.state != "waiting"
            or self._node.id in self._conversation.children()
        ):
            raise InvalidRequest(SETTLED)
        if decision.action != "run":
            record.state = "denied" if decision.action == "deny" else "typed"
            record.result = decision.result if record.state == "typed" else ""
            yield await self._saved()
        elif tool := self._tool(record):
            async with aclosing(self._run(record, tool)) as patches:
                async for patch in patches:
                    yield patch
        else:
            raise InvalidRequest(f"This app offers no tool {record.name}. Type its result instead.")

    def _tool(self, record: CallRecord) -> Tool | None:
        return None if record.by_hand else self._tools.get(record.name)

    async def _run(self, record: CallRecord, tool: Tool) -> AsyncGenerator[Json, None]:
        record.state = "running"
        yield await self._saved()
        running = asyncio.create_task(arun(tool, record.arguments, self._context.toolbox.options))
        self._call.on_stop(running.cancel)
        await asyncio.wait([running])
        if running.cancelled():
            record.state = "stopped"
        elif (result := running.result()).failed:
            shared = self._context.site.shared
            record.state = "failed"
            record.result = without_host_paths(result.text) if shared else result.text
        else:
            record.state, record.result = "done", result.text
        yield await self._saved()

    async def _saved(self) -> Json:
        def save() -> Json:
            self._context.store.update(self._call.owner, self._conversation.id, self._node)
            return {"messages": message_views(self._conversation, [self._node])}

        return await asyncio.to_thread(save)
