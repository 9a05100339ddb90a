"""`engine.chat(tools=[function])`: a reply, its calls, their results, and the next reply."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tokendial.core.events import Notice
from tokendial.core.messages import Message, ToolCall
from tokendial.core.reply import Reply
from tokendial.core.request import Request
from tokendial.core.validation import validate
from tokendial.engines.tools.options import ToolLimits
from tokendial.engines.tools.tool import Result, Tool

OUT_OF_STEPS = "The model has used up its rounds of tool calls, so it had to answer without."


class ToolLoop:
    """It does no waiting itself, so that `chat` and `achat` can both drive it."""

    def __init__(
        self, options: Mapping[str, Any], loop: asyncio.AbstractEventLoop | None = None
    ) -> None:
        limits = {name: v for name, v in options.items() if name in ToolLimits.model_fields}
        self.limits = validate(ToolLimits, limits)
        self.options = {name: value for name, value in options.items() if name not in limits}
        """For the first request, with a schema in place of each function."""
        self._tools: dict[str, Tool] = {}
        self._turns: list[Message] = []
        self._steps = 0
        if any(map(callable, given := options.get("tools") or ())):
            from tokendial.engines.tools.functions import function_tool

            tools = [function_tool(each, loop) if callable(each) else each for each in given]
            self._tools = {tool.name: tool for tool in tools if isinstance(tool, Tool)}
            self.options["tools"] = [t.schema if isinstance(t, Tool) else t for t in tools]

    def calls_of(self, reply: Reply) -> list[tuple[Tool, ToolCall]]:
        """What to run. Nothing, if any of the calls is for the caller to run."""
        reply.tool_turns = list(self._turns)
        if self._steps >= self.limits.tool_steps:
            reply.notices.append(Notice("tool_steps", OUT_OF_STEPS))
            return []
        whole = reply.finish and reply.finish.reason == "tool_calls"
        if not (whole and all(call.name in self._tools for call in reply.tool_calls)):
            return []
        return [(self._tools[call.name], call) for call in reply.tool_calls]

    def after(self, request: Request, reply: Reply, results: list[Result]) -> Request:
        answers = [
            Message("tool", result.text, name=call.name, tool_call_id=call.id)
            for call, result in zip(reply.tool_calls, results, strict=True)
        ]
        self._turns += [reply.message, *answers]
        self._steps += 1
        return replace(
            request,
            prompt=[*request.messages, reply.message, *answers],
            reply_start=(),
            tool_choice="auto" if self._steps < self.limits.tool_steps else "none",
        )
