"""Our dials, under the names and with the values that another program expects."""

from collections.abc import Iterable, Mapping
from typing import Any

from tokendial.core.dials import DIALS, Sampling
from tokendial.core.request import Request

Names = Mapping[str, str]
"""Our name for each dial that a program honours, and its own."""
SEEDS = 2**31


def same(*dials: str) -> dict[str, str]:
    return {dial: dial for dial in dials}


def translate(request: Request, names: Names, **off: Any) -> dict[str, Any]:
    """Neutral values are sent too, or the program's own defaults would act unseen.

    `off` is what to send for a dial that is neutral, where the program writes that differently.
    """
    sampling, active = request.sampling, request.sampling.active()
    values = {dial: getattr(sampling, dial) for dial in names}
    values["top_p"] = max(sampling.top_p, 1e-6)  # 0 is refused, or means off
    if sampling.seed is not None:
        values["seed"] = (sampling.seed + request.choice * 0x9E3779B9) % SEEDS
    values |= {dial: value for dial, value in off.items() if dial not in active}
    return {
        theirs: values[dial]
        for dial, theirs in names.items()
        if values[dial] not in (None, (), {}) and DIALS[dial].needs in (None, *active)
    }


def only(dials: Iterable[str], defaults: Sampling) -> Sampling:
    """A model's recommended settings, without those that this engine would ignore."""
    given = defaults.given()
    return Sampling(**{dial: given[dial] for dial in dials if dial in given})
