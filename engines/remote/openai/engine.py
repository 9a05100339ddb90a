"""The `openai:` engine: LMDeploy, vLLM, llama-server, Ollama, or any server with OpenAI's API."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace
from urllib.parse import urlsplit

from pydantic import ValidationError

from tokendial.core.errors import ContextOverflow, GenerationError, InvalidRequest
from tokendial.core.events import Event, FinishReason, Notice, Started, Token
from tokendial.core.messages import Message
from tokendial.core.reply_reader import ReplyReader
from tokendial.core.request import Request
from tokendial.core.text.thinking import Stage, ThinkingSplitter
from tokendial.engines.base import Engine, EngineInfo, Feature
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Progress, Report
from tokendial.engines.prompting import format_info
from tokendial.engines.remote.address import Address
from tokendial.engines.remote.base import HttpEngine
from tokendial.engines.remote.client import Json
from tokendial.engines.remote.no_tokenizer import prompter_without_tokenizer, without_ids
from tokendial.engines.remote.openai.bodies import chat_body, text_body
from tokendial.engines.remote.openai.chunks import Chunk, as_sent, from_vocabulary, tokens_of
from tokendial.engines.remote.openai.dialects import LMDEPLOY, VLLM
from tokendial.engines.remote.openai.discovery import discover
from tokendial.engines.remote.writer import TextWriter
from tokendial.engines.stream import Stream

REASONS: dict[str, FinishReason] = {"length": "length", "tool_calls": "tool_calls"}
BROKEN_OFF = ("abort", "error", "content_filter")
OWN_TEMPLATE = Notice("own_template", "This server always applies the model's own chat template.")


def open_model(source: str, options: EngineOptions, report: Report) -> Engine:
    url, model = Address.parse(source, "openai:http://localhost:8080/v1")
    report(Progress("Connecting"))
    address = Address(url if urlsplit(url).path else f"{url}/v1", model)
    return OpenAIEngine(f"openai:{source}", address, options)


class OpenAIEngine(HttpEngine):
    """Messages go to the server's own template, unless a prompt format is asked for."""

    def __init__(self, id: str, address: Address, options: EngineOptions) -> None:
        self._id = id
        self._wanted = address.model
        self._prompter = prompter_without_tokenizer(options)
        self._image_size = options.image_size
        self._own_format = options.prompt_format is not None
        super().__init__(address.url, options)

    async def _connect(self) -> EngineInfo:
        self._offer = offer = await discover(self._client, self._wanted)
        dialect = offer.dialect
        self._own_format &= dialect.raw_text
        features: dict[Feature, bool] = {
            "raw_text": dialect.raw_text,
            "reply_start": dialect.continuing is not None or self._own_format,
            "logprobs": offer.logprobs and not (self._own_format and dialect is LMDEPLOY),
            "json_schema": not self._own_format,
            "tools": not self._own_format,
            "images": bool(offer.sees) and not self._own_format,
        }
        thinking = format_info(self._prompter.format)
        return EngineInfo(
            id=self._id,
            context=offer.context,
            dials=frozenset({*dialect.dials, "stop"}),
            features=frozenset(name for name, offered in features.items() if offered),
            defaults=offer.defaults,
            **(thinking if self._own_format else offer.thinking),
        )

    def start(self, request: Request, stream: Stream) -> None:
        if request.has_images and not self._is_templated_there(request):
            message = "A remote server takes pictures only with its own template."
            raise InvalidRequest(message, "images")
        if request.has_images and (side := self._image_size):
            scaled = [
                replace(m, images=tuple(i.within(side) for i in m.images)) for m in request.messages
            ]
            request = replace(request, prompt=scaled)
        writer = TextWriter(request, stream, *self._prepare(request))
        if start := self._reply_start(request):
            writer.force(Token(start, piece=start.encode()))
        route, body = self._body(request)
        self._relay.start(writer, lambda: self._answer(writer, route, body))

    def _is_templated_there(self, request: Request) -> bool:
        ours = (request.prompt_format or self._own_format) and self._offer.dialect.raw_text
        return bool(request.messages) and not ours

    def _reply_start(self, request: Request) -> str:
        """With whatever closes the thought that our own prompt opens."""
        if self._is_templated_there(request) or not request.reply_start:
            return str(request.reply_start or "")
        prompt = self._prompter.prepare(_only_prompt(request))
        return self._prompter.tokenizer.decode(prompt.start_ids)

    def _prepare(self, request: Request) -> tuple[ReplyReader, list[Event]]:
        if self._is_templated_there(request):
            switch = request.template_options.get("enable_thinking")
            opened = self._offer.opens_thought.get(None if switch is None else bool(switch))
            stage: Stage = "thinking" if opened and not request.reply_start else "start"
            reader = ReplyReader(request.sampling.stop, ThinkingSplitter(stage=stage))
            unheeded = [OWN_TEMPLATE] if request.prompt_format else []
            return reader, [Started(sampling=request.sampling), *unheeded]
        prompt = self._prompter.prepare(_only_prompt(request))
        return self._prompter.reader(request, prompt), without_ids(prompt.opening(request))

    def _body(self, request: Request) -> tuple[str, Json]:
        dialect, context = self._offer.dialect, self._offer.context
        if self._is_templated_there(request):
            return "chat/completions", chat_body(request, dialect, context)
        text = self._prompter.prepare(_only_prompt(request)).text + self._reply_start(request)
        return "completions", text_body(request, text, dialect, context)

    async def _answer(self, writer: TextWriter, route: str, body: Json) -> None:
        """Only the server can count tokens, so a conversation is shortened when it objects."""
        request = writer.request
        while True:
            try:
                return await self._relay_reply(writer, route, body)
            except ContextOverflow as overflow:
                if not writer.opening:
                    raise
                if self._offer.dialect is VLLM and body["max_tokens"]:
                    body["max_tokens"] = None  # it refuses a limit that the context would cut
                    continue
                shorter = _without_oldest(request.messages, overflow.limit / overflow.size)
                if request.overflow == "refuse" or len(shorter) == len(request.messages):
                    raise
            except InvalidRequest as refusal:
                if not (writer.opening and _drop_refused(body, str(refusal))):
                    raise
                continue
            request = replace(request, prompt=shorter)
            route, body = self._body(request)
            writer.opening[0] = self._prepare(request)[1][0]  # `Started`, with the new prompt
            writer.note_dropped(len(writer.request.messages) - len(shorter))

    async def _relay_reply(self, writer: TextWriter, route: str, body: Json) -> None:
        spell = from_vocabulary if self._offer.dialect is LMDEPLOY else as_sent
        url, reason = f"{self._client.url}/{route}", ""
        async with aclosing(
            self._client.events(url, {"model": self._offer.model, **body})
        ) as events:
            async for event in events:
                try:
                    chunk = Chunk.model_validate(event)
                except ValidationError:
                    raise self._client.garbled() from None
                for choice in chunk.choices[:1]:
                    reason = choice.finish_reason or reason
                    for token in tokens_of(choice, writer.request.logprobs, spell):
                        writer.completion_tokens += 1
                        writer.write(token)
                _count(chunk, writer)
                if writer.stopped:
                    return writer.finish("stop")
        if not reason or reason in BROKEN_OFF:
            why = f" ({reason})" if reason else ""
            raise GenerationError(f"{self._client.name} broke the reply off before its end{why}.")
        return writer.finish(REASONS.get(reason, "stop"))


