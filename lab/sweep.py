"""A grid of settings, run over prompts and seeds, and what came of each."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Self

from tokendial.core.dials import DIALS, Sampling
from tokendial.core.errors import InvalidRequest, TokendialError
from tokendial.core.events import Event, Finish, Started, Token
from tokendial.core.messages import Message
from tokendial.core.request import Request
from tokendial.lab import measures

MAX_VALUES = 16
MAX_SEEDS = 16
REPLY_TOKENS = 128
"""Where the dials set no limit. A reply that loops would otherwise fill the context."""
SWEEPABLE = tuple(name for name, dial in DIALS.items() if dial.slider)

RECIPES: Mapping[str, Mapping[str, str]] = {
    "repeats": {"repetition_penalty": "1, 1.05, 1.1, 1.2", "dry_multiplier": "0, 0.8"},
    "creativity": {"temperature": "0, 0.7, 1.2, 1.8", "min_p": "0, 0.1"},
}
"""Ready-made sweeps: for a model that repeats itself, and for one that is dull or rambles."""


@dataclass(frozen=True, slots=True)
class Axis:
    """A dial and the values to try."""

    dial: str
    values: tuple[float, ...]

    @classmethod
    def parse(cls, dial: str, text: str) -> Self:
        """Values stand apart by commas, semicolons or spaces."""
        if dial in DIALS and dial not in SWEEPABLE:
            raise InvalidRequest(f"{dial} cannot be swept. Choose a dial that has a slider.", dial)
        words = re.findall(r"[^\s,;、]+", unicodedata.normalize("NFKC", text))
        if not 1 <= len(words) <= MAX_VALUES:
            raise InvalidRequest(f"Give {dial:.40} 1 to {MAX_VALUES} values, such as 0, 0.5, 1.")
        values = [getattr(Sampling.parse({dial: _number(word)}), dial) for word in words]
        return cls(dial, tuple(dict.fromkeys(values)))


@dataclass(slots=True, kw_only=True)
class Run:
    """One reply: a setting, a prompt and a seed, each by its place in the sweep."""

    setting: int
    prompt: int
    seed: int
    tokens: list[str] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    finish: Finish | None = None
    error: str = ""
    loops: list[measures.Span] = field(default_factory=list)
    repetition: float = 0.0
    seeded: bool = True
    """False once it has started on an engine that takes no seed."""

    def add(self, event: Event | TokendialError) -> None:
        match event:
            case Started():
                self.seeded = event.sampling.seed is not None
            case Token():
                self.tokens.append(event.reasoning + event.text)
                if event.logprob is not None:
                    self.logprobs.append(event.logprob)
            case Finish():
                self.finish = event
                self.loops = measures.loops(self.tokens)
                self.repetition = measures.repetition(self.tokens)
            case TokendialError():
                self.error = str(event)

    @property
    def whole(self) -> bool:
        """Whether it ran to its end. Only such replies are measured."""
        return self.finish is not None and self.finish.reason != "cancelled"

    @property
    def hit_limit(self) -> bool:
        return self.finish is not None and self.finish.reason in ("length", "context")

    @property
    def length(self) -> int:
        return (self.finish.usage.completion_tokens if self.finish else 0) or len(self.tokens)


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary:
    """One setting, over all its prompts and seeds. A mean of nothing is `None`."""

    replies: int
    looped: int
    hit_limit: int
    length: float | None
    logprob: float | None
    repetition: float | None
    variety: float | None
    worst: int | None
    """The place, in `Sweep.runs`, of the reply that most needs a look."""


class Sweep:
    """Every setting meets every prompt with the same seeds, so only the dials differ."""

    def __init__(
        self,
        axes: Sequence[Axis],
        prompts: Sequence[str],
        dials: Sampling,
        *,
        seeds: int = 1,
        system: str = "",
        shape: Mapping[str, Any] | None = None,
        limit: int,
    ) -> None:
        """`dials` hold for all that is not swept. `limit` is the most replies allowed.

        `shape` holds further keywords for each `Request`, such as `reply_start`.
        """
        _check(axes, prompts, dials, seeds, limit)
        self.axes = axes
        self.prompts = prompts
        self.system = system
        self.shape = shape or {}
        self.dials = dials.over(Sampling(max_tokens=REPLY_TOKENS))
        first = 1 if dials.seed is None else dials.seed
        self.seeds = [(first + step) % 2**64 for step in range(seeds)]
        names = [axis.dial for axis in axes]
        self.settings: list[dict[str, Any]] = [
            dict(zip(names, values, strict=True)) for values in product(*(a.values for a in axes))
        ]
        own = {name: getattr(self.dials, name) for name in names}
        self.baseline = self.settings.index(own) if own in self.settings else 0
        """The setting that the others are held against: the dials' own, or else the first."""
        # One prompt's runs stand together, so that they are batched and share its prefill.
        places = product(range(len(prompts)), range(seeds), range(len(self.settings)))
        self.runs = [Run(prompt=p, seed=s, setting=at) for p, s, at in places]

    def sampling(self, run: Run) -> Sampling:
        swept = {**self.settings[run.setting], "seed": self.seeds[run.seed]}
        return Sampling.parse(swept).over(self.dials)

    def requests(self, *, logprobs: bool, seeded: bool, owner: str = "") -> Iterator[Request]:
        """One for each of `runs`. The flags say what the engine can do."""
        system = [Message("system", self.system)] if self.system else []
        for run in self.runs:
            dials = self.sampling(run).given()
            yield Request(
                [*system, Message("user", self.prompts[run.prompt])],
                Sampling.parse(dials if seeded else {**dials, "seed": None}),
                logprobs=0 if logprobs else None,
                owner=owner,
                **self.shape,
            )

    def baseline_of(self, index: int) -> int:
        """The place of the baseline's run with the same prompt and seed."""
        return index - self.runs[index].setting + self.baseline

    def leaves(self, index: int) -> int | None:
        """At which token a run leaves its baseline, or `None` if it has not."""
        run, baseline = self.runs[index], self.runs[self.baseline_of(index)]
        return measures.parting(
            run.tokens, baseline.tokens, whole=run.whole, baseline_whole=baseline.whole
        )

    def same(self, index: int) -> bool:
        """Whether a run and its baseline both ran to their ends, and say the same."""
        run, baseline = self.runs[index], self.runs[self.baseline_of(index)]
        return run.whole and baseline.whole and self.leaves(index) is None

    def summary(self, setting: int) -> Summary:
        places = range(setting, len(self.runs), len(self.settings))
        whole = {at: self.runs[at] for at in places if self.runs[at].whole}
        runs = whole.values()
        by_prompt: dict[int, list[list[str]]] = {}
        for run in runs:
            by_prompt.setdefault(run.prompt, []).append(run.tokens)
        return Summary(
            replies=len(runs),
            looped=sum(bool(run.loops) for run in runs),
            hit_limit=sum(run.hit_limit for run in runs),
            length=measures.mean(run.length for run in runs),
            logprob=measures.mean(logprob for run in runs for logprob in run.logprobs),
            repetition=measures.mean(run.repetition for run in runs),
            variety=measures.mean(map(measures.variety, by_prompt.values())),
            worst=max(whole, key=lambda at: _badness(whole[at]), default=None),
        )

    def cure(self) -> int | None:
        """If the baseline loops: of the settings that loop least, the one truest to the model."""
        summaries = [self.summary(at) for at in range(len(self.settings))]
        if not all(run.whole for run in self.runs):
            return None
        fewest = min(summary.looped for summary in summaries)
        if fewest == summaries[self.baseline].looped:
            return None
        best = [at for at, summary in enumerate(summaries) if summary.looped == fewest]
        return max(best, key=lambda at: summaries[at].logprob or 0)


