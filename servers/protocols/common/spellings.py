"""How llama-server, vLLM and their clients write what we have under another name or form."""

import json
from contextlib import suppress
from typing import Any

from tokendial.core.dials import MOST_BIASES
from tokendial.core.errors import InvalidRequest
from tokendial.core.json_size import require_modest
from tokendial.servers.protocols.common.objects import FREE_FORM_VALUES, Json

NAMES = {
    "repeat_penalty": "repetition_penalty",
    "n_predict": "max_tokens",
    "max_new_tokens": "max_tokens",
    "min_new_tokens": "min_tokens",
    "bad_words": "banned_words",
    "stop_sequences": "stop",
    "typ_p": "typical_p",
    "guided_json": "json_schema",
    "guided_regex": "regex",
    "guided_choice": "choice",
    "guided_grammar": "grammar",
}
_STRUCTURED = {"json": "json_schema", "regex": "regex", "choice": "choice", "grammar": "grammar"}
_STAGE_LETTERS = {
    **{"e": "penalties", "d": "dry", "s": "top_n_sigma", "k": "top_k", "y": "typ_p"},
    **{"p": "top_p", "m": "min_p", "x": "xtc", "t": "temperature"},
}
_STAGE_NAMES = {
    **{"topk": "top_k", "topp": "top_p", "nucleus": "top_p", "minp": "min_p"},
    **{"typ": "typ_p", "typical": "typ_p", "typical_p": "typ_p", "temp": "temperature"},
}
BAN = -100


def respell(values: Json) -> Json:
    """Where a field is there under our name too, the other stays, and so counts as ignored."""
    _unpack_structured_outputs(values)
    rename(values, NAMES)
    for name in ("json_schema", "regex", "choice", "grammar"):
        if values.get(name) in ("", []):  # a form that was left blank
            values[f"empty_{name}"] = values.pop(name)
    _from_json_text(values, "json_schema", dict)
    _from_json_text(values, "dry_sequence_breakers", list)
    _split_biases(values)
    if isinstance(seed := values.get("seed"), int) and -(2**63) <= seed < -1:
        values["seed"] = seed % 2**64  # OpenAI's seeds are signed
    if isinstance(stop := values.get("stop"), list):
        values["stop"] = [text for text in stop if text != ""]
    if values.get("max_tokens") in (-1, -2):
        values["max_tokens"] = None
    if isinstance(stages := values.get("samplers"), str | list):
        values["samplers"] = [_stage(stage) for stage in stages[:32]]
    return values


def rename(values: Json, names: dict[str, str]) -> None:
    for theirs, ours in names.items():
        if theirs in values and values.get(ours, values[theirs]) == values[theirs]:
            values[ours] = values.pop(theirs)


def _unpack_structured_outputs(values: Json) -> None:
    if not isinstance(given := values.pop("structured_outputs", {}), dict):
        raise InvalidRequest(
            'structured_outputs is an object, such as {"choice": ["yes", "no"]}.',
            "structured_outputs",
        )
    for name, value in given.items():
        if name == "json_object" and value is True:
            name, value = "json", {"type": "object"}
        if value is not None and value is not False:
            ours = _STRUCTURED.get(name)
            values[ours if ours and ours not in values else f"structured_outputs.{name}"] = value


def _from_json_text(values: Json, name: str, kind: type) -> None:
    if isinstance(text := values.get(name), str):
        require_modest(text, FREE_FORM_VALUES)
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(text), kind):
                values[name] = value


def _split_biases(values: Json) -> None:
    """Pairs or an object, of ids or text, with `false` for a ban. Text waits for a tokenizer."""
    given = values.get("logit_bias")
    if not isinstance(given, dict | list) or len(given) > MOST_BIASES:
        return
    ids: dict[object, object] = {}
    texts: dict[str, object] = {}
    for pair in given.items() if isinstance(given, dict) else given:
        match pair:
            case [str(key), bias] if isinstance(given, list) or not _is_number(key):
                texts[key] = BAN if bias is False else bias
            case [int() | str() as key, bias]:
                ids[key] = BAN if bias is False else bias
            case _:
                raise InvalidRequest(
                    "logit_bias: each item is a pair, [token, bias].", "logit_bias"
                )
    values |= {"logit_bias": ids, "text_bias": texts}


def _is_number(text: str) -> bool:
    return text.removeprefix("-").isdecimal()


def _stage(name: Any) -> Any:
    if not isinstance(name, str):
        return name
    plain = name.replace("-", "_")
    return _STAGE_LETTERS.get(plain) or _STAGE_NAMES.get(plain, plain)
