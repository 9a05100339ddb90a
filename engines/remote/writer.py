"""Putting a reply on its stream, when another program has chosen the tokens."""

from collections.abc import Iterable
from dataclasses import replace

from tokendial.core.events import Alternative, Event, Finish, FinishReason, Notice, Token, Usage
from tokendial.core.prompt.prompter import Prompter
from tokendial.core.reply_reader import ReplyReader
from tokendial.core.request import Request
from tokendial.engines.stream import Stream


class TextWriter:
    """Applies stop strings and sorts thinking from answer, as the local engines do.

    The opening events wait for the first sign that the server took the request. So a refusal is
    the first thing that a reader meets, and an HTTP route can still answer it with a status.
    """

    def __init__(
        self, request: Request, stream: Stream, reader: ReplyReader, opening: Iterable[Event]
    ) -> None:
        self.request = request
        self.stream = stream
        self.opening = list(opening)
        self.prompt_tokens = self.completion_tokens = self.cached_tokens = 0
        self._reader = reader

    @property
    def stopped(self) -> bool:
        """Whether a stop string has ended the reply."""
        return self._reader.stop is not None

    def force(self, token: Token) -> None:
        """Add to the forced start of the reply."""
        self.opening.append(self._read(replace(token, forced=True)))

    def note_dropped(self, count: int) -> None:
        """Say, right after `Started`, how many old messages have been left out so far."""
        what = f"{count} oldest messages were" if count > 1 else "oldest message was"
        notice = Notice("dropped_messages", f"The context is full, so the {what} left out.", count)
        started, *rest = (e for e in self.opening if getattr(e, "code", None) != notice.code)
        self.opening = [started, notice, *rest]

    def write(self, token: Token) -> None:
        """`token.text` is the model's raw text."""
        self._open()
        self.stream.put(self._read(token))

    def finish(self, reason: FinishReason, end_token: Token | None = None) -> None:
        """Servers say `length` for a full context too; the count tells the two apart."""
        self._open()
        if rest := self._reader.flush(cut_off=reason != "stop"):
            self.stream.put(rest)
        limit = self.request.sampling.max_tokens
        if reason == "stop":
            reason = self._reader.reason
        elif reason == "length" and (limit is None or self.completion_tokens < limit):
            reason = "context"
        usage = Usage(
            prompt_tokens=self.prompt_tokens,
            completion_tokens=self.completion_tokens,
            cached_tokens=self.cached_tokens,
        )
        self.stream.put(Finish(reason, usage=usage, stop=self._reader.stop, end_token=end_token))

    def _open(self) -> None:
        while self.opening:
            self.stream.put(self.opening.pop(0))

    def _read(self, token: Token) -> Token:
        if token.reasoning or token.calls:
            self._reader.leave_thought()
        shown = self._reader.feed(token.text, forced=token.forced)
        return replace(
            token,
            text=shown.text,
            reasoning=token.reasoning + shown.reasoning,
            calls=token.calls + shown.calls,
        )


class TokenWriter(TextWriter):
    """For an engine that takes and gives token ids. Raises `InvalidRequest`."""

    def __init__(self, request: Request, stream: Stream, prompter: Prompter) -> None:
        prompt = prompter.prepare(request)
        super().__init__(request, stream, prompter.reader(request, prompt), prompt.opening(request))
        self.input_ids = [*prompt.ids, *prompt.start_ids]
        self.end_ids = prompt.end_ids
        self.prompt_tokens = len(self.input_ids)
        room = prompter.context - self.prompt_tokens
        self.limit = min(request.sampling.max_tokens or room, room)
        self._pieces = prompter.tokenizer.pieces
        self._detokenizer = prompter.detokenizer(request)
        for token in prompt.start_ids:
            self.force(Token(self._detokenizer.feed(token), id=token, piece=self._pieces[token]))

    def take(
        self, token: int, logprob: float | None = None, alternatives: Iterable[Alternative] = ()
    ) -> None:
        """Add a token, and finish the stream if that ends the reply."""
        if self.stream.ended:
            return
        self.completion_tokens += 1
        event = Token(
            id=token, piece=self._pieces[token], logprob=logprob, alternatives=tuple(alternatives)
        )
        if token in self.end_ids and not self.request.sampling.ignore_eos:
            self.finish("stop", end_token=event)
            return
        self.write(replace(event, text=self._detokenizer.feed(token)))
        if self.stopped:
            self.finish("stop")
        elif self.completion_tokens == self.limit:
            self.finish("length")