def _check(
    axes: Sequence[Axis], prompts: Sequence[str], dials: Sampling, seeds: int, limit: int
) -> None:
    names = [axis.dial for axis in axes]
    if not 1 <= len(names) <= 2 or len(set(names)) < len(names):
        raise InvalidRequest("Sweep one dial, or two different ones.", "axes")
    for name in names:
        if (needs := DIALS[name].needs) and needs not in (*names, *dials.active()):
            raise InvalidRequest(f"{name} does nothing while {needs} is off. Turn that on too.")
    if not prompts:
        raise InvalidRequest("There is no prompt to sweep. Give at least one.", "prompts")
    if not 1 <= seeds <= MAX_SEEDS:
        raise InvalidRequest(f"Seeds is between 1 and {MAX_SEEDS}, not {seeds}.", "seeds")
    size = math.prod(len(axis.values) for axis in axes) * len(prompts) * seeds
    if size > limit:
        raise InvalidRequest(
            f"This sweep is {size:,} replies, and the limit is {limit:,} (--max-sweep). "
            "Use fewer values, seeds or prompts."
        )


def _number(word: str) -> float | str:
    try:
        value = float(word)
    except ValueError:
        return word  # the dial's own check says what is wrong with it
    return int(value) if value.is_integer() else value


def _badness(run: Run) -> tuple[int, bool, float]:
    return sum(end - start for start, end in run.loops), run.hit_limit, run.repetition
