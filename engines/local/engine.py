"""The engine over any backend."""

from tokendial.core.dials import DIALS
from tokendial.core.errors import TokendialError
from tokendial.core.events import Started
from tokendial.core.model_card import ModelCard
from tokendial.core.request import Request
from tokendial.core.tokenizer import Tokenizer
from tokendial.engines.base import FEATURES, Engine, EngineInfo
from tokendial.engines.local import zerogpu
from tokendial.engines.local.backend import Backend
from tokendial.engines.local.generation import Job
from tokendial.engines.local.worker import Worker
from tokendial.engines.machine import on_zerogpu
from tokendial.engines.options import EngineOptions
from tokendial.engines.prompting import format_info, make_prompter
from tokendial.engines.stream import Stream


class LocalEngine(Engine):
    """Prepares each request's prompt and hands it to a worker. It owns the backend."""

    def __init__(
        self,
        id: str,
        backend: Backend,
        tokenizer: Tokenizer,
        card: ModelCard,
        options: EngineOptions,
    ) -> None:
        try:
            prompter = make_prompter(card, tokenizer, options, backend.plan.context)
        except TokendialError:
            backend.close()
            raise
        prompter.image_tokens = backend.vision
        lacking = {"background": on_zerogpu(), "images": not backend.vision}
        self.tokenizer = tokenizer
        self.info = EngineInfo(
            id=id,
            context=prompter.context,
            max_context=card.context,
            dials=frozenset(DIALS),
            features=frozenset(feature for feature in FEATURES if not lacking.get(feature)),
            defaults=card.recommended,
            end_ids=prompter.end_ids,
            memory=backend.memory,
            why_blind=backend.why_blind,
            **format_info(prompter.format),
        )
        self._prompter = prompter
        self._worker = (zerogpu.Caller if on_zerogpu() else Worker)(backend, prompter, options)

    def start(self, request: Request, stream: Stream) -> None:
        self._worker.submit(Job(request, self._prompter.prepare(request)), stream)

    def preview(self, request: Request) -> Started:
        prompt = self._prompter.prepare(request)
        return Started(
            sampling=request.sampling,
            prompt=prompt.text + self._prompter.tokenizer.decode(prompt.start_ids),
            prompt_ids=prompt.ids + prompt.start_ids,
        )

    def close(self) -> None:
        self._worker.close()