def _count(chunk: Chunk, writer: TextWriter) -> None:
    """The server's own counts replace ours, which takes each chunk for one token."""
    if usage := chunk.usage:
        writer.prompt_tokens = usage.prompt_tokens
        writer.completion_tokens = usage.completion_tokens
        writer.cached_tokens = usage.cached_tokens or writer.cached_tokens
    elif timings := chunk.timings:
        writer.prompt_tokens = timings.cache_n + timings.prompt_n
        writer.completion_tokens = timings.predicted_n
        writer.cached_tokens = timings.cache_n


def _drop_refused(body: Json, refusal: str) -> bool:
    """Take out what we added unasked, if that is what the server objects to."""
    holders = [body, *body.get("messages", ())]
    refused = [name for name in ("stream_options", "reasoning_content") if name in refusal]
    dropped = [holder.pop(name) for name in refused for holder in holders if name in holder]
    return bool(dropped)


def _only_prompt(request: Request) -> Request:
    """Without the token ids in `logit_bias`, which only the server can check."""
    return replace(request, sampling=request.sampling.model_copy(update={"logit_bias": {}}))


def _without_oldest(messages: Sequence[Message], share: float) -> list[Message]:
    """The system messages, and the newest turns that leave a quarter of `share` for a reply."""
    kept = sum(message.weight for message in messages)
    room, cut = 0.75 * share * kept, 0
    turns = [place for place, message in enumerate(messages) if message.role == "user"]
    for turn in turns[1:]:
        kept -= sum(message.weight for message in messages[cut:turn] if message.role != "system")
        cut = turn
        if kept <= room:
            break
    return [m for place, m in enumerate(messages) if place >= cut or m.role == "system"]
