"""A model's own chat template."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from tokendial.core.errors import InvalidRequest, ModelError
from tokendial.core.messages import Message, ToolCall
from tokendial.core.prompt.formats import turns
from tokendial.core.prompt.formats.base import Options, PromptFormat, Tools
from tokendial.core.prompt.formats.sandbox import Runaway, SandboxedTemplate
from tokendial.core.text.thinking import CLOSE, OPEN
from tokendial.core.tools.arguments import parse_arguments
from tokendial.core.tools.styles import CallStyle, style_of

_ONE, _TWO, _THREE = "probe-one", "probe-two", "probe-three"
_FIX = "Choose another format with --prompt-format."


class ChatTemplate(PromptFormat):
    """Renders as transformers does, and bends a conversation to fit a strict template.

    What the template can do is learned by rendering a few small conversations.
    """

    name = "template"

    def __init__(
        self, source: str, *, bos: str = "", eos: str = "", controls: Collection[str] = ()
    ) -> None:
        if not source.strip():
            raise ModelError(f"The chat template is empty. {_FIX}")
        try:
            self._template = SandboxedTemplate(source)
        except Exception as error:  # Python's compiler has its say after Jinja's
            raise ModelError(f"The chat template is not valid Jinja: {error}. {_FIX}") from None
        self._tokens = {"bos_token": bos, "eos_token": eos}
        self.thinks = OPEN in source or CLOSE in source
        self.thinking_switch = "enable_thinking" in source
        self._takes_system = _ONE in self._probe(Message("system", _ONE), Message("user", _TWO))
        self.stops = self._end_of_turn(controls)
        self.call_style = self._call_style()

    def render(self, messages: Sequence[Message], tools: Tools, options: Options) -> str:
        if self.call_style and self.call_style.short_ids:
            messages = [turns.with_short_ids(message) for message in messages]
        refusals = []
        for attempt in self._attempts(messages):
            try:
                return self._render(attempt, tools, options)
            except Runaway:
                raise
            except Exception as error:  # a template can raise anything
                refusals.append(str(error)[:300])
        raise InvalidRequest(f"The model's chat template refused this: {refusals[0]}", "messages")

    def _attempts(self, messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
        """The conversation as it is, then in ever plainer forms."""
        if self._takes_system:
            yield messages
            yield turns.alternating(messages)
        elif all(message.role != "system" for message in messages):
            yield messages
        if self._takes_system and any(len(message.tool_calls) > 1 for message in messages):
            yield turns.one_call_a_turn(messages)
        yield turns.alternating(turns.system_as_user(messages))

    def _render(self, messages: Sequence[Message], tools: Tools, options: Options) -> str:
        conversation = {
            "messages": [_as_dict(message) for message in messages],
            "tools": [{"type": "function", "function": dict(tool)} for tool in tools] or None,
            "add_generation_prompt": True,
        }
        return self._template.render({"documents": None, **options, **self._tokens, **conversation})

    def _probe(self, *messages: Message, tools: Tools = ()) -> str:
        try:
            return self._render(messages, tools, {})
        except Runaway as error:
            raise ModelError(f"{error} {_FIX}") from None
        except Exception:
            return ""

    def _end_of_turn(self, controls: Collection[str]) -> tuple[str, ...]:
        """What the template writes after an assistant's words."""
        chat = Message("user", _ONE), Message("assistant", _TWO), Message("user", _THREE)
        between = self._probe(*chat).partition(_TWO)[2].partition(_THREE)[0]
        if not (marker := between.strip()):
            return ()
        if names := [name for name in controls if name.strip() and marker.startswith(name)]:
            return (max(names, key=len),)
        return ("\n" * between.startswith("\n") + marker.partition("\n")[0],)

    def _call_style(self) -> CallStyle | None:
        """A style counts only if the template also shows the tools and their results."""
        parameters = {"type": "object", "properties": {"a": {"type": "string", "description": "a"}}}
        text = self._probe(
            Message("user", _ONE),
            Message("assistant", "", tool_calls=(ToolCall("123456789", "probe", '{"a": "b"}'),)),
            Message("tool", _TWO, name="probe", tool_call_id="123456789"),
            tools=[{"name": "probe", "description": _THREE, "parameters": parameters}],
        )
        return style_of(text, "probe") if _TWO in text and _THREE in text else None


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
    function = {"name": call.name, "arguments": parse_arguments(call.arguments)}
    return {"id": call.id, "type": "function", "function": function}
