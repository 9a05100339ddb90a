"""What each tab is built from."""

from dataclasses import dataclass

from tokendial.engines.catalog import Catalog
from tokendial.ui.conversations.store import Store
from tokendial.ui.options import PageOptions, Site
from tokendial.ui.settings import SettingsPanel
from tokendial.ui.wire import Wire


@dataclass(frozen=True, slots=True, kw_only=True)
class Parts:
    catalog: Catalog
    options: PageOptions
    site: Site
    wire: Wire
    store: Store
    settings: SettingsPanel
    """The chat's side panel. Any stream can read it, through `settings.inputs`."""
