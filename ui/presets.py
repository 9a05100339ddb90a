"""What the page asks about presets. A visitor's own stay in their browser."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel

from tokendial.core.dials import Sampling
from tokendial.lab.presets.library import read_presets
from tokendial.lab.presets.targets import TARGETS
from tokendial.lab.trace import for_scripts
from tokendial.ui.rpc import Call, Json
from tokendial.ui.setup import Upload


class _Dials(BaseModel):
    dials: dict[str, Any]


def listed(presets: Mapping[str, Sampling]) -> Json:
    return {name: for_scripts(dials) for name, dials in presets.items()}


def in_file(call: Call) -> Json:
    file = call.parse(Upload)
    notices: list[str] = []
    presets = read_presets(file.data, file.name, notices.append)
    return {"presets": listed(presets), "notices": notices}


def checked(call: Call) -> Json:
    """Dials from a link, or from the browser's storage."""
    return for_scripts(Sampling.parse(call.parse(_Dials).dials))


def for_targets(call: Call) -> Json:
    dials = Sampling.parse(call.parse(_Dials).dials)
    return {name: asdict(translate(dials)) for name, translate in TARGETS.items()}
