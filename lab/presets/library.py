"""The built-in presets, and the file that carries a user's."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from tokendial.core.dials import Sampling
from tokendial.core.errors import InvalidRequest
from tokendial.core.files import Notify, read_saved_text, to_log
from tokendial.lab.json_text import read_json

MAX_BYTES = 256 * 1024
MAX_NAME = 60

BUILT_IN: Mapping[str, Sampling] = {
    "Precise": Sampling(temperature=0),
    "Balanced": Sampling(temperature=0.7, top_p=0.9),
    "Creative": Sampling(temperature=1.1, min_p=0.08),
    "No repeats": Sampling(temperature=0.7, top_p=0.9, repetition_penalty=1.05, dry_multiplier=0.8),
    "Untouched": Sampling(temperature=1),
}


def read_presets(data: bytes, name: str, notify: Notify = to_log) -> dict[str, Sampling]:
    """An exported file, `{"version": 1, "presets": {NAME: DIALS}}`, or one object of dials."""
    if len(data) > MAX_BYTES:
        raise InvalidRequest(f"{name} is over {MAX_BYTES // 1024} KB, too large for presets.")
    document = read_json(read_saved_text(data, name, notify), name)
    if not isinstance(document, dict):
        raise InvalidRequest(f'{name} must be an object of dials, such as {{"top_p": 0.9}}.')
    presets: object = {PurePath(name).stem: document}
    if "presets" in (keys := _lowered(document)):
        if keys.get("version", 1) not in (1, "1"):
            raise InvalidRequest(f"{name} is from a newer Tokendial. Update this one to read it.")
        presets = keys["presets"]
    if not (presets and isinstance(presets, dict)):
        raise InvalidRequest(f"{name} holds no presets.")
    return {
        _title(title): _dials(dials, f"{name}, preset {_title(title)!r}")
        for title, dials in presets.items()
    }


def _title(title: str) -> str:
    return " ".join(title.split())[:MAX_NAME] or "Preset"


def _dials(values: object, place: str) -> Sampling:
    if not isinstance(values, dict):
        raise InvalidRequest(f'{place} must be an object of dials, such as {{"top_p": 0.9}}.')
    try:
        return Sampling.parse(_lowered(values))
    except InvalidRequest as error:
        raise InvalidRequest(f"{place}: {error}") from None


def _lowered(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in values.items()}
