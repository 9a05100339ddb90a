"""What a reply must look like, in llguidance's Lark syntax."""

from tokendial.core.request import Request
from tokendial.core.text.markup import spellings, usual
from tokendial.core.text.thinking import Stage, ThinkingStyle
from tokendial.core.tokenizer import Tokenizer
from tokendial.core.tools.argument_rules import arguments_for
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

    Raises `InvalidRequest` for a schema that cannot be enforced.
    """
    if request.json_schema is None and calls is None:
        return None
    lark = Lark(tokenizer, thinking.markers.union(calls.markers if calls else ()))
    body = _Body(lark, request, thinking, stage).rule(calls, parallel)
    if thinking.filler:
        body += f" {lark.markup(thinking.filler)}?"
    if stage in ("start", "thinking"):
        thought = f"{lark.until(thinking.close.strip())} /\\n{{0,3}}/"
        opener = lark.markup("\n", thinking.open.strip())
        body = f"{thought} {body}" if stage == "thinking" else f"({opener} {thought})? {body}"
    lark.define("start", body)
    return str(lark)


class _Body:
    """All that follows the thought: an answer, calls, or some words and then calls."""

    def __init__(self, lark: Lark, request: Request, style: ThinkingStyle, stage: Stage) -> None:
        self._lark, self._request, self._style = lark, request, style
        self._not_prose = ["\n" + style.open.strip()] * (stage == "start")
        self._inside = stage == "answering"
        self._always_wrapped = bool(usual(style.answer_open))
        wrappers = tuple(text and f"\n{text}" for text in spellings(style.answer_open))
        self._opening = lark.markup("" if self._inside else wrappers)

    def rule(self, style: CallStyle | None, parallel: bool) -> str:
        lark, request = self._lark, self._request
        required, closing = request.tool_choice == "required", self._style.answer_close
        options = []
        if request.json_schema is not None and not required:
            answer = lark.rule(answer_rule(request.json_schema))
            options.append(f"{self._opening} {answer} {lark.markup((closing, ''))}")
        if style:
            calls = self._calls(style, parallel)
            opened = lark.markup("\n", style.opener) + f" {calls}"
            if request.json_schema is None and not required:
                options += self._with_prose(style, calls, opened)
            if self._always_wrapped:  # the answer may be there, and empty
                options.append(f"{self._opening} {lark.markup(closing)} {opened}")
            if style.bare:
                options.append(calls)
            if not (self._inside or (style.bare and required)):
                options.append(opened)
        return lark.rule(*options)

    def _with_prose(self, style: CallStyle, calls: str, opened: str) -> list[str]:
        lark = self._lark
        prose = ANY if self._always_wrapped else lark.without_start(self._not_prose)
        if style.bare:
            starts = [style.head + tool["name"] + usual(style.neck) for tool in self._request.tools]
            prose = lark.without_start(starts, prose, exact=True)
        if self._always_wrapped:
            closed = lark.until(self._style.answer_close, prose)
            return [f"{self._opening} {prose}", f"{self._opening} {closed} ({opened})?"]
        return [prose, f"{lark.until(style.opener, prose)} {calls}"]

    def _calls(self, style: CallStyle, parallel: bool) -> str:
        """Everything that follows the opener."""
        lark = self._lark
        # With no opener before it, a call parts from prose only after the tool's name.
        head, own_head = ("", style.head) if style.bare else (style.head, "")
        call = lark.rule(
            *(
                lark.markup(own_head, tool["name"], style.neck, exact=style.bare)
                + f" {arguments_for(lark, tool, style.arguments)} {lark.markup(style.tail)}"
                for tool in self._request.tools
            )
        )
        between = style.between if parallel else None
        more = "" if between is None else f"({lark.markup(between, head)} {call})*"
        ending = lark.markup(style.closer, "" if style.bare else "\n")
        return lark.rule(f"{lark.markup(style.lead, head)} {call} {more} {ending}")
