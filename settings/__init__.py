"""The app's settings: a flag beats a `TOKENDIAL_*` variable, which beats `tokendial.toml`."""

from tokendial.settings.flags import Parser
from tokendial.settings.load import load_settings, parse_with_settings, settings_from
from tokendial.settings.model import Settings

__all__ = ["Parser", "Settings", "load_settings", "parse_with_settings", "settings_from"]
