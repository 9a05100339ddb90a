"""The `triton:` engine. Triton applies no chat template, so the prompt is written here."""

from contextlib import aclosing
from dataclasses import replace
from urllib.parse import quote

from tokendial.core.dials import Sampling
from tokendial.core.errors import (
    ContextOverflow,
    EngineUnavailable,
    GenerationError,
    InvalidRequest,
    ModelError,
)
from tokendial.core.events import Notice, Token
from tokendial.core.prompt.prompter import Prompt
from tokendial.core.request import Request
from tokendial.engines.base import Engine, EngineInfo, Feature
from tokendial.engines.models.fetch import fetch_text_files
from tokendial.engines.models.folder import FolderTokenizer, read_card
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Progress, Report
from tokendial.engines.prompting import format_info, make_prompter
from tokendial.engines.remote.address import Address
from tokendial.engines.remote.base import HttpEngine
from tokendial.engines.remote.client import Json
from tokendial.engines.remote.dials import only
from tokendial.engines.remote.no_tokenizer import prompter_without_tokenizer, without_ids
from tokendial.engines.remote.triton.backends import Ending, backend_for
from tokendial.engines.remote.writer import TextWriter
from tokendial.engines.stream import Stream

EXAMPLE = "triton:http://localhost:8000#MODEL"
REPLY_TOKENS_WITHOUT_TOKENIZER = 512
"""Both backends need a limit, and without a tokenizer the room that is left is unknown."""
NO_TEMPLATE = Notice(
    "no_template",
    "This model's chat template is unknown, so it was sent a plain transcript. "
    "Name its hub repo or folder with --remote-tokenizer.",
)


def open_model(source: str, options: EngineOptions, report: Report) -> Engine:
    address = Address.parse(source, EXAMPLE)
    if not address.model:
        raise ModelError(f"Name the model after the address, as in {EXAMPLE}.")
    return TritonEngine(f"triton:{source}", address, options, report)


class TritonEngine(HttpEngine):
    def __init__(self, id: str, address: Address, options: EngineOptions, report: Report) -> None:
        self._id = id
        self._url = f"{address.url.removesuffix('/v2')}/v2/models/{quote(address.model, safe='')}"
        self._guessing = not (options.remote_tokenizer or options.prompt_format)
        self._defaults = Sampling(max_tokens=REPLY_TOKENS_WITHOUT_TOKENIZER)
        if source := options.remote_tokenizer:
            folder = fetch_text_files(source, options, report)
            card = read_card(folder, source)
            trusted = source in options.trust_remote_code
            self.tokenizer = FolderTokenizer(folder, trust_remote_code=trusted)
            context = options.context_for(card.context)
            self._prompter = make_prompter(card, self.tokenizer, options, context)
            self._defaults = card.recommended
        else:
            self._prompter = prompter_without_tokenizer(options)
        report(Progress("Connecting"))
        super().__init__(address.url, options)

    async def _connect(self) -> EngineInfo:
        try:
            metadata = await self._client.fetch(self._url)
        except InvalidRequest as error:  # how some versions answer for an unknown model
            raise EngineUnavailable(str(error)) from None
        self._backend = backend_for(metadata)
        features: set[Feature] = {"raw_text", "reply_start"}
        return EngineInfo(
            id=self._id,
            context=self._prompter.context if self.tokenizer else None,
            dials=frozenset({*self._backend.dials, "stop", "max_tokens"}),
            features=frozenset(features | {"tools"} if self.tokenizer else features),
            defaults=only({*self._backend.dials, "max_tokens"}, self._defaults),
            **format_info(self._prompter.format),
        )

    def start(self, request: Request, stream: Stream) -> None:
        if request.tool_choice == "required":
            raise InvalidRequest("Triton cannot be made to call a tool. Use auto.", "tool_choice")
        prompt = self._prompter.prepare(self._defused(request))
        opening = prompt.opening(request)
        if self._guessing and request.messages and not request.prompt_format:
            opening.append(NO_TEMPLATE)
        ending = self._ending(request, prompt)
        reader = self._prompter.reader(request, prompt)
        writer = TextWriter(
            request, stream, reader, opening if self.tokenizer else without_ids(opening)
        )
        start = self._prompter.tokenizer.decode(prompt.start_ids)
        if start:
            writer.force(Token(start, piece=start.encode()))
        if self.tokenizer:
            writer.prompt_tokens = len(prompt.ids) + len(prompt.start_ids)
        body = self._backend.body(request, self._without_bos(prompt.text) + start, ending)
        self._relay.start(writer, lambda: self._answer(writer, body, ending))

    async def _answer(self, writer: TextWriter, body: Json, ending: Ending) -> None:
        try:
            await self._relay_reply(writer, body, ending)
        except ContextOverflow:
            raise
        except InvalidRequest as error:  # Triton answers 400 even when its model has crashed
            raise GenerationError(str(error)) from None

    async def _relay_reply(self, writer: TextWriter, body: Json, ending: Ending) -> None:
        reason = None
        async with aclosing(self._client.events(f"{self._url}/generate_stream", body)) as events:
            async for event in events:
                if (step := self._backend.read(event)) is None:
                    raise self._client.garbled()
                reason = step.finish_reason or reason
                writer.completion_tokens += step.tokens
                writer.prompt_tokens = step.prompt_tokens or writer.prompt_tokens
                if text := ending.without_end_token(step.text):
                    writer.write(Token(text, piece=text.encode()))
                if writer.stopped:
                    return writer.finish("stop")
        if reason == "abort":
            raise GenerationError(f"{self._client.name} aborted the reply.")
        ran_out = reason == "length" if reason else writer.completion_tokens >= ending.limit
        return writer.finish("length" if ran_out else "stop")

    def _ending(self, request: Request, prompt: Prompt) -> Ending:
        room = self._prompter.context - len(prompt.ids) - len(prompt.start_ids)
        ends = () if request.sampling.ignore_eos else sorted(prompt.end_ids)
        return Ending(
            limit=min(request.sampling.max_tokens or room, room),
            stops=prompt.stops,
            end_tokens={t: self._prompter.tokenizer.decode([t]) for t in ends},
        )

    def _defused(self, request: Request) -> Request:
        """Triton tokenises the whole text, so a control token that a user typed must be broken."""
        messages = []
        for message in request.messages:
            content, own = message.content, message.role == "assistant"
            for name in self._prompter.tokenizer.controls if own else self._prompter.markers:
                content = content.replace(name, f"{name[:1]}\N{ZERO WIDTH SPACE}{name[1:]}")
            messages.append(replace(message, content=content))
        return replace(request, prompt=messages) if messages else request

    def _without_bos(self, text: str) -> str:
        """The server's tokenizer adds its own."""
        tokenizer = self._prompter.tokenizer
        if tokenizer.adds_bos and tokenizer.bos is not None:
            return text.removeprefix(tokenizer.decode([tokenizer.bos]))
        return text
