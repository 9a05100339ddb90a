"""Other programs' sampling settings as our dials, with the names of those that we lack.

It knows the words of transformers, vLLM, Ollama, llama-server, SillyTavern and
text-generation-webui.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, get_args

from tokendial.core.dials import DIALS, Stage
from tokendial.core.errors import InvalidRequest
from tokendial.lab.json_text import read_json

STAGES: tuple[Stage, ...] = get_args(Stage)
TEMPERATURE_FIRST = (*STAGES[:2], "temperature", *STAGES[2:-1])
OTHER_NAMES = {
    "temperature": ("temp",),
    "typical_p": ("typical", "typ_p"),
    "top_n_sigma": ("nsigma",),
    "repetition_penalty": ("repeat_penalty", "rep_pen"),
    "presence_penalty": ("presence_pen",),
    "frequency_penalty": ("freq_pen",),
    "mirostat": ("mirostat_mode",),
    "max_tokens": ("max_new_tokens", "max_completion_tokens", "n_predict", "num_predict", "genamt"),
    "stop": ("stop_strings", "stopping_strings"),
    "ignore_eos": ("ban_eos_token",),
    "banned_words": ("bad_words",),
    "logit_bias": ("sequence_bias",),
}
_OURS = {other: name for name, others in OTHER_NAMES.items() for other in others}
OFF_AT_ONE = frozenset(
    {
        *("tfs", "tfs_z", "num_beams", "length_penalty", "guidance_scale", "smoothing_curve"),
        *("encoder_rep_pen", "encoder_repetition_penalty", "rep_pen_slope"),
    }
)
NOT_ABOUT_SAMPLING = frozenset(
    {
        *("transformers_version", "_from_model_config", "use_cache", "cache_implementation"),
        *("bos_token_id", "eos_token_id", "pad_token_id", "add_bos_token", "skip_special_tokens"),
        "spaces_between_special_tokens",
    }
)


def translate(values: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The dials, still unchecked, and the settings that are on there and have no dial here."""
    rest = dict(values)
    if isinstance(options := rest.get("options"), dict):  # a request to Ollama
        rest = {name: value for name, value in rest.items() if name != "options"} | options
    special = _stated_otherwise(rest)
    dials, left_out = {}, []
    for name, value in rest.items():
        if (dial := _OURS.get(name, name)) in DIALS:
            with suppress(_NoSuchValue):
                dials[dial] = _value(dial, value)
                continue
        is_off = not value or (name in OFF_AT_ONE and value == 1)
        if not (is_off or name in NOT_ABOUT_SAMPLING):
            left_out.append(name)
    return dials | special, left_out


class _NoSuchValue(Exception):
    pass


def _stated_otherwise(rest: dict[str, Any]) -> dict[str, Any]:
    """Takes out the settings that are no dial by another name, and gives the dials they mean."""
    dials: dict[str, Any] = {}
    for window in ("rep_pen_range", "repetition_penalty_range"):
        if window in rest:  # to these programs, a window of 0 is the whole context
            dials["repeat_last_n"] = rest.pop(window) or -1
            if "dry_penalty_last_n" in rest:
                dials["dry_penalty_last_n"] = rest["dry_penalty_last_n"] or -1
    for names in (
        ("dynatemp", "min_temp", "max_temp"),
        ("dynamic_temperature", "dynatemp_low", "dynatemp_high"),
    ):
        match [rest.pop(name, None) for name in names]:
            case [True, int(low) | float(low), int(high) | float(high)] if 0 <= low <= high <= 100:
                dials |= {"temperature": (low + high) / 2, "dynatemp_range": (high - low) / 2}
    if rest.pop("temperature_last", True) is False:
        dials["samplers"] = TEMPERATURE_FIRST
    if rest.pop("do_sample", True) is False:
        dials.pop("dynatemp_range", None)
        dials["temperature"] = 0
    return dials


def _value(dial: str, value: Any) -> Any:
    match dial, value:
        case "max_tokens", -1 | -2:
            return None
        case "mirostat", 1:
            raise _NoSuchValue
        case "samplers", list():
            stages = ["typ_p" if stage == "typical_p" else stage for stage in value]
            return list(dict.fromkeys(stage for stage in stages if stage in STAGES))
        case "dry_sequence_breakers", str() if value.startswith(("[", '"')):
            with suppress(InvalidRequest):
                return read_json(value if value[0] == "[" else f"[{value}]", dial)
        case "logit_bias", list():
            return dict(map(_bias, value))
    return value


def _bias(entry: object) -> tuple[int, object]:
    match entry:
        case [int(token) | [int(token)], amount]:
            return token, -100 if amount is False else amount
    raise _NoSuchValue  # it biases a text, or several tokens in a row
