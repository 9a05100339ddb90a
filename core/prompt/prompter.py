"""From a request to the tokens that the model reads."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, cast

from tokendial.core.errors import ContextOverflow, InvalidRequest
from tokendial.core.events import Event, Notice, Started
from tokendial.core.images import Image
from tokendial.core.messages import Message
from tokendial.core.prompt.escaping import Escaper, unescape
from tokendial.core.prompt.formats import fallback_prompt, named_format
from tokendial.core.prompt.formats.base import Options, PromptFormat, Tools, with_one_bos
from tokendial.core.prompt.formats.sandbox import Runaway
from tokendial.core.prompt.image_tokens import (
    ImageTokens,
    PlacedImage,
    images_in,
    place,
    render_with_images,
)
from tokendial.core.reply_reader import ReplyReader
from tokendial.core.request import Request
from tokendial.core.text.detokenizer import Detokenizer
from tokendial.core.text.markup import pattern
from tokendial.core.text.thinking import THINK, Stage, ThinkingSplitter
from tokendial.core.tokenizer import Tokenizer
from tokendial.core.tools.calls import CallReader
from tokendial.core.tools.grammar import reply_grammar
from tokendial.core.tools.offer import offered_tools
from tokendial.core.tools.styles import CallStyle
from tokendial.core.unicode import well_formed

_LONG_TEXT, _SLICE = 65_536, 2_048  # characters
_TAG = re.compile(r"<\S{2,}>|\[\S{2,}\]")


@dataclass(frozen=True, slots=True, kw_only=True)
class Prompt:
    """A request's input, ready to run, and what will end its reply."""

    text: str
    ids: tuple[int, ...]
    start_ids: tuple[int, ...]
    """The forced start of the reply."""
    end_ids: frozenset[int]
    stops: tuple[str, ...]
    stage: Stage = "thought"
    """Whether the reply may think first, or begins within a thought."""
    dropped: int = 0
    """How many old messages were left out."""
    grammar: str | None = None
    """What the reply must match, thinking included, in llguidance's Lark syntax."""
    images: tuple[PlacedImage, ...] = ()

    def opening(self, request: Request) -> list[Event]:
        """The events that a stream begins with."""
        started = Started(
            sampling=request.sampling,
            prompt=self.text,
            prompt_ids=self.ids,
            images=tuple(placed.image.digest for placed in self.images),
        )
        if not self.dropped:
            return [started]
        what = f"{self.dropped} oldest messages were" if self.dropped > 1 else "oldest message was"
        text = f"The context is full, so the {what} left out."
        return [started, Notice("dropped_messages", text, self.dropped)]


class _Fitted(NamedTuple):
    """As much of a conversation as fits the context."""

    text: str
    ids: list[int]
    dropped: int
    images: Sequence[Image]


