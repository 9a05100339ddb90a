"""Puts the lab on the page."""

from functools import partial

from tokendial.lab.presets.library import BUILT_IN
from tokendial.lab.sweep import MAX_SEEDS, RECIPES, REPLY_TOKENS
from tokendial.ui import assets, presets
from tokendial.ui.context import PageContext
from tokendial.ui.lab import compare, playground, sweep
from tokendial.ui.lab.waiting import once_loaded
from tokendial.ui.rpc import Json
from tokendial.ui.token_view.lenses import Lenses


def register(context: PageContext) -> None:
    """What the chat needs too, whether or not the Lab tab shows."""
    rpc = context.rpc
    offered = {
        "owner": presets.listed(context.options.presets),
        "builtIn": presets.listed(BUILT_IN),
    }
    rpc.function(
        "lens", Lenses(context.catalog, context.options.lens_memory, context.pictures).look
    )
    rpc.function("presets", lambda _: offered)
    rpc.function("presets.read", presets.in_file)
    rpc.function("presets.check", presets.checked)
    rpc.function("presets.targets", presets.for_targets)


def build(context: PageContext) -> None:
    """The tab's body, and the work that only it asks for."""
    rpc, catalog = context.rpc, context.catalog
    limit = context.options.sweep_limit(shared=context.site.shared)
    rpc.stream("sweep", once_loaded(catalog, partial(sweep.run, catalog, limit)))
    rpc.function("sweep.prompts", sweep.prompts_in_file)
    rpc.stream("compare", once_loaded(catalog, partial(compare.compare, catalog, context.pictures)))
    rpc.function("compare.score", partial(compare.score, catalog, context.pictures))
    rpc.stream("playground", once_loaded(catalog, partial(playground.complete, catalog)))
    assets.widget("lab/static/lab.js")


def describe(context: PageContext) -> Json:
    """Each bench's limits, for the page's scripts."""
    limit = context.options.sweep_limit(shared=context.site.shared)
    return {
        "sweep": {"recipes": RECIPES, "limit": limit, "seeds": MAX_SEEDS, "tokens": REPLY_TOKENS},
        "compare": {"tokens": compare.REPLY_TOKENS},
        "playground": {"tokens": playground.REPLY_TOKENS},
    }
