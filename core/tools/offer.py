"""Which tools a request lets the model call."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from tokendial.core.errors import InvalidRequest
from tokendial.core.request import Request

MAX_TOOLS = 128
_NAME = re.compile(r"[\w.:/-]{1,128}")


def offered_tools(request: Request) -> Sequence[Mapping[str, Any]]:
    """Raises `InvalidRequest` unless each has a name of its own that a model can write."""
    if request.tool_choice == "none" or not request.tools:
        return ()
    if not request.messages:
        raise InvalidRequest("Tools need messages: a raw prompt has no place for them.", "tools")
    if len(request.tools) > MAX_TOOLS:
        raise InvalidRequest(f"A request may offer {MAX_TOOLS} tools at most.", "tools")
    names = set()
    for tool in request.tools:
        name = tool.get("name") if isinstance(tool, Mapping) else None
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            rule = "a name of up to 128 letters, digits and _-.:/"
            raise InvalidRequest(f"Each tool needs {rule}, not {name!r:.60}.", "tools")
        if name in names:
            raise InvalidRequest(f"Two tools are named {name}. Rename one.", "tools")
        names.add(name)
    return request.tools