class Prompter:
    """Prepares the prompts of one model, and the readers of its replies."""

    image_tokens: ImageTokens | None = None
    """Set it for a model that can see."""

    def __init__(
        self, tokenizer: Tokenizer, format: PromptFormat, end_ids: frozenset[int], context: int
    ) -> None:
        self.tokenizer = tokenizer
        self.format = format
        self.context = context
        added = _markers_of(format, tokenizer)
        self.markers = {**{name: tokenizer.added[name] for name in added}, **tokenizer.controls}
        """Every token that is markup to this model, by name."""
        ends = map(self.markers.get, (*format.stops, *format.family.ends))
        named = {*end_ids, tokenizer.eos, *ends}
        self.end_ids = frozenset(
            t for t in named if t is not None and 0 <= t < len(tokenizer.pieces)
        )
        self._escaper = Escaper(tokenizer, added)

    def prepare(self, request: Request) -> Prompt:
        """Raises `ContextOverflow` if there would be no room for a reply."""
        format = self._format(request)
        start = self._reply_start(request)
        dropped, images = 0, request.images
        if request.messages:
            text, ids, dropped, images = self._fit(request, format, len(start))
        elif isinstance(request.prompt, str):
            text = request.prompt
            self._refuse_if_huge(text)
            ids = self.tokenizer.encode(text, controls=True)
            ids = with_one_bos(ids, self.tokenizer) if self.tokenizer.adds_bos or not ids else ids
        else:
            ids = self._checked(cast("Sequence[int]", request.prompt), "prompt")
            text = self.tokenizer.decode(ids)
        if not ids:
            raise InvalidRequest("The prompt is empty.", "prompt")
        stage = _stage(text, format) if request.messages else "thought"
        if request.messages:
            start = self._way_to_answer(request, stage) + start
        if len(ids) + len(start) + (not request.prefill_only) > self.context:
            raise ContextOverflow(len(ids) + len(start), self.context)
        self._checked(list(request.sampling.logit_bias), "logit_bias")
        self._checked(request.stop_token_ids, "stop_token_ids")

        controls = self.markers
        forced = request.tool_choice == "required"
        stops = request.sampling.stop
        if request.messages and not (request.constrained or forced):  # the answer may hold one
            stops += tuple(stop for stop in format.stops if stop not in controls)
        named_ends = {controls[stop] for stop in format.stops if stop in controls}
        special = self.tokenizer.controls
        named_ends |= {special[stop] for stop in stops if stop in special}
        return Prompt(
            text=text,
            ids=tuple(ids),
            start_ids=tuple(start),
            end_ids=self.end_ids | named_ends,
            stops=stops,
            stage=stage,
            dropped=dropped,
            grammar=self._grammar(request, stage),
            images=place(images, ids, seeing, self.tokenizer)
            if (seeing := self.image_tokens)
            else (),
        )

    def detokenizer(self, request: Request) -> Detokenizer:
        return Detokenizer(
            self.tokenizer,
            skip_controls=request.skip_special_tokens,
            keep=self._markup(request),
            starts_text=bool(request.messages) and not self._format(request).sliced,
            spaced=self._format(request).spaced,
        )

    def reader(self, request: Request, prompt: Prompt) -> ReplyReader:
        if not request.messages:
            return ReplyReader(prompt.stops)
        format, calls = self._format(request), None
        if style := self._call_style(request):
            calls = CallReader(style, request.tools, parallel=request.parallel_tool_calls)
        call = pattern(style.start) if style and style.ends_thought else ""
        return ReplyReader(
            prompt.stops,
            ThinkingSplitter(format.family.thinking, prompt.stage, call),
            calls,
            format.cleanup() if format.cleanup and not request.constrained else None,
        )

    def end_of_thought(self, request: Request) -> list[int]:
        """The tokens that close a thought which has used up its budget."""
        style = self._format(request).family.thinking
        # With tools, the model may still choose between a call and an answer.
        closing = style.close if offered_tools(request) else style.way_to_answer("thinking")
        return self.tokenizer.encode_continuation(closing, controls=True)

    def _format(self, request: Request) -> PromptFormat:
        format = named_format(request.prompt_format) if request.prompt_format else self.format
        return format.for_tools() if offered_tools(request) else format

    def _call_style(self, request: Request) -> CallStyle | None:
        """How the reply may call a tool, if it may."""
        if not offered_tools(request):
            return None
        return self._format(request).family.calls or fallback_prompt.STYLE

    def _markup(self, request: Request) -> frozenset[str]:
        """The markers that the reply's reader looks for."""
        style = self._call_style(request)
        thinking = self._format(request).family.thinking.markers
        return thinking | style.markers if style else thinking

    def _grammar(self, request: Request, stage: Stage) -> str | None:
        format = self._format(request)
        # Made to call, a model that never learned how does not know when to stop either.
        untaught = request.tool_choice == "required" and not format.family.calls
        return reply_grammar(
            request,
            format.family.thinking if request.messages else THINK,
            self._call_style(request),
            self.tokenizer,
            stage=stage,
            parallel=request.parallel_tool_calls and format.parallel_calls and not untaught,
        )

    def _render(
        self, request: Request, messages: Sequence[Message], tools: Tools, options: Options
    ) -> str:
        format = self._format(request)
        if format.family.calls:
            return format.render(messages, tools, options)
        return format.render(fallback_prompt.with_tool_prompt(messages, tools), (), options)

    def _way_to_answer(self, request: Request, stage: Stage) -> list[int]:
        """Words that a reply must start with are its answer's, unless they are about thinking."""
        text, style = request.reply_start, self._format(request).family.thinking
        if not (text and isinstance(text, str)) or any(mark in text for mark in style.markers):
            return []
        markup = style.way_to_answer(stage)
        return self.tokenizer.encode_continuation(markup, controls=True) if markup else []

    def _fit(self, request: Request, format: PromptFormat, start: int) -> _Fitted:
        shown = [{k: v for k, v in t.items() if k != "strict"} for t in offered_tools(request)]
        options = request.template_options
        if request.thinking_budget is not None:  # some templates tell the model of it
            options = {"thinking_budget": request.thinking_budget, **options}
        messages, tools, options = self._escaper.escape((list(request.messages), shown, options))

        def render(turns: Sequence[Message]) -> str:
            return self._render(request, turns, tools, options)

        @cache
        def without(cut: int) -> _Fitted:
            system = [message for message in messages[:cut] if message.role == "system"]
            kept = system + messages[cut:]
            self._refuse_if_huge("".join(message.content for message in kept))
            if (images := images_in(kept)) and (tokens := self.image_tokens):
                mark = (
                    tokens.mark or format.image_mark or self.tokenizer.decode([tokens.placeholder])
                )
                text = render_with_images(render, kept, tokens, mark)
            else:
                text = render(kept)
            text = well_formed(text)  # a template is a stranger's text too
            self._refuse_if_huge(text)
            ids = format.frame(self._escaper.encode(text), self.tokenizer)
            return _Fitted(unescape(text), ids, cut - len(system), images)

        if request.overflow == "refuse":
            return without(0)
        room = min(request.sampling.max_tokens or self.context, self.context // 4)
        if start >= room:  # a shorter start is a branch, which must get its original's prompt
            room += start

        def fits(cut: int) -> bool:
            try:
                return len(without(cut).ids) + room <= self.context
            except (ContextOverflow, Runaway):  # some templates are quadratic in the turns
                return False

        if fits(0):
            return without(0)
        cuts = _cuts(messages, stride=self.context // 2)
        return without(cuts[bisect_left(cuts, True, hi=len(cuts) - 1, key=fits)])

    def _reply_start(self, request: Request) -> list[int]:
        if not isinstance(request.reply_start, str):
            return self._checked(request.reply_start, "reply_start")
        text = request.reply_start
        self._refuse_if_huge(text)
        if text[:1].strip() and request.messages and self._format(request).spaced:
            text = f" {text}"
        return self.tokenizer.encode_continuation(text) if text else []

    def _checked(self, ids: Sequence[int], field: str) -> list[int]:
        size = len(self.tokenizer.pieces)
        for token in ids:
            if not (isinstance(token, int) and 0 <= token < size):
                message = f"{field}: {token!r} is no token id. This model's are 0 to {size - 1}."
                raise InvalidRequest(message, field)
        return list(ids)

    def _refuse_if_huge(self, text: str) -> None:
        """Tokenising megabytes takes seconds, so stop counting once the context is far exceeded."""
        if len(text) <= _LONG_TEXT:
            return
        count, text = 0, unescape(text)
        for at in range(0, len(text), _SLICE):
            count += len(self.tokenizer.encode(text[at : at + _SLICE], controls=True))
            if count > 2 * self.context:
                size = count * len(text) // min(at + _SLICE, len(text))
                raise ContextOverflow(size, self.context, exact=False)


def _stage(prompt: str, format: PromptFormat) -> Stage:
    stage = format.family.thinking.stage_after(prompt)
    return "thought" if stage == "start" and not format.thinks else stage


def _markers_of(format: PromptFormat, tokenizer: Tokenizer) -> list[str]:
    """The tokens that are not special, and that the model knows as markup all the same."""
    families = format.family, format.for_tools().family
    declared = {name for family in families for name in family.markers}
    return [
        name
        for name in tokenizer.added
        if name in declared or (_TAG.fullmatch(name) and name in format.source)
    ]


def _cuts(messages: Sequence[Message], stride: int) -> list[int]:
    """User turns where a conversation may be made to begin, the last one always among them.

    They lie about `stride` bytes apart and stay put as the conversation grows. So several turns
    in a row begin at the same cut, and find their prefix in the cache.
    """
    cuts, since_cut, last = [], 0, 0
    for index, message in enumerate(messages):
        if message.role == "user":
            last = index
            if since_cut >= stride:
                cuts.append(index)
                since_cut = 0
        since_cut += message.weight
    return cuts if cuts[-1:] == [last] else [*cuts, last]
