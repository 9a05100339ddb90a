"""Opens `transformers:SOURCE`."""

from pathlib import Path

from tokendial.engines.base import Engine
from tokendial.engines.local.engine import LocalEngine
from tokendial.engines.models.fetch import fetch_model
from tokendial.engines.models.folder import FolderTokenizer, read_card
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Progress, Report


def open_model(
    source: str, options: EngineOptions, report: Report, fetched: Path | None = None
) -> Engine:
    folder = fetched or fetch_model(source, options, report)
    report(Progress("Loading"))
    card = read_card(folder, source)
    tokenizer = FolderTokenizer(folder, trust_remote_code=source in options.trust_remote_code)
    # Importing torch takes seconds, which a wrong name or a damaged folder should not wait for.
    from tokendial.engines.transformers.loading import load_model

    backend = load_model(folder, source, options).backend()
    return LocalEngine(f"transformers:{source}", backend, tokenizer, card, options)
