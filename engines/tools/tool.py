"""A tool, and one call of it within the limits. Whatever happens, the model gets a result."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NamedTuple

from tokendial.core.tools.arguments import parse_arguments
from tokendial.core.unicode import well_formed
from tokendial.engines.tools.options import ToolLimits


class ToolFailed(Exception):
    """Its message is fit for the model and the visitor."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]
    start: Callable[[dict[str, Any]], Future[str]]
    """Returns at once. Cancelling the future gives the call up."""
    safe: bool = False
    public: bool = False

    @property
    def schema(self) -> dict[str, Any]:
        """As `Request.tools` takes it."""
        return {"name": self.name, "description": self.description, "parameters": self.parameters}


class Result(NamedTuple):
    text: str
    failed: bool = False


def run(tool: Tool, arguments: str, limits: ToolLimits) -> Result:
    call = _start(tool, arguments)
    try:
        return _result(call.result(limits.tool_timeout), limits)
    except (ToolFailed, TimeoutError) as failure:
        return _result(failure, limits)
    finally:
        call.cancel()


async def arun(tool: Tool, arguments: str, limits: ToolLimits) -> Result:
    """`run`, for an event loop."""
    try:
        async with asyncio.timeout(limits.tool_timeout):
            return _result(await asyncio.wrap_future(_start(tool, arguments)), limits)
    except (ToolFailed, TimeoutError) as failure:
        return _result(failure, limits)


def _start(tool: Tool, arguments: str) -> Future[str]:
    if isinstance(parsed := parse_arguments(arguments or "{}"), dict):
        return tool.start(parsed)
    refused = Future[str]()
    refused.set_exception(ToolFailed("The arguments are not a JSON object."))
    return refused


def _result(outcome: str | Exception, limits: ToolLimits) -> Result:
    if isinstance(outcome, TimeoutError):
        outcome = ToolFailed(f"The tool did not finish within {limits.tool_timeout:g} seconds.")
    text = outcome if isinstance(outcome, str) else f"Error: {outcome}"
    if (excess := len(text) - limits.tool_result_size) > 0:
        text = f"{text[: limits.tool_result_size]}\n[{excess:,} more characters were cut off.]"
    return Result(well_formed(text), failed=not isinstance(outcome, str))
