"""Every sampling dial, defined once. Sliders, validation, API fields and docs are made from it."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import ConfigDict, Field, field_validator

from tokendial.core.errors import InvalidRequest
from tokendial.core.validation import Closed, InvalidValue, at_most, validate

Stage = Literal[
    "penalties",
    "dry",
    "top_n_sigma",
    "top_k",
    "typ_p",
    "top_p",
    "min_p",
    "xtc",
    "temperature",
]
Group = Literal["common", "repetition", "truncation", "adaptive", "control"]
Phrase = Annotated[str, Field(min_length=1, max_length=256)]
Word = Annotated[str, Field(min_length=1, max_length=40)]
MANY = 2**31 - 1
MOST_BIASES = 1024


@dataclass(frozen=True, slots=True)
class Dial:
    """How a dial is shown. Its valid range and neutral value are those of its `Sampling` field."""

    label: str
    group: Group
    slider: tuple[float, float, float] | None = None
    """Lowest value, highest value and step. The APIs accept the field's whole range."""
    needs: str | None = None
    """Another dial, without which this one does nothing."""


def _dial(neutral: Any, description: str, **limits: Any) -> Any:
    if isinstance(neutral, tuple):
        limits["fail_fast"] = True
    return Field(default=neutral, description=description, **limits)


