"""A model of plain arithmetic, for what a real one cannot do on demand: fail, or give NaN."""

import zlib

import numpy as np

from tokendial.core import Finish, Request, Sampling, Token, TokendialError
from tokendial.core.prompt.formats.transcript import Transcript
from tokendial.core.prompt.prompter import Prompter
from tokendial.core.tokenizer import Tokenizer
from tokendial.engines import EngineOptions
from tokendial.engines.local.backend import Backend
from tokendial.engines.local.cache_plan import CachePlan
from tokendial.engines.local.generation import Generation, Job
from tokendial.engines.local.scheduler import Scheduler

END = 256


class Bytes(Tokenizer):
    pieces = (*(bytes([byte]) for byte in range(256)), b"<end>")
    bos, eos, adds_bos = None, END, False

    def __init__(self):
        self.controls = {"<end>": END}

    def encode(self, text, *, controls):
        return list(text.encode())


def hashed(tokens):
    """Logits that depend on every token so far, so a wrong cache shows in the reply."""
    logits = np.full(257, -30, np.float32)
    logits[97:123] = np.random.default_rng(zlib.crc32(bytes(tokens))).normal(size=26)
    return logits


class ToyBackend(Backend):
    """Holds the scheduler to every rule of the `Backend` contract."""

    memory = 0

    def __init__(self, model=hashed, *, context=256, capacity=4096, slots=8, batch=64, **plan):
        self.plan = CachePlan(context=context, capacity=capacity, slots=slots, **plan)
        self.model, self.batch = model, batch
        self.held = [[] for _ in range(slots)]
        self.batches = []
        self.seconds = 0.0

    @property
    def evaluated(self):
        return sum(len(chunk.tokens) for batch in self.batches for chunk in batch)

    def seconds_a_token(self, depth):
        return 1e-6

    def evaluate(self, chunks):
        self.batches.append(chunks)
        self._demand(len({chunk.slot for chunk in chunks}) == len(chunks))
        self._demand(sum(len(chunk.tokens) for chunk in chunks) <= self.batch)
        rows = []
        for chunk in chunks:
            held = self.held[chunk.slot]
            self._demand(chunk.start == len(held))
            self.seconds += len(chunk.tokens) * self.seconds_a_token(chunk.start)
            held += chunk.tokens
            self._check_size()
            rows += [self.model(held[: len(held) - back]) for back in range(chunk.outputs)][::-1]
        return np.array(rows, np.float32).reshape(-1, 257)

    def trim(self, slot, length):
        length = length if length >= self.earliest(slot, len(self.held[slot])) else 0
        del self.held[slot][length:]
        return length

    def copy(self, source, target, length):
        held = len(self.held[source])
        self._demand(not self.held[target] and self.earliest(source, held) <= length <= held)
        self.held[target] = self.held[source][:length]
        self._check_size()

    def save(self, slot):
        return tuple(self.held[slot])

    def restore(self, source, target, length, state):
        self._demand(source == target or not self.held[target])
        self._demand(len(state) == length and list(state) == self.held[source][:length])
        self.held[target] = list(state)
        self._check_size()
        return length

    def close(self):
        self.held = None

    def _check_size(self):
        sizes = [len(held) for held in self.held]
        self._demand(sum(sizes) <= self.plan.capacity and max(sizes) <= self.plan.context)

    def _demand(self, condition):
        if not condition:
            raise BrokenContract


class BrokenContract(BaseException):
    """Not an `Exception`, which the scheduler would recover from."""


class Bench:
    """Steps a scheduler by hand, and keeps what each request was told."""

    def __init__(self, backend=None, **options):
        self.backend = backend or ToyBackend()
        self.scheduler = Scheduler(self.backend, EngineOptions(**options))
        self.scheduler.pacer.clock = lambda: getattr(self.backend, "seconds", 0)
        self.prompter = Prompter(Bytes(), Transcript(), frozenset(), self.backend.plan.context)
        self.told = {}

    def submit(self, prompt, max_tokens=8, **fields):
        request = Request(prompt, Sampling(seed=1, max_tokens=max_tokens), **fields)
        generation = Generation(Job(request, self.prompter.prepare(request)), self.prompter)
        self.told[generation] = []
        self.scheduler.submit(generation)
        return generation

    def step(self, times=1):
        for _ in range(times):
            for generation, output in self.scheduler.step():
                self.told[generation].append(output)

    def drain(self):
        while not self.scheduler.idle:
            self.step()

    def run(self, prompt, max_tokens=8, **fields):
        generation = self.submit(prompt, max_tokens, **fields)
        self.drain()
        return generation

    def of(self, generation, kind):
        return [output for output in self.told[generation] if isinstance(output, kind)]

    def text(self, generation):
        return "".join(token.text for token in self.of(generation, Token))

    def outcome(self, generation):
        (outcome,) = self.of(generation, Finish | TokendialError)
        return outcome
