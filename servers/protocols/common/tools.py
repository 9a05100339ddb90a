"""The functions that a request offers."""

from collections.abc import Collection, Iterable
from typing import Any, Literal

from tokendial.core.errors import InvalidRequest
from tokendial.servers.protocols.common.objects import Json, Object


class Function(Object):
    within = "tools"

    name: str
    description: str | None = None
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    """A JSON schema. The arguments are held to it token by token."""
    strict: bool | None = None
    """Refuse the request if any part of the schema cannot be enforced."""

    def offered(self) -> Json:
        fields = ((name, getattr(self, name)) for name in Function.model_fields)
        return {name: value for name, value in fields if value is not None}


def tool_fields(
    functions: Iterable[Function],
    choice: Literal["auto", "none", "required"],
    only: Collection[str] | None = None,
    *,
    parallel: bool,
) -> Json:
    """Keywords for a `Request`. With `only`, the model is shown just the tools of those names."""
    tools = [one.offered() for one in functions if only is None or one.name in only]
    for name in only or ():
        if not any(tool["name"] == name for tool in tools):
            raise InvalidRequest(f"No tool is named {name!r:.130}.", "tool_choice")
    return {
        "tools": () if choice == "none" else tools,
        "tool_choice": choice if tools or choice == "required" else "auto",
        "parallel_tool_calls": parallel,
    }


def not_built_in(kind: object, field: str) -> InvalidRequest:
    return InvalidRequest(
        f"This server has no {kind!r:.60} tool. It takes only functions that the client runs.",
        field,
    )
