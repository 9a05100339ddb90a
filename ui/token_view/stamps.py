"""The setup that ran, as the page keeps it with a cell, a column or a branch."""

from tokendial.core.dials import Sampling
from tokendial.lab.trace import for_scripts
from tokendial.ui.rpc import Json
from tokendial.ui.setup import Ready, Setup


def stamp(setup: Setup, ready: Ready, sampling: Sampling) -> Json:
    """A setup that would run the same again. What the engine left out is left out here too."""
    shaped: dict[str, Json] = {
        "template_options": {"thinking": setup.thinking},
        "reply_start": {"start": setup.start},
        "json_schema": {"schema": setup.schema_text},
    }
    ran: Json = {"model": ready.model, "system": setup.system, "dials": for_scripts(sampling)}
    for keyword, part in shaped.items():
        if ready.shape.get(keyword) is not None:
            ran |= part
    return ran
