"""A Python function as a tool. Its signature and docstring make the schema."""

import asyncio
import contextlib
import importlib
import inspect
import logging
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from functools import partial
from pathlib import Path
from typing import Any, cast

import docstring_parser
from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from tokendial.core.errors import InvalidRequest, SettingsError
from tokendial.engines.tools.tool import Tool, ToolFailed

log = logging.getLogger(__name__)
MAX_RUNNING = 32
"""Calls of one function at once. A thread that hangs cannot be ended, so they must not pile up."""


class _Untitled(GenerateJsonSchema):
    """A title only repeats the name, and costs tokens."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def function_tool(
    function: Callable[..., Any], loop: asyncio.AbstractEventLoop | None = None
) -> Tool:
    """Each call has a thread of its own, unless the function is async and `loop` is given."""
    plain = function.func if isinstance(function, partial) else function
    name = getattr(plain, "__name__", "")
    if not name.isidentifier():
        raise InvalidRequest("A tool needs a name. Write it with def.", "tools")
    try:
        adapter = TypeAdapter[Any](cast("Any", function))
        parameters = adapter.json_schema(schema_generator=_Untitled)
    except (PydanticUserError, ValueError, NameError) as error:
        reason = str(error).partition("\n")[0]
        raise InvalidRequest(
            f"The parameters of {name} have no schema: {reason}", "tools"
        ) from None
    if parameters.get("type") != "object":
        raise InvalidRequest(f"{name} must take every parameter by name.", "tools")
    docstring = docstring_parser.parse(inspect.getdoc(plain) or "")
    for about in docstring.params:
        if about.description and about.arg_name in parameters["properties"]:
            parameters["properties"][about.arg_name].setdefault("description", about.description)
    description = (docstring.description or "").strip()
    start = _Caller(name, adapter, loop if inspect.iscoroutinefunction(function) else None).start
    return Tool(name=name, description=description, parameters=parameters, start=start)


class _Caller:
    def __init__(
        self, name: str, adapter: TypeAdapter[Any], loop: asyncio.AbstractEventLoop | None
    ) -> None:
        self._name, self._loop = name, loop
        self._call = adapter.validate_python  # which checks the arguments, and calls
        self._running = threading.Semaphore(MAX_RUNNING)

    def start(self, arguments: dict[str, Any]) -> Future[str]:
        if self._loop:
            return asyncio.run_coroutine_threadsafe(self._await(arguments), self._loop)
        future = Future[str]()
        if self._running.acquire(blocking=False):
            threading.Thread(target=self._work, args=[arguments, future], daemon=True).start()
        else:
            future.set_exception(ToolFailed("The tool is busy with too many other calls."))
        return future

    async def _await(self, arguments: dict[str, Any]) -> str:
        with self._explained():
            return _as_text(await self._call(arguments))

    def _work(self, arguments: dict[str, Any], future: Future[str]) -> None:
        with contextlib.suppress(InvalidStateError):  # it was given up meanwhile
            try:
                with self._explained():
                    value = self._call(arguments)
                    text = _as_text(asyncio.run(value) if inspect.iscoroutine(value) else value)
            except ToolFailed as failure:
                future.set_exception(failure)
            else:
                future.set_result(text)
            finally:
                self._running.release()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ToolFailed("; ".join(faults)) from None
        except (Exception, SystemExit) as error:
            log.warning("The tool %s failed.", self._name, exc_info=True)
            raise ToolFailed(f"{type(error).__name__}: {error}") from None


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else to_json(value, fallback=str).decode()


def import_function(spec: str) -> Callable[..., Any]:
    """A file's own folder, or else the current one, is searched first, as for a script."""
    module, _, name = spec.rpartition(":")
    folder = Path.cwd()
    if module.endswith(".py"):
        if not (path := Path(module).expanduser().absolute()).is_file():
            raise SettingsError(f"{spec}: there is no file {path}.")
        folder, module = path.parent, path.stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        function = getattr(importlib.import_module(module), name, None)
    except Exception as error:
        raise SettingsError(
            f"{spec} cannot be imported: {type(error).__name__}: {error}"
        ) from error
    if not callable(function):
        raise SettingsError(f"{spec}: {module} has no function {name}.")
    return function  # type: ignore[no-any-return]
