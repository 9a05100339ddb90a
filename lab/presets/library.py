"""The built-in presets, and the file that carries a user's."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import yaml

from tokendial.core.dials import Sampling
from tokendial.core.errors import InvalidRequest
from tokendial.core.files import Notify, read_saved_text, to_log
from tokendial.core.unicode import well_formed
from tokendial.lab.json_text import read_json
from tokendial.lab.presets.sources import translate
from tokendial.lab.presets.targets import order_matters

MAX_BYTES, MAX_YAML_BYTES = 256 * 1024, 16 * 1024
MAX_NAME, MAX_BRACKETS = 60, 100
NAMED = 12
"""How many of the settings that were left out are named."""
ORDER = "Its program applies temperature before top-p and min-p. Here, temperature acts last."

BUILT_IN: Mapping[str, Sampling] = {
    "Precise": Sampling(temperature=0),
    "Balanced": Sampling(temperature=0.7, top_p=0.9),
    "Creative": Sampling(temperature=1.1, min_p=0.08),
    "No repeats": Sampling(temperature=0.7, top_p=0.9, repetition_penalty=1.05, dry_multiplier=0.8),
    "Untouched": Sampling(temperature=1),
}


def read_presets(data: bytes, name: str, notify: Notify = to_log) -> dict[str, Sampling]:
    """An exported file, `{"version": 1, "presets": {NAME: DIALS}}`, or one program's settings."""
    is_yaml = PurePath(name).suffix.lower() in (".yaml", ".yml")
    if len(data) > (limit := MAX_YAML_BYTES if is_yaml else MAX_BYTES):
        raise InvalidRequest(f"{name} is over {limit // 1024} KB, too large for presets.")
    document = (_read_yaml if is_yaml else read_json)(read_saved_text(data, name, notify), name)
    if not isinstance(document, dict):
        raise InvalidRequest(f'{name} must be an object of dials, such as {{"top_p": 0.9}}.')
    left_out: list[str] = []
    if "presets" in (keys := _lowered(document)):
        if keys.get("version", 1) not in (1, "1"):
            raise InvalidRequest(f"{name} is from a newer Tokendial. Update this one to read it.")
        presets = keys["presets"]
    else:
        dials, left_out = translate(keys)
        # With no dial at all, checking the unknown names suggests what may have been meant.
        presets = {PurePath(name).stem: dials or dict.fromkeys(left_out, True)}
    if not (presets and isinstance(presets, dict)):
        raise InvalidRequest(f"{name} holds no presets.")
    found = {
        _title(title): _dials(dials, f"{name}, preset {_title(title)!r}")
        for title, dials in presets.items()
    }
    if left_out:
        names = ", ".join(key[:40] for key in left_out[:NAMED]) + ", …" * (len(left_out) > NAMED)
        notify(f"These settings have no dial here, and were left out: {names}.")
    cools_first = ("do_sample" in keys or is_yaml) and not keys.keys() & {
        "temperature_last",
        "samplers",
    }
    if cools_first and "presets" not in keys and any(map(order_matters, found.values())):
        notify(ORDER)
    return found


def _read_yaml(text: str, name: str) -> object:
    if text.count("[") + text.count("{") > MAX_BRACKETS:  # its parser slows with their depth
        raise InvalidRequest(f"{name} has over {MAX_BRACKETS} brackets, too many for YAML presets.")
    try:
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise InvalidRequest(f"{name} uses a YAML alias. Write the value out.")
        return well_formed(yaml.safe_load(text))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        line = mark.line + 1 if (mark := getattr(error, "problem_mark", None)) else 1
        raise InvalidRequest(f"{name} is not valid YAML, at line {line} or later.") from None


def _title(title: object) -> str:
    return " ".join(str(title).split())[:MAX_NAME] or "Preset"


def _dials(values: object, place: str) -> Sampling:
    if not isinstance(values, dict):
        raise InvalidRequest(f'{place} must be an object of dials, such as {{"top_p": 0.9}}.')
    try:
        return Sampling.parse(_lowered(values))
    except InvalidRequest as error:
        raise InvalidRequest(f"{place}: {error}") from None


def _lowered(values: Mapping[str, Any]) -> dict[str, Any]:
    return {str(key).strip().lower(): value for key, value in values.items()}
