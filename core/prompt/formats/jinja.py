"""A model's own chat template."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tokendial.core.errors import InvalidRequest, ModelError
from tokendial.core.messages import Message
from tokendial.core.prompt.formats import turns
from tokendial.core.prompt.formats.base import Options, PromptFormat, Tools
from tokendial.core.prompt.formats.fallback_prompt import with_lesson
from tokendial.core.prompt.formats.probing import Probe
from tokendial.core.prompt.formats.renderer import FIX, Renderer
from tokendial.core.prompt.formats.sandbox import Runaway
from tokendial.core.tools.arguments import parse_arguments


class ChatTemplate(PromptFormat):
    """Renders as transformers does, and bends a conversation to fit a strict template."""

    name = "template"

    def __init__(
        self,
        source: str,
        *,
        bos: str = "",
        eos: str = "",
        controls: Collection[str] = (),
        for_tools: str | None = None,
    ) -> None:
        try:
            probe = Probe(Renderer.of(source, bos, eos))
            self.family, self._tool_use = probe.family()
            self._renderer = probe.with_reasoning(self.family.thinking)
            self.thinks = probe.mentions(self.family.thinking)
            self.thinking_options = probe.thinking_options()
            self.stops = probe.end_of_turn(controls, self.family.thinking)
            self.spaced = probe.spaces_answer()
            self.image_mark = probe.image_mark()
            self._takes_system = probe.takes_system()
        except Runaway as error:
            raise ModelError(f"{error} {FIX}") from None
        self.source = source + (for_tools or "")
        self.parallel_calls = self._tool_use.several_calls
        self._for_tools = for_tools and ChatTemplate(for_tools, bos=bos, eos=eos, controls=controls)

    def for_tools(self) -> PromptFormat:
        return self._for_tools or self

    def render(self, messages: Sequence[Message], tools: Tools, options: Options) -> str:
        if not self.image_mark and any(message.images for message in messages):
            messages = [replace(message, images=()) for message in messages]
        if style := self.family.calls:
            messages = turns.with_ids_for(style, messages)
            if not self._tool_use.calls:
                messages = [turns.calls_as_text(style, message) for message in messages]
            elif not self._tool_use.several_calls:
                messages = turns.one_call_a_turn(messages)
            if not self._tool_use.tools:
                messages = with_lesson(messages, tools, style)
        options = self.thinking_options.translate(options)
        refusals = []
        for attempt, shown in self._attempts(messages, tools):
            try:
                return self._renderer.render(attempt, shown, options)
            except Runaway:
                raise
            except Exception as error:  # a template can raise anything
                refusals.append(str(error)[:300])
        for call in (call for message in messages for call in message.tool_calls):
            if not isinstance(parse_arguments(call.arguments), dict):
                fix = "If it was cut off, leave it out."
                message = f"The arguments of a past call of {call.name} are no JSON object. {fix}"
                raise InvalidRequest(message, "messages")
        raise InvalidRequest(f"The model's chat template refused this: {refusals[0]}", "messages")

    def _attempts(
        self, messages: Sequence[Message], tools: Tools
    ) -> Iterator[tuple[Sequence[Message], Tools]]:
        """The conversation as it is, then in ever plainer forms."""
        described = [{**tool, **_described(tool)} for tool in tools]
        if self._takes_system or all(message.role != "system" for message in messages):
            yield messages, tools
            if tools or any(message.reasoning for message in messages):
                yield [replace(m, reasoning="") if m.content else m for m in messages], described
        if self._takes_system:
            yield turns.alternating(messages), described
        yield turns.alternating(turns.system_as_user(messages)), described


def _described(tool: Mapping[str, Any]) -> dict[str, Any]:
    """What OpenAI's API lets a tool leave out, and some templates take for granted."""
    given = tool.get("parameters")
    parameters = {
        "type": "object",
        "properties": {},
        **(given if isinstance(given, Mapping) else {}),
    }
    if isinstance(properties := parameters["properties"], Mapping):
        parameters["properties"] = {
            name: {"description": "", **schema} if isinstance(schema, Mapping) else schema
            for name, schema in properties.items()
        }
    return {"description": tool.get("description") or "", "parameters": parameters}
