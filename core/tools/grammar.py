"""What a reply must look like, in llguidance's Lark syntax."""

import json
import re
from collections.abc import Mapping
from typing import Literal

from tokendial.core.request import Request
from tokendial.core.text.thinking import CLOSE, OPEN
from tokendial.core.tools.schemas import answer_rule, arguments_rule
from tokendial.core.tools.styles import CallStyle

Thinking = Literal["never", "optional", "opened"]
_ANY = "/(?s:.*)/"


def reply_grammar(
    request: Request,
    style: CallStyle | None,
    controls: Mapping[str, int],
    *,
    thinking: Thinking,
    parallel: bool,
) -> str | None:
    """`None` if any reply will do. `style` is `None` if no tool may be called.

    Raises `InvalidRequest` for a schema that cannot be enforced.
    """
    schema, required = request.json_schema, request.tool_choice == "required"
    # A JSON schema cannot describe Python keywords, so these are held to one only when forced.
    if schema is None and (style is None or (style.python and not required)):
        return None
    lark = _Lark(controls)
    answers = []
    if schema is not None and not required:
        answers.append(lark.rule("json", answer_rule(schema)))
    if style:
        calls = _calls(lark, request, style, parallel)
        answers.append(f"{lark.text(style.opener)} {calls}")
        if style.bare:
            answers[-1:] = [calls] if required else [calls, answers[-1]]
        if schema is None and not required:
            prose = _prose(lark, request, style)
            answers += [prose, f"{lark.until(style.opener, prose)} {calls}"]
    answer = lark.rule("answer", " | ".join(answers))
    if thinking != "never":
        thought = f"{lark.until(CLOSE)} /\\n{{0,2}}/"
        opened = thinking == "opened"
        answer = f"{thought} {answer}" if opened else f"({lark.text(OPEN)} {thought})? {answer}"
    lark.rule("start", answer)
    return "\n".join(lark.lines)


def _calls(lark: "_Lark", request: Request, style: CallStyle, parallel: bool) -> str:
    """Everything that follows the opener."""
    before, after = ("(**", ")") if style.python else ("", "")
    options = [
        lark.text(style.head + tool["name"] + style.neck + before)
        + f" {lark.rule(f'arguments_{number}', arguments_rule(tool))} "
        + lark.text(after + style.tail)
        for number, tool in enumerate(request.tools)
    ]
    lark.rule("call", " | ".join(options))
    more = f"({lark.text(style.between)} call)*" if parallel and style.between else ""
    return lark.rule("calls", f"{lark.text(style.lead)} call {more} {lark.text(style.closer)}")


def _prose(lark: "_Lark", request: Request, style: CallStyle) -> str:
    """An answer with no call in it."""
    if not style.bare:
        return _ANY
    starts = [json.dumps(style.head + tool["name"] + style.neck) for tool in request.tools]
    return lark.rule("PROSE", f"{_ANY} & ~(({' | '.join(starts)}) {_ANY})")


class _Lark:
    """A grammar being written, for a vocabulary in which some markup is a control token."""

    def __init__(self, controls: Mapping[str, int]) -> None:
        self.lines: list[str] = []
        self._controls = controls

    def rule(self, name: str, body: str) -> str:
        self.lines.append(f"{name}: {body}")
        return name.partition("[")[0]

    def text(self, text: str) -> str:
        symbols, plain = [], ""
        for part in re.split(r"(<[^<>]+>|\[\w+\])", text):
            if part in self._controls:
                symbols += [json.dumps(plain), f"<[{self._controls[part]}]>"]
                plain = ""
            else:
                plain += part
        return " ".join(symbol for symbol in (*symbols, json.dumps(plain)) if symbol != '""')

    def until(self, marker: str, before: str = _ANY) -> str:
        """Text up to and including the first `marker`."""
        if marker in self._controls:
            return f"{before} {self.text(marker)}"
        return self.rule(f"until_{len(self.lines)}[lazy]", f"{before} {json.dumps(marker)}")
