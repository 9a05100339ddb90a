"""What a chat template can do, learned by rendering a few small conversations."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import get_args

import regex

from tokendial.core.families import FAMILIES, UNKNOWN, Family
from tokendial.core.images import Image
from tokendial.core.messages import Message, ToolCall
from tokendial.core.prompt.formats import turns
from tokendial.core.prompt.formats.base import Options, Tools
from tokendial.core.prompt.formats.renderer import ReasoningPlace, Renderer
from tokendial.core.prompt.formats.sandbox import Runaway
from tokendial.core.prompt.formats.thinking_options import ThinkingOptions
from tokendial.core.text.thinking import THINK, ThinkingStyle
from tokendial.core.tools.arguments import parse_arguments
from tokendial.core.tools.calls import CallReader, header_pattern
from tokendial.core.tools.styles import CallStyle

_QUESTION, _ANSWER, _THOUGHT, _RESULT = "probe-ask", "probe-say", "probe-muse", "probe-result"
_DESCRIPTION, _FIRST, _SECOND = "probe-tool", "probe-one", "probe-two"
_TOOL = {
    "name": "probe",
    "description": _DESCRIPTION,
    "parameters": {
        "type": "object",
        "properties": {"a": {"type": "string", "description": "a"}},
        "required": ["a"],
    },
}
_ASKED = Message("user", _QUESTION)
_MARK = regex.compile(r"(?:<[^<>\s]+>|\[[A-Z_]+\])+")


@dataclass(frozen=True, slots=True)
class ToolUse:
    """Which parts of a conversation with tools a template writes by itself."""

    tools: bool = False
    calls: bool = False
    several_calls: bool = True


class Probe:
    """Raises `Runaway`. Any other failure of the template counts as its writing nothing."""

    def __init__(self, renderer: Renderer) -> None:
        shapes = (renderer, replace(renderer, parts=True), replace(renderer, iterates_tools=True))
        asking = (shape for shape in shapes if _QUESTION in _try(shape, [_ASKED]))
        renderer = next(asking, renderer)
        calling = (
            replace(renderer, null_content=null, text_arguments=text)
            for null, text in product((False, True), repeat=2)
        )
        chat = _round_trip(_FIRST, words=_ANSWER)
        self._renderer = next((r for r in calling if _FIRST in _try(r, chat, [_TOOL])), renderer)
        self._with_call = self._calling(_FIRST)
        thinking = self._render([_ASKED], options={"enable_thinking": True})
        self._writings = renderer.source + thinking + self._with_call

    def takes_system(self) -> bool:
        return _ANSWER in self._render([Message("system", _ANSWER), _ASKED])

    def spaces_answer(self) -> bool:
        prompt = self._render([_ASKED])
        return f"{prompt} {_ANSWER}" in self._render([_ASKED, Message("assistant", _ANSWER)])

    def image_mark(self) -> str:
        """What the template adds to a turn for each picture."""
        picture = Image(b"", 1, 1, "")
        one, two = (self._render([replace(_ASKED, images=(picture,) * n)]) for n in (1, 2))
        if _QUESTION not in one or "'type'" in one:  # it prints the list of parts as it is
            return ""
        added = len(two) - len(one)
        parting = next((at for at, letter in enumerate(one) if two[at : at + 1] != letter), 0)
        starts = range(parting, max(parting - 2 * added, -1), -1)
        marks = (two[at : at + added].strip() for at in starts)
        return next((mark for mark in marks if _MARK.fullmatch(mark) and mark in one), "")

    def mentions(self, style: ThinkingStyle) -> bool:
        return any(mark.strip() in self._writings for mark in (style.open, style.close))

    def thinking_options(self) -> ThinkingOptions:
        source = self._renderer.source
        return ThinkingOptions.of(source, lambda options: self._render([_ASKED], options=options))

    def family(self) -> tuple[Family, ToolUse]:
        """The one whose reader gets back the call that the template writes, if it writes one."""
        signed = [f for f in FAMILIES if any(sign in self._writings for sign in f.signs)]
        use = ToolUse(tools=_DESCRIPTION in self._with_call, calls=_FIRST in self._with_call)
        if use.calls:
            writers = (f for f in (*signed, *FAMILIES) if f.calls and self._writes(f.calls))
            family = next(writers, None)
            use = replace(use, several_calls=_SECOND in self._calling(_FIRST, _SECOND))
        else:
            family = next((f for f in signed if f.calls and use.tools), None)
        if family is None or _RESULT not in self._with_call:
            thinkers = (f for f in signed if f.thinking != THINK and self.mentions(f.thinking))
            family, use = replace(next(thinkers, UNKNOWN), calls=None), ToolUse()
        if not self.mentions(family.thinking):  # a model may be taught to think after the fact
            family = replace(family, thinking=THINK)
        return family, use

    def with_reasoning(self, style: ThinkingStyle) -> Renderer:
        """A renderer that puts past thinking where this template looks for it."""
        turn = Message("assistant", "", reasoning=_THOUGHT, tool_calls=_calls(_FIRST))
        marked = regex.compile(rf"{regex.escape(style.open.strip())}\s*{_THOUGHT}")
        for place in get_args(ReasoningPlace):
            renderer = replace(self._renderer, reasoning=place)
            if marked.search(_try(renderer, [_ASKED, turn], [_TOOL], {"enable_thinking": True})):
                return renderer
        return self._renderer

    def end_of_turn(self, controls: Collection[str], style: ThinkingStyle) -> tuple[str, ...]:
        """What the template writes after an assistant's words, unless a reply may go on there."""
        chat = [_ASKED, Message("assistant", _ANSWER), Message("user", _RESULT)]
        between = self._render(chat).partition(_ANSWER)[2].partition(_RESULT)[0]
        marker = between.strip()
        if not marker or marker.startswith(tuple(style.markers)):
            return ()
        if names := [name for name in controls if name.strip() and marker.startswith(name)]:
            return (max(names, key=len),)
        return ("\n" * between.startswith("\n") + marker.partition("\n")[0],)

    def _writes(self, style: CallStyle) -> bool:
        text = self._calling(_FIRST, style=style) if style.ids == "named" else self._with_call
        turn = text.partition(_QUESTION)[2]
        if style.bare and (found := regex.search(header_pattern(style, ["probe"]), turn)):
            turn = turn[found.start() :]
        _, calls = CallReader(style, [_TOOL], parallel=False).feed(turn)
        return [parse_arguments(call.arguments) for call in calls] == [{"a": _FIRST}]

    def _calling(self, *values: str, style: CallStyle | None = None) -> str:
        chat = _round_trip(*values)
        return self._render(turns.with_ids_for(style, chat) if style else chat, [_TOOL])

    def _render(
        self, messages: Sequence[Message], tools: Tools = (), options: Options | None = None
    ) -> str:
        return _try(self._renderer, messages, tools, options)


def _calls(*values: str) -> tuple[ToolCall, ...]:
    return tuple(ToolCall(f"{n:09}", "probe", f'{{"a": "{v}"}}') for n, v in enumerate(values))


def _round_trip(*values: str, words: str = "") -> list[Message]:
    calls = _calls(*values)
    results = (Message("tool", _RESULT, name="probe", tool_call_id=call.id) for call in calls)
    return [_ASKED, Message("assistant", words, tool_calls=calls), *results]


def _try(
    renderer: Renderer,
    messages: Sequence[Message],
    tools: Tools = (),
    options: Options | None = None,
) -> str:
    try:
        return renderer.render(messages, tools, options or {})
    except Runaway:
        raise
    except Exception:
        return ""
