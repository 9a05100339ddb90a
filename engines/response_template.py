"""Reading the replies of a family that we do not know, by the description that its makers ship.

transformers reads such a `response_template`. It gives no grammar, and a call only once it is
closed. So a request that needs a grammar is served as if there were no description.
"""

import copy
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from transformers.utils.chat_parsing import ResponseParser

from tokendial.core.errors import GenerationError, InvalidRequest
from tokendial.core.events import FinishReason, Token, ToolCallDelta
from tokendial.core.messages import Message
from tokendial.core.model_card import ModelCard
from tokendial.core.prompt.formats.base import Options, PromptFormat, Tools
from tokendial.core.prompt.prompter import Prompt, Prompter
from tokendial.core.reply_reader import ReplyReader
from tokendial.core.request import Request
from tokendial.core.text.thinking import Stage
from tokendial.core.tokenizer import Tokenizer
from tokendial.core.tools.arguments import dump_arguments
from tokendial.core.tools.calls import new_call_id
from tokendial.core.tools.offer import offered_tools

log = logging.getLogger(__name__)
THINKING_FIELDS = ("reasoning_content", "reasoning", "thinking")


def described_prompter(
    card: ModelCard, tokenizer: Tokenizer, format: PromptFormat, context: int
) -> Prompter | None:
    """`None` if transformers cannot use the description."""
    description = dict(card.response_template or {})
    try:
        ResponseParser(description, prefix="")
    except Exception as error:  # the file is a stranger's, and can fail in any way
        log.warning("The response_template of %s is left unused: %s", card.name, error)
        return None
    format = copy.copy(format)
    format.stops = ()  # what follows an answer in the template may also follow a thought
    prompter = _DescribedPrompter(tokenizer, format, card.end_ids, context)
    prompter.description = description
    return prompter


class _DescribedPrompter(Prompter):
    description: dict[str, Any]

    def reader(self, request: Request, prompt: Prompt) -> ReplyReader:
        if not self._applies(request):
            return super().reader(request, prompt)
        if request.thinking_budget is not None:
            raise InvalidRequest("This model's thinking cannot be cut short.", "thinking_budget")
        tools: list[Any] = [dict(tool) for tool in offered_tools(request)]
        parser = ResponseParser(self.description, prefix=prompt.text, tools=tools)
        return _DescribedReader(prompt.stops, parser, request)

    def _applies(self, request: Request) -> bool:
        needs_grammar = request.constrained or request.tool_choice == "required"
        if needs_grammar or request.prompt_format or not request.messages:
            return False
        return bool(offered_tools(request)) or not self.format.thinks

    def _markup(self, request: Request) -> frozenset[str]:
        return frozenset(self.markers) if self._applies(request) else super()._markup(request)

    def _grammar(self, request: Request, stage: Stage) -> str | None:
        return None if self._applies(request) else super()._grammar(request, stage)

    def _render(
        self, request: Request, messages: Sequence[Message], tools: Tools, options: Options
    ) -> str:
        if self._applies(request):
            return self._format(request).render(messages, tools, options)
        return super()._render(request, messages, tools, options)


class _DescribedReader(ReplyReader):
    def __init__(self, stops: Sequence[str], parser: ResponseParser, request: Request) -> None:
        super().__init__(stops)
        self._parser = parser
        self._names = {tool["name"] for tool in offered_tools(request)}
        self._parallel = request.parallel_tool_calls
        self._count = 0

    @property
    def reason(self) -> FinishReason:
        return "tool_calls" if self._count else "stop"

    def _sort(self, text: str, *, last: bool, whole: bool = True) -> Token:
        try:
            events = self._parser.feed(text)
            if last and whole:  # the parser would close a call that was cut off
                events += self._parser.finalize()[1]
        except ValueError as error:
            raise GenerationError(f"The model's reply could not be read: {error}") from None
        chunks = [event for event in events if event["type"] == "region_chunk"]
        closed = [event for event in events if event["type"] == "region_close"]
        return Token(
            "".join(chunk["text"] for chunk in chunks if chunk["field"] == "content"),
            reasoning="".join(c["text"] for c in chunks if c["field"] in THINKING_FIELDS),
            calls=tuple(
                call
                for event in closed
                if event["field"] == "tool_calls"
                for call in self._calls_in(event["value"])
            ),
        )

    def _calls_in(self, value: object) -> Iterator[ToolCallDelta]:
        for call in value if isinstance(value, list) else [value]:
            match call.get("function", call) if isinstance(call, Mapping) else None:
                case {"name": str(name), "arguments": dict(arguments)} if name in self._names:
                    if self._parallel or not self._count:
                        self._count += 1
                        text = dump_arguments(arguments)
                        yield ToolCallDelta(self._count - 1, text, new_call_id(), name)
