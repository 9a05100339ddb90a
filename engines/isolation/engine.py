"""The app's stand-in for an engine in another process."""

from collections.abc import Callable
from functools import partial

from tokendial.core.errors import ContextOverflow
from tokendial.core.events import Started
from tokendial.core.request import Request
from tokendial.core.tokenizer import Tokenizer
from tokendial.engines.base import Engine
from tokendial.engines.isolation.messages import Encode, Open, Opened, Preview, Start
from tokendial.engines.isolation.model_process import ModelProcess
from tokendial.engines.progress import Report
from tokendial.engines.stream import Stream


class IsolatedEngine(Engine):
    """It lasts as long as its process. After `on_crash`, it takes a new one to use the model."""

    def __init__(
        self, model: Open, report: Report, on_crash: Callable[[Engine, str], None]
    ) -> None:
        self._process = ModelProcess(model, report, partial(on_crash, self))
        opened: Opened = self._process.opened
        self.info = opened.info
        self.tokenizer = MirroredTokenizer(opened, self._process.call)

    @property
    def crash(self) -> str | None:
        """Why its process died, if it has."""
        return self._process.crash

    def start(self, request: Request, stream: Stream) -> None:
        """It waits only until the prompt is prepared, which is when a refusal is known."""
        parts = request.reply_start, () if request.messages else request.prompt
        ids = sum(len(part) for part in parts if not isinstance(part, str))
        if self.info.context and ids > self.info.context:  # a million need not cross to be refused
            raise ContextOverflow(ids, self.info.context)
        self._process.call(Start(request), stream)

    def preview(self, request: Request) -> Started | None:
        seen: Started | None = self._process.call(Preview(request))
        return seen

    def close(self) -> None:
        self._process.close()


class MirroredTokenizer(Tokenizer):
    """A copy of the vocabulary. Encoding runs native code, so the model's process does that."""

    def __init__(self, opened: Opened, call: Callable[[Encode], list[int]]) -> None:
        self.pieces, self.controls, self.added = opened.pieces, opened.controls, opened.added
        self.bos, self.eos, self.adds_bos = opened.bos, opened.eos, opened.adds_bos
        self._call = call

    def encode(self, text: str, *, controls: bool) -> list[int]:
        return self._call(Encode(text, controls))
