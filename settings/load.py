"""Builds the settings from flags or keywords, and says where a wrong value came from."""

import argparse
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tokendial.core.errors import SettingsError
from tokendial.settings import error_messages
from tokendial.settings.file import DEFAULT_PATH
from tokendial.settings.flags import Parser, add_flags, flag, take_flags
from tokendial.settings.model import PREFIX, Settings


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
    _refuse_misspelt_variables()
    file = DEFAULT_PATH if DEFAULT_PATH.exists() else None
    return arguments, settings_from(take_flags(arguments), spell=flag, default_config=file)


def settings_from(
    given: Mapping[str, Any], spell: Callable[[str], str] = str, default_config: Path | None = None
) -> Settings:
    """`Settings`, with every mistake a `SettingsError`. `spell` writes a name as it was given."""
    try:
        return Settings(_default_config=default_config, **given)
    except ValidationError as error:
        location, sentence = error_messages.explain(Settings, error.errors())
    if not location:
        raise SettingsError(sentence[:1].upper() + sentence[1:])
    name = str(location[0])
    place = spell(name) if name.lower() in map(str.lower, given) else PREFIX + name.upper()
    raise SettingsError(f"{place}{error_messages.dotted(location).removeprefix(name)}: {sentence}")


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
