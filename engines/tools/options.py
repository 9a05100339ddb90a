"""The settings for tools."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr, model_validator


def _names_function(value: object) -> object:
    if isinstance(value, str):
        module, _, name = value.rpartition(":")
        if not (module and name.isidentifier()):
            raise ValueError("write MODULE:FUNCTION, such as tools.py:get_weather")
    return value


Function = Annotated[str | Callable[..., Any], AfterValidator(_names_function)]
"""`MODULE:FUNCTION`, where the module may be a file's path. From Python, the function itself."""


class McpServer(BaseModel):
    """A program to start, or an address to reach."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    command: str | None = None
    """The program, which speaks over stdio."""
    args: list[str] = []
    """Its arguments."""
    env: dict[str, SecretStr] = {}
    """Its environment variables."""
    cwd: Path | None = None
    """Its folder."""
    url: str | None = Field(default=None, pattern=r"^https?://")
    """In place of a command, the address of a server that speaks streamable HTTP."""
    headers: dict[str, SecretStr] = {}
    """Sent with each request to it."""
    safe: bool = False
    """Its tools run without asking."""
    public: bool = False
    """Visitors of a shared app may run its tools."""

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        if self.headers if self.command else self.args or self.env or self.cwd:
            raise ValueError("args, env and cwd go with a command, and headers with a url")
        return self


class ToolLimits(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    tool_steps: int = Field(default=8, ge=1, le=1000)
    """Rounds of tool calls after one message. Then the model has to answer."""
    tool_timeout: float = Field(default=30, gt=0, le=86_400)
    """Seconds that one tool call may take."""
    tool_result_size: int = Field(default=4000, ge=16, le=1_000_000)
    """Characters of a tool's result that the model gets."""


class ToolOptions(ToolLimits):
    """What the page's chat may call."""

    tool: list[Function] = []
    """A Python function that the model may call, as MODULE:FUNCTION or FILE.py:FUNCTION.
    Repeatable."""
    mcp: dict[str, McpServer] = {}
    """MCP servers by name, each with a command, args, env and cwd, or a url and headers. safe and
    public mark all of its tools."""
    safe_tool: list[str] = []
    """The name of a tool that runs without asking. Repeatable."""
    public_tool: list[str] = []
    """The name of a tool that visitors of a shared app may run, with any arguments. Repeatable."""
