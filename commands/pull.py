"""`tokendial pull`: fetch and convert every configured model, for use without a network."""

import sys
from collections.abc import Sequence

from tokendial.commands.progress import terminal_progress
from tokendial.core.errors import ModelError
from tokendial.engines.catalog import Catalog
from tokendial.engines.library import Library
from tokendial.engines.models.convert.to_gguf.support import Unconvertible
from tokendial.engines.models.inventory import FETCHERS, base_of
from tokendial.engines.options import CatalogOptions
from tokendial.engines.registry import split_spec
from tokendial.settings import Parser, parse_with_settings


def main(argv: Sequence[str]) -> int:
    parser = Parser(
        "tokendial pull",
        "Download and convert the models that the app would offer with the same settings.",
    )
    _, settings = parse_with_settings(parser, argv)
    catalog = Library(Catalog(settings)).catalog
    wanted = [(listing.engine, listing.source) for listing in catalog.listings()]
    succeeded = True
    for engine, source in wanted:  # grows as adapters turn out to have a base
        succeeded &= _pull(engine, source, catalog)
        if (base := base_of(source)) and (engine, base) not in wanted:
            wanted.append((engine, base))
    return 0 if succeeded else 2


def _pull(engine: str, source: str, catalog: Catalog) -> bool:
    model = f"{engine}:{source}"
    if engine not in FETCHERS:
        print(f"remote   {model}")
        return True
    try:
        with terminal_progress() as report:
            FETCHERS[engine](*catalog.per_model.resolve(engine, source), report)
    except ModelError as error:
        if isinstance(error, Unconvertible) and not _asked_for(engine, source, catalog.options):
            print(f"skipped  {model} (it runs on transformers only)")
            return True
        print(f"failed   {model}\n         {error}", file=sys.stderr)
        return False
    print(f"ready    {model}")
    return True


def _asked_for(engine: str, source: str, options: CatalogOptions) -> bool:
    """Whether the user chose this engine. Otherwise it is only offered beside another."""
    specs = map(split_spec, options.model)
    return (engine, source) in {(named or options.engine, name) for named, name in specs}
