"""What a reply must look like, in llguidance's Lark syntax."""

from tokendial.core.request import Request
from tokendial.core.text.markup import spellings, usual
from tokendial.core.text.thinking import Stage, ThinkingStyle
from tokendial.core.tokenizer import Tokenizer
from tokendial.core.tools.argument_rules import arguments_for
from tokendial.core.tools.constraints import constraint_rule
from tokendial.core.tools.lark import ANY, Lark
from tokendial.core.tools.schemas import answer_rule
from tokendial.core.tools.styles import CallStyle


def reply_grammar(
    request: Request,
    thinking: ThinkingStyle,
    calls: CallStyle | None,
    tokenizer: Tokenizer,
    *,
    stage: Stage,
    parallel: bool,
) -> str | None:
    """`None` if any reply will do. `calls` is `None` if no tool may be called.

    Raises `InvalidRequest` for a schema or a constraint that cannot be enforced.
    """
    if not request.constrained and calls is None:
        return None
    lark = Lark(tokenizer, thinking.markers.union(calls.markers if calls else ()))
    from_name = _calls(lark, request, calls, parallel) if calls else ""
    body = _Body(lark, request, thinking, stage).rule(calls, from_name)
    if thinking.filler:
        body += f" {lark.markup(usual(thinking.filler))}?"
    thoughtful = [f"{lark.until(thinking.close.strip())} /\\n{{0,3}}/ {body}"]
    if calls and calls.ends_thought:
        thoughtful.append(f"{lark.until(calls.start)} {from_name}")
    if stage == "thinking":
        body = lark.rule(*thoughtful)
    elif stage == "start":
        opener = lark.markup("\n", thinking.open.strip())
        body = lark.rule(body, f"{opener} {lark.rule(*thoughtful)}")
    lark.define("start", body)
    return str(lark)


def _calls(lark: Lark, request: Request, style: CallStyle, parallel: bool) -> str:
    """Everything from the first call's name on."""
    # With no opener before it, a call parts from prose only after the name, so the head joins it.
    head, own_head = ("", style.head) if style.bare else (style.head, "")
    call = lark.rule(
        *(
            lark.markup(own_head, tool["name"], style.neck, exact=style.bare)
            + f" {arguments_for(lark, tool, style.arguments)} {lark.markup(style.tail)}"
            for tool in request.tools
        )
    )
    between = style.between if parallel else None
    more = "" if between is None else f"({lark.markup(between, head)} {call})*"
    ending = lark.markup(style.closer, "" if style.bare else "\n")
    return lark.rule(f"{call} {more} {ending}")


class _Body:
    """All that follows the thought: an answer, calls, or some words and then calls."""

    def __init__(self, lark: Lark, request: Request, style: ThinkingStyle, stage: Stage) -> None:
        self._lark, self._request, self._style = lark, request, style
        self._not_prose = ["\n" + style.open.strip()] * (stage == "start")
        self._inside = stage == "answering"
        self._always_wrapped = bool(usual(style.answer_open))
        wrappers = tuple(text and f"\n{text}" for text in spellings(style.answer_open))
        self._opening = lark.markup("" if self._inside else wrappers)

    def rule(self, style: CallStyle | None, from_name: str) -> str:
        lark, request = self._lark, self._request
        required, closing = request.tool_choice == "required", self._style.answer_close
        options = []
        if request.constrained and not required:
            held = request.constraint
            answer = lark.rule(
                constraint_rule(held) if held else answer_rule(request.json_schema or {})
            )
            options.append(f"{self._opening} {answer} {lark.markup((closing, ''))}")
        if style:
            head = "" if style.bare else style.lead + style.head
            opened = lark.markup("\n", style.opener, head) + f" {from_name}"
            if not (request.constrained or required):
                options += self._with_prose(style, head, from_name, opened)
            if self._always_wrapped:  # the answer may be there, and empty
                options.append(f"{self._opening} {lark.markup(closing)} {opened}")
            if style.bare:
                options.append(from_name)
            if not (self._inside or (style.bare and required)):
                options.append(opened)
        return lark.rule(*options)

    def _with_prose(self, style: CallStyle, head: str, from_name: str, opened: str) -> list[str]:
        lark = self._lark
        prose = ANY if self._always_wrapped else lark.without_start(self._not_prose)
        if style.bare:
            starts = [style.head + tool["name"] + usual(style.neck) for tool in self._request.tools]
            prose = lark.without_start(starts, prose, exact=True)
        if self._always_wrapped:
            closed = lark.until(self._style.answer_close, prose)
            return [f"{self._opening} {prose}", f"{self._opening} {closed} ({opened})?"]
        triggers = (
            f"{lark.until(opener, prose)} {lark.markup(head)}"
            if opener
            else lark.until(head, prose)
            for opener in spellings(style.opener)
        )
        return [prose, *(f"{trigger} {from_name}" for trigger in triggers)]