class Sampling(Closed):
    """How the next token is chosen, and when the reply ends.

    Every default is the dial's neutral value. A dial that the caller leaves unset takes the
    model's recommended value, if it has one.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    temperature: Annotated[float, Dial("Temperature", "common", (0, 3, 0.01))] = _dial(
        1.0, "Higher is more surprising; 0 always takes the likeliest token.", ge=0, le=100
    )
    top_p: Annotated[float, Dial("Top-p", "common", (0, 1, 0.01))] = _dial(
        1.0, "Keep the likeliest tokens until their chances add up to this. 1 is off.", ge=0, le=1
    )
    top_k: Annotated[int, Dial("Top-k", "common", (0, 500, 1))] = _dial(
        0, "Keep only this many of the likeliest tokens. 0 is off.", ge=0, le=MANY
    )
    min_p: Annotated[float, Dial("Min-p", "truncation", (0, 1, 0.01))] = _dial(
        0.0, "Drop tokens less likely than this share of the best one. 0 is off.", ge=0, le=1
    )
    typical_p: Annotated[float, Dial("Typical-p", "truncation", (0, 1, 0.01))] = _dial(
        1.0, "Keep tokens of ordinary surprise, up to this total chance. 1 is off.", ge=0, le=1
    )
    top_n_sigma: Annotated[float, Dial("Top-n-sigma", "truncation", (0, 5, 0.05))] = _dial(
        0.0, "Keep tokens within this many standard deviations of the best. 0 is off.", ge=0, le=100
    )
    xtc_probability: Annotated[float, Dial("XTC chance", "truncation", (0, 1, 0.01))] = _dial(
        0.0, "How often the most obvious tokens are removed. 0 is off.", ge=0, le=1
    )
    xtc_threshold: Annotated[
        float, Dial("XTC threshold", "truncation", (0, 0.5, 0.01), "xtc_probability")
    ] = _dial(0.1, "A token at least this likely counts as obvious.", ge=0, le=1)

    repetition_penalty: Annotated[float, Dial("Repetition penalty", "common", (0.5, 2, 0.01))] = (
        _dial(1.0, "Above 1, tokens that already appeared are less likely.", ge=0.01, le=100)
    )
    presence_penalty: Annotated[float, Dial("Presence penalty", "repetition", (-2, 2, 0.01))] = (
        _dial(0.0, "A flat cost for each token that the reply already used.", ge=-100, le=100)
    )
    frequency_penalty: Annotated[float, Dial("Frequency penalty", "repetition", (-2, 2, 0.01))] = (
        _dial(0.0, "A cost that grows each time the reply uses a token.", ge=-100, le=100)
    )
    ngram_penalty: Annotated[float, Dial("N-gram penalty", "repetition", (1, 2, 0.01))] = _dial(
        1.0, "Above 1, a repeat costs more the longer the repeated run is.", ge=0.01, le=100
    )
    repeat_last_n: Annotated[int, Dial("Penalty window", "repetition", (-1, 2048, 1))] = _dial(
        -1, "How many recent tokens the penalties see. -1 is all, 0 is none.", ge=-1, le=MANY
    )
    dry_multiplier: Annotated[float, Dial("DRY strength", "repetition", (0, 5, 0.05))] = _dial(
        0.0, "The cost of extending a phrase that already appeared. 0 is off.", ge=0, le=100
    )
    dry_base: Annotated[float, Dial("DRY growth", "repetition", (1, 4, 0.05), "dry_multiplier")] = (
        _dial(1.75, "Each further repeated token multiplies that cost by this.", ge=1, le=100)
    )
    dry_allowed_length: Annotated[
        int, Dial("DRY allowed length", "repetition", (1, 20, 1), "dry_multiplier")
    ] = _dial(2, "Repeats up to this many tokens long are free.", ge=0, le=MANY)
    dry_penalty_last_n: Annotated[
        int, Dial("DRY window", "repetition", (-1, 2048, 1), "dry_multiplier")
    ] = _dial(-1, "How many recent tokens DRY sees. -1 is all, 0 is none.", ge=-1, le=MANY)
    dry_sequence_breakers: Annotated[
        tuple[Word, ...], Dial("DRY breakers", "repetition", needs="dry_multiplier")
    ] = _dial(("\n", ":", '"', "*"), "A repeat does not reach across these.", max_length=32)

    dynatemp_range: Annotated[float, Dial("Dynamic temperature", "adaptive", (0, 2, 0.01))] = _dial(
        0.0, "Move temperature by up to this: down when sure, up when not. 0 is off.", ge=0, le=100
    )
    dynatemp_exponent: Annotated[
        float, Dial("Dynamic exponent", "adaptive", (0.1, 5, 0.05), "dynatemp_range")
    ] = _dial(1.0, "Higher keeps the temperature low until the model is very unsure.", ge=0, le=100)
    mirostat: Annotated[Literal[0, 2], Dial("Mirostat", "adaptive", (0, 2, 2))] = _dial(
        0, "2 holds surprise at a target, in place of the other cuts and penalties. 0 is off."
    )
    mirostat_tau: Annotated[
        float, Dial("Mirostat target", "adaptive", (0, 10, 0.1), "mirostat")
    ] = _dial(5.0, "The surprise to aim for, in bits a token.", ge=0, le=100)
    mirostat_eta: Annotated[float, Dial("Mirostat rate", "adaptive", (0, 1, 0.01), "mirostat")] = (
        _dial(0.1, "How fast Mirostat corrects itself.", ge=0, le=1)
    )

    max_tokens: Annotated[int | None, Dial("Max tokens", "common", (1, 8192, 1))] = _dial(
        None, "The longest reply. Unset, it may fill the context.", ge=1, le=MANY
    )
    seed: Annotated[int | None, Dial("Seed", "control")] = _dial(
        None, "The same seed and settings give the same reply. Unset is random.", ge=0, lt=2**64
    )
    stop: Annotated[tuple[Phrase, ...], Dial("Stop strings", "control")] = _dial(
        (), "The reply ends just before the first of these.", max_length=32
    )
    ignore_eos: Annotated[bool, Dial("Ignore end token", "control")] = _dial(
        False, "Never choose an end token, so the reply runs to its limit."
    )
    logit_bias: Annotated[
        Mapping[Annotated[int, Field(ge=0, le=MANY)], Annotated[float, Field(ge=-100, le=100)]],
        at_most(MOST_BIASES),
        Dial("Logit bias", "control"),
    ] = _dial(
        {}, "Added to a token id's score: -100 bans it, 100 forces it.", max_length=MOST_BIASES
    )
    banned_words: Annotated[tuple[Word, ...], Dial("Banned words", "control")] = _dial(
        (), "Words that the reply may not contain.", max_length=256
    )
    samplers: Annotated[tuple[Stage, ...], Dial("Sampler order", "control")] = _dial(
        get_args(Stage), "The order in which the dials act. One left out is off.", max_length=16
    )

    @field_validator("stop", "banned_words", "dry_sequence_breakers", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return ((value,) if value else ()) if isinstance(value, str) else value

    @field_validator("top_k", "top_n_sigma", mode="before")
    @classmethod
    def _minus_one_is_off(cls, value: object) -> object:
        return 0 if value == -1 else value  # as vLLM and llama.cpp write it

    @field_validator("seed", mode="before")
    @classmethod
    def _minus_one_is_random(cls, value: object) -> object:
        return None if value == -1 else value

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate values from outside. `None` means unset. Raises `InvalidRequest`."""
        try:
            return validate(cls, {k: v for k, v in values.items() if v is not None}, quote=True)
        except InvalidValue as error:
            name = str(error.field).partition(".")[0]  # a list's or a map's fault is the dial's
            if name in DIALS:
                message = name + str(error).removeprefix(str(error.field))
                raise InvalidValue(message, name, error.fault) from None
            nearest = difflib.get_close_matches(name, DIALS, n=1, cutoff=0)[0]
            message = f"There is no dial {name!r}. Did you mean {nearest!r}?"
            raise InvalidRequest(message, name) from None

    def given(self) -> dict[str, Any]:
        """The dials that were set, neutral or not."""
        return {name: getattr(self, name) for name in DIALS if name in self.model_fields_set}

    def active(self) -> dict[str, Any]:
        """The dials that have an effect: away from neutral, and with what they need turned on."""
        moved = {name: value for name, value in self.given().items() if value != neutral(name)}
        return {name: moved[name] for name in moved if (DIALS[name].needs or name) in moved}

    def over(self, defaults: "Sampling") -> "Sampling":
        """These settings, with `defaults` for whatever was left unset."""
        return defaults.model_copy(update=self.given())


def neutral(name: str) -> Any:
    """The value at which a dial does nothing."""
    return Sampling.model_fields[name].default


DIALS: Mapping[str, Dial] = {
    name: next(note for note in field.metadata if isinstance(note, Dial))
    for name, field in Sampling.model_fields.items()
}
