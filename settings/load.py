"""Lays flags over variables over the file, and says which of them a wrong value came from."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tokendial.core.errors import SettingsError
from tokendial.settings import error_messages
from tokendial.settings.file import DEFAULT_PATH, ConfigFile
from tokendial.settings.flags import Parser, add_flags, flag, take_flags
from tokendial.settings.model import PREFIX, Settings, Variables


def load_settings(argv: Sequence[str] = ()) -> Settings:
    """The settings for these flags, this environment and folder. Raises `SettingsError`."""
    return parse_with_settings(Parser("tokendial"), argv, listed=True)[1]


def parse_with_settings(
    parser: Parser, argv: Sequence[str], *, listed: bool = False
) -> tuple[argparse.Namespace, Settings]:
    """Parse a command that takes the app's flags beside its own, which alone are returned."""
    add_flags(parser, listed=listed)
    if not listed:
        parser.epilog = parser.epilog or "It also takes the settings in `tokendial --help`."
    arguments = parser.parse(argv)
    return arguments, _merge(take_flags(arguments))


def _merge(flags: dict[str, Any]) -> Settings:
    _refuse_misspelt_variables()
    variables = Variables(Settings)()
    path = (variables | flags).get("config") or (DEFAULT_PATH.exists() and DEFAULT_PATH)
    file = ConfigFile(Path(path).expanduser()) if path else None
    values = (file.values if file else {}) | variables | flags
    try:
        # BaseSettings takes keywords such as `_env_file` as orders, so no key may reach it as one.
        return Settings(**{key.replace("_", "-", key[:1] == "_"): v for key, v in values.items()})
    except ValidationError as error:
        location, sentence = error_messages.explain(error.errors())
    if not location:
        raise SettingsError(sentence[:1].upper() + sentence[1:])
    name, within = str(location[0]), error_messages.dotted(location).removeprefix(str(location[0]))
    if name not in flags and name not in variables and file:
        raise SettingsError(f"{file.place(location)}: {sentence}")
    place = PREFIX + name.upper() if name in variables and name not in flags else flag(name)
    raise SettingsError(f"{place}{within}: {sentence}")


def _refuse_misspelt_variables() -> None:
    """Other names pass, since platforms add their own, such as TOKENDIAL_SERVICE_HOST."""
    for variable in os.environ:
        name = variable.upper().removeprefix(PREFIX).lower()
        if variable.upper().startswith(PREFIX) and name not in Settings.model_fields:
            match = error_messages.nearest(name, Settings.model_fields, cutoff=0.75)
            if match:
                raise SettingsError(
                    f"{variable}: there is no such setting. Did you mean {PREFIX}{match.upper()}?"
                )
