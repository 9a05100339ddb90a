"""One reply's events, written as one of a response's choices."""

import codecs
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar

from tokendial.core.events import Alternative, Event, Finish, Scores, Started, Token, Usage
from tokendial.core.request import Request
from tokendial.servers.protocols.common.figures import finite, logprob_of, spelled, timings_of
from tokendial.servers.protocols.common.objects import Json
from tokendial.servers.protocols.common.prefill import Prefill


class Choice(ABC):
    """Is given a reply's events in order: all at once, or a batch at a time."""

    id_prefix: ClassVar[str]
    whole_object: ClassVar[str]
    chunk_object: ClassVar[str]

    def __init__(self, index: int, request: Request, prefill: str = "") -> None:
        self.request = request
        self.usage = Usage()
        self.timings: Json = {}
        self._prefill = Prefill(prefill)
        self._index = index
        self._started: Started | None = None
        self._scores: Sequence[Token] = ()
        self._reason: str | None = None
        self._early: list[Token] = []
        self._opened = False

    def whole(self, events: Iterable[Event]) -> Json:
        return self._frame(self._whole(self._read(events)), self._reason)

    def chunks(self, events: Iterable[Event]) -> list[Json]:
        """Nothing until the reply has begun, so that an early failure can still be a status."""
        tokens, self._early = self._early + self._read(events), []
        if not self._opened and not self._reason and all(token.forced for token in tokens):
            self._early = tokens
            return []
        chunks = [self._frame(part, None) for part in self._parts(tokens)]
        return [*chunks, self._frame(self._empty(), self._reason)] if self._reason else chunks

    @abstractmethod
    def _whole(self, tokens: list[Token]) -> Json: ...

    @abstractmethod
    def _parts(self, tokens: list[Token]) -> list[Json]: ...

    @abstractmethod
    def _empty(self) -> Json: ...

    def _read(self, events: Iterable[Event]) -> list[Token]:
        tokens = []
        for event in events:
            match event:
                case Token():
                    tokens.append(self._prefill.strip(event))
                case Started():
                    self._started = event
                case Scores():
                    self._scores = event.tokens
                case Finish(reason):
                    self.usage, self.timings = event.usage, timings_of(event)
                    self._reason = reason if reason in ("stop", "tool_calls") else "length"
        return tokens

    def _frame(self, part: Json, reason: str | None) -> Json:
        choice = {"index": self._index, "logprobs": None, **part, "finish_reason": reason}
        if not self._opened and self._started:
            choice["seed"] = self._started.sampling.seed
        self._opened = True
        return choice


class ChatChoice(Choice):
    id_prefix, whole_object, chunk_object = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def _whole(self, tokens: list[Token]) -> Json:
        message = {"role": "assistant", "content": "", "refusal": None, **self._said(tokens)}
        for call in message.get("tool_calls", ()):
            del call["index"]
        if not message["content"] and any(token.calls for token in tokens):
            message["content"] = None
        return {"message": message, "logprobs": self._logprobs(tokens)}

    def _parts(self, tokens: list[Token]) -> list[Json]:
        parts = [] if self._opened else [{"delta": {"role": "assistant", "content": ""}}]
        delta, logprobs = self._said(tokens), self._logprobs(tokens)
        if delta or (logprobs and logprobs["content"]):
            return [*parts, {"delta": delta, "logprobs": logprobs}]
        return parts

    def _empty(self) -> Json:
        return {"delta": {}}

    def _said(self, tokens: list[Token]) -> Json:
        said: Json = {}
        if reasoning := "".join([token.reasoning for token in tokens]):
            said["reasoning_content"] = reasoning
        if text := "".join([token.text for token in tokens]):
            said["content"] = text
        if calls := _calls(tokens):
            said["tool_calls"] = calls
        return said

    def _logprobs(self, tokens: list[Token]) -> Json | None:
        if self.request.logprobs is None:
            return None
        return {"content": [logprob_of(token) for token in tokens if token.logprob is not None]}


class FunctionChoice(ChatChoice):
    """For a request in the legacy `functions` form, which knows one call, with no id."""

    def _said(self, tokens: list[Token]) -> Json:
        said = super()._said(tokens)
        if (calls := said.pop("tool_calls", None)) and calls[0]["index"] == 0:
            said["function_call"] = calls[0]["function"]
        return said

    def _frame(self, part: Json, reason: str | None) -> Json:
        return super()._frame(part, "function_call" if reason == "tool_calls" else reason)


class TextChoice(Choice):
    id_prefix, whole_object, chunk_object = "cmpl", "text_completion", "text_completion"

    def __init__(self, index: int, request: Request, prefill: str = "") -> None:
        super().__init__(index, request, prefill)
        self._offset = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="ignore")

    def _whole(self, tokens: list[Token]) -> Json:
        echo, scored = ("", ()) if self._opened else self._opening()
        text = echo + "".join([token.text for token in tokens])
        if self.request.logprobs is None:
            return {"text": text}
        listed = [*scored, *(token for token in tokens if token.logprob is not None)]
        logprobs = {
            "tokens": [spelled(token.piece) for token in listed],
            "token_logprobs": [None if t.logprob is None else finite(t) for t in listed],
            "top_logprobs": [None if t.logprob is None else _by_spelling(t) for t in listed],
            "text_offset": [self._advance(token.piece) for token in listed],
        }
        return {"text": text, "logprobs": logprobs}

    def _parts(self, tokens: list[Token]) -> list[Json]:
        part = self._whole(tokens)
        return [part] if part["text"] or part.get("logprobs", {}).get("tokens") else []

    def _empty(self) -> Json:
        return {"text": ""}

    def _opening(self) -> tuple[str, Sequence[Token]]:
        """The text and the tokens that come before the reply's. Offsets count from the prompt."""
        self._offset = len(self._prompt())
        return "", ()

    def _prompt(self) -> str:
        prompt = self.request.prompt
        return prompt if isinstance(prompt, str) else self._started.prompt if self._started else ""

    def _advance(self, piece: bytes) -> int:
        offset = self._offset
        self._offset += len(self._decoder.decode(piece))
        return max(offset, 0)


class EchoChoice(TextChoice):
    def _opening(self) -> tuple[str, Sequence[Token]]:
        # The tokens may begin with a BOS or a space that the text lacks.
        shown = b"".join(token.piece for token in self._scores).decode(errors="ignore")
        self._offset = len(self._prompt()) - len(shown)
        return self._prompt(), self._scores


def _calls(tokens: list[Token]) -> list[Json]:
    calls: dict[int, Json] = {}
    for token in tokens:
        for delta in token.calls:
            call = calls.setdefault(delta.index, {"index": delta.index, "function": {}})
            function = call["function"]
            if delta.name is not None:
                call |= {"id": delta.id or f"call_{delta.index}", "type": "function"}
                function["name"] = delta.name
            function["arguments"] = function.get("arguments", "") + delta.arguments
    return list(calls.values())


def _by_spelling(token: Token) -> dict[str, float]:
    """The alternatives, best first, and the chosen token if it is not among them."""
    found: dict[str, float] = {}
    candidates: list[Token | Alternative] = [*token.alternatives, token]
    for candidate in candidates:
        found.setdefault(spelled(candidate.piece), finite(candidate))
    return found
