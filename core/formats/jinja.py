"""A model's own chat template. It comes from a stranger, so it runs in Jinja's sandbox."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tokendial.core.errors import InvalidRequest, ModelError
from tokendial.core.formats.base import PromptFormat
from tokendial.core.messages import Message, ToolCall

_TRAINING_TAG = re.compile(r"\b(end)?generation(?=\s*-?%})")
_PROBE = ("probe-one", "probe-two", "probe-three")


class ChatTemplate(PromptFormat):
    """Renders as transformers does, and bends a conversation to fit a strict template."""

    name = "template"

    def __init__(
        self, source: str, *, bos: str = "", eos: str = "", controls: Collection[str] = ()
    ) -> None:
        # {% generation %} only marks text for training. A `with` block renders the same.
        source = _TRAINING_TAG.sub(r"\1with", source)
        try:
            self._template = _environment().from_string(source)
        except TemplateError as error:
            raise ModelError(
                f"The chat template is not valid Jinja: {error}. Choose another with --prompt-format."
            ) from None
        self._tokens = {"bos_token": bos, "eos_token": eos}
        self.thinking_switch = "enable_thinking" in source
        self._takes_system = _PROBE[0] in self._probe("system", "user")
        self.stops = self._end_of_turn(controls)

    def render(
        self,
        messages: Sequence[Message],
        tools: Sequence[Mapping[str, Any]],
        options: Mapping[str, Any],
    ) -> str:
        if not self._takes_system:
            messages = _alternating(_system_as_user(messages))
        attempts = messages, _alternating(messages), _alternating(_system_as_user(messages))
        refusals = []
        for attempt in attempts:
            try:
                return self._render(attempt, tools, options)
            except Exception as error:  # a template can raise anything
                refusals.append(error)
        raise InvalidRequest(f"The model's chat template refused this: {refusals[0]}", "messages")

    def _render(
        self,
        messages: Sequence[Message],
        tools: Sequence[Mapping[str, Any]],
        options: Mapping[str, Any],
    ) -> str:
        conversation = {
            "messages": [_as_dict(message) for message in messages],
            "tools": [{"type": "function", "function": dict(tool)} for tool in tools] or None,
            "add_generation_prompt": True,
        }
        return self._template.render({**options, **self._tokens, **conversation})

    def _probe(self, *roles: Any) -> str:
        try:
            return self._render(list(map(Message, roles, _PROBE)), (), {})
        except Exception:
            return ""

    def _end_of_turn(self, controls: Collection[str]) -> tuple[str, ...]:
        """What the template writes after an assistant's words."""
        after = self._probe("user", "assistant", "user").partition(_PROBE[1])[2]
        between = after.partition(_PROBE[2])[0]
        if not (marker := between.strip()):
            return ()
        if names := [name for name in controls if marker.startswith(name)]:
            return (max(names, key=len),)
        return ("\n" * between.startswith("\n") + marker.partition("\n")[0],)


def _environment() -> ImmutableSandboxedEnvironment:
    def raise_exception(message: str) -> NoReturn:
        raise TemplateError(message)

    def tojson(value: object, ensure_ascii: bool = False, **options: Any) -> str:
        return json.dumps(value, ensure_ascii=ensure_ascii, **options)  # Jinja's escapes HTML

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = tojson
    environment.globals["raise_exception"] = raise_exception
    environment.globals["strftime_now"] = lambda pattern: datetime.now().strftime(pattern)
    return environment


def _as_dict(message: Message) -> dict[str, Any]:
    optional = {
        "reasoning_content": message.reasoning,
        "name": message.name,
        "tool_calls": [_call_as_dict(call) for call in message.tool_calls],
        "tool_call_id": message.tool_call_id,
    }
    present = {key: value for key, value in optional.items() if value}
    return {"role": message.role, "content": message.content, **present}


def _call_as_dict(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        arguments = call.arguments
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def _system_as_user(messages: Sequence[Message]) -> list[Message]:
    return [replace(m, role="user") if m.role == "system" else m for m in messages]


def _alternating(messages: Sequence[Message]) -> list[Message]:
    """Turns of one speaker joined, and the user first."""
    turns: list[Message] = []
    for message in messages:
        previous = turns[-1].role if turns else "system"
        if turns and message.role == previous != "tool" and not turns[-1].tool_calls:
            joined = f"{turns.pop().content}\n\n{message.content}"
            turns.append(replace(message, content=joined))
        elif (previous, message.role) == ("system", "assistant"):
            turns += [Message("user", ""), message]
        else:
            turns.append(message)
    return turns
