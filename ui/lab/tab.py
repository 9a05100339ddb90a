"""Puts the lab on the page."""

from functools import partial

from tokendial.core.lab.sweep import MAX_SEEDS, RECIPES
from tokendial.core.presets.library import BUILT_IN
from tokendial.ui import assets
from tokendial.ui.lab import compare, playground, presets, sweep
from tokendial.ui.lab.lenses import Lenses
from tokendial.ui.lab.waiting import once_loaded
from tokendial.ui.parts import Parts


def register(parts: Parts) -> None:
    """What the chat needs too, whether or not the Lab tab shows."""
    wire = parts.wire
    offered = {"owner": presets.listed(parts.options.presets), "builtIn": presets.listed(BUILT_IN)}
    wire.function("lens", Lenses(parts.catalog, parts.options.lens_memory).look)
    wire.function("presets", lambda _: offered)
    wire.function("presets.read", presets.in_file)
    wire.function("presets.check", presets.checked)
    wire.function("presets.targets", presets.for_targets)


def build(parts: Parts) -> None:
    """The tab's body, and the work that only it asks for."""
    wire, catalog = parts.wire, parts.catalog
    limit = parts.options.sweep_limit(shared=parts.site.shared)
    wire.stream("sweep", once_loaded(catalog, partial(sweep.run, catalog, limit)))
    wire.function("sweep.prompts", sweep.prompts_in_file)
    wire.stream("compare", once_loaded(catalog, partial(compare.compare, catalog)))
    wire.function("compare.score", partial(compare.score, catalog))
    wire.stream("playground", once_loaded(catalog, partial(playground.complete, catalog)))
    assets.widget(
        "lab/static/lab.js", sweep={"recipes": RECIPES, "limit": limit, "seeds": MAX_SEEDS}
    )
