"""The dials in another program's words, with what that program lacks or does differently.

Each of these programs cuts or cools by default. So the common dials are written even when they
are off, or the copy would sample differently.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tokendial.core.dials import DIALS, Sampling

ALWAYS = ("temperature", "top_k", "top_p", "min_p", "repetition_penalty")
CUTS = {"top_k", "top_p", "min_p", "typical_p"}
WHOLE_CONTEXT = 4096

ORDER = "It applies temperature before top-p and min-p, so they keep different tokens."
ORDER_VARIES = "Some versions apply temperature before top-p and min-p, and keep other tokens."
SEED = "It draws its random numbers differently, so the same seed gives another reply."
COUNTS_PROMPT = "Its presence and frequency penalties count the prompt too, not only the reply."
WINDOW = "Its penalty windows need a size. Set them to your context, if that is over 4096."
BAD_WORDS = "It bans a word only in the letter case given."
PENALTY_RANGE = "It accepts presence and frequency penalties only from -2 to 2."
STOP_STRINGS = "Stop strings need tokenizer= in the call to generate(), and stay in the text."
SHORT = "Without max_new_tokens, generate() stops after 20 tokens."


@dataclass(frozen=True, slots=True)
class Copy:
    """Text to paste, and what to know before trusting it."""

    text: str
    use: str
    """Where the text goes."""
    lacks: list[str]
    """Dials that are on here, and that the target does not have."""
    notes: list[str]


def _vllm(dials: Sampling) -> Copy:
    same = ("presence_penalty", "frequency_penalty", "max_tokens", "seed", "stop", "ignore_eos")
    values, lacks = _translate(dials, (*same, "logit_bias"), banned_words="bad_words")
    values["top_k"] = values["top_k"] or -1  # older versions refuse 0
    return Copy(
        _json(values),
        "Fields for a request to /v1/chat/completions.",
        lacks,
        _true(
            {
                ORDER: order_matters(dials),
                BAD_WORDS: dials.banned_words,
                PENALTY_RANGE: max(abs(dials.presence_penalty), abs(dials.frequency_penalty)) > 2,
                SEED: dials.seed is not None,
            }
        ),
    )


def _ollama(dials: Sampling) -> Copy:
    values, lacks = _translate(
        dials,
        ("repeat_last_n", "seed", "stop"),
        repetition_penalty="repeat_penalty",
        max_tokens="num_predict",
    )
    if dials.repetition_penalty != 1:
        values["repeat_last_n"] = dials.repeat_last_n  # its default is 64 tokens
    return Copy(
        _json({"options": values}),
        "A field for a request to /api/chat. In a Modelfile, each option is a PARAMETER line.",
        lacks,
        _true({ORDER_VARIES: order_matters(dials), SEED: dials.seed is not None}),
    )


def _llama_server(dials: Sampling) -> Copy:
    same = set(DIALS) - {"ngram_penalty", "banned_words"}
    values, lacks = _translate(dials, tuple(same), repetition_penalty="repeat_penalty")
    by_use = bool(dials.presence_penalty or dials.frequency_penalty)
    # Its windows default to 64 tokens. Newer versions refuse -1.
    windows = _true(
        {
            "repeat_last_n": by_use or dials.repetition_penalty != 1,
            "dry_penalty_last_n": dials.dry_multiplier,
        }
    )
    whole = [name for name in windows if getattr(dials, name) < 0]
    values |= {name: getattr(dials, name) for name in windows} | dict.fromkeys(whole, WHOLE_CONTEXT)
    return Copy(
        _json(values),
        "Fields for a request to /v1/chat/completions or /completion.",
        lacks,
        _true({COUNTS_PROMPT: by_use, WINDOW: whole, SEED: dials.seed is not None}),
    )


def _generation_config(dials: Sampling) -> Copy:
    values, lacks = _translate(
        dials,
        ("typical_p",),
        max_tokens="max_new_tokens",
        stop="stop_strings",
        logit_bias="sequence_bias",
    )
    if dials.logit_bias:
        values["sequence_bias"] = [[[token], float(by)] for token, by in dials.logit_bias.items()]
    if dials.temperature == 0:  # it refuses to save sampling fields beside do_sample=false
        values = {name: values[name] for name in values if name not in {"temperature", *CUTS}}
    return Copy(
        _json({"do_sample": dials.temperature > 0, **values}),
        "Keys to add to the model's generation_config.json, for transformers.",
        lacks,
        _true({ORDER: order_matters(dials), STOP_STRINGS: dials.stop, SHORT: not dials.max_tokens}),
    )


TARGETS: Mapping[str, Callable[[Sampling], Copy]] = {
    "vLLM": _vllm,
    "Ollama": _ollama,
    "llama-server": _llama_server,
    "generation_config.json": _generation_config,
}


def _translate(
    dials: Sampling, same: tuple[str, ...], **renamed: str
) -> tuple[dict[str, Any], list[str]]:
    """The values under the target's names, and the dials that it has no name for."""
    names = {name: name for name in (*ALWAYS, *same)} | renamed
    plain = dials.model_dump(mode="json")
    wanted = dict.fromkeys((*ALWAYS, *dials.active()))
    values = {names[name]: plain[name] for name in wanted if name in names}
    return values, [name for name in wanted if name not in names]


def order_matters(dials: Sampling) -> bool:
    return dials.temperature not in (0, 1) and bool((CUTS - {"top_k"}) & dials.active().keys())


def _true(conditions: Mapping[str, object]) -> list[str]:
    return [name for name, holds in conditions.items() if holds]


def _json(values: Mapping[str, Any]) -> str:
    return json.dumps(values, ensure_ascii=False, indent=2)
