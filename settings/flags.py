"""The command line: one flag for each setting, and a parser whose complaints are one line.

pydantic-settings' CLI source splits a list's values at commas, even in a password, reads
`--no-browser` as false, and repeats a misspelt flag's value, which may be a key.

Only this module uses argparse's private names. Without them, help wraps as usual and a wrong flag
gets no hint.
"""

import argparse
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from pydantic import ByteSize
from pydantic.fields import FieldInfo

from tokendial.core.errors import SettingsError
from tokendial.settings import fields
from tokendial.settings.error_messages import did_you_mean
from tokendial.settings.model import Settings, groups

_PLACEHOLDERS = {int: "N", float: "X", Path: "PATH", ByteSize: "SIZE"}
_OWN_PLACEHOLDERS = {"examples": "TEXT", "tool": "MODULE:FUNCTION", "own_tab": "MODULE:FUNCTION"}


class _Help(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=30)

    def _split_lines(self, text: str, width: int) -> list[str]:
        return textwrap.wrap(" ".join(text.split()), min(width, 70), break_on_hyphens=False)


class Parser(argparse.ArgumentParser):
    """An `ArgumentParser` that raises `SettingsError`, naming the nearest flag to a wrong one."""

    def __init__(self, prog: str, description: str | None = None, **options: Any) -> None:
        super().__init__(
            prog, description=description, allow_abbrev=False, formatter_class=_Help, **options
        )

    def parse(self, argv: Sequence[str]) -> argparse.Namespace:
        arguments, unknown = self.parse_known_args(argv)
        for word in unknown:
            if word.startswith("-"):
                flag = word.partition("=")[0]  # its value may be a key
                hint = did_you_mean(flag, getattr(self, "_option_string_actions", ()))
                self.error(f"there is no flag {flag:.60}.{hint}")
        if unknown:
            self.error(f"{unknown[0]!r:.60} follows no flag. A flag takes one value; repeat it.")
        return arguments

    def error(self, message: str) -> NoReturn:
        stop = "" if message.endswith((".", "?")) else "."
        raise SettingsError(f"{message[0].upper()}{message[1:]}{stop} See `{self.prog} --help`.")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_flags(parser: Parser, *, listed: bool) -> None:
    for title, members in groups().items():
        group = parser.add_argument_group(title)
        for name, field in members.items():
            how: dict[str, Any] = {"action": "append", "metavar": placeholder(name, field)}
            if fields.is_switch(field):
                negatable = not name.startswith("no_")
                how = {"action": argparse.BooleanOptionalAction if negatable else "store_true"}
            text = _help(field).replace("%", "%%") if listed else argparse.SUPPRESS
            group.add_argument(flag(name), default=argparse.SUPPRESS, help=text, **how)


def take_flags(arguments: argparse.Namespace) -> dict[str, Any]:
    """Remove the settings from parsed arguments, and return them."""
    given = {n: vars(arguments).pop(n) for n in Settings.model_fields if n in arguments}
    return {
        name: value
        if isinstance(value, bool)
        else fields.decode(Settings.model_fields[name], value)
        for name, value in given.items()
    }


def placeholder(name: str, field: FieldInfo) -> str:
    if name in _OWN_PLACEHOLDERS:
        return _OWN_PLACEHOLDERS[name]
    if fields.is_table(field):
        return "JSON"
    kinds = (_PLACEHOLDERS[k] for k in fields.parts(field.annotation) if k in list(_PLACEHOLDERS))
    last_word = name.rpartition("_")[2].upper()
    return last_word if last_word == "PORT" else next(kinds, last_word)


def shown_default(field: FieldInfo) -> str:
    """The default as a person would type it, or "" where the description has to say."""
    default = field.default
    if field.default_factory or fields.is_table(field) or default in (None, False, "", [], ()):
        return "0" if default == 0 and default is not False else ""
    if default is True:
        return "on"
    text = ", ".join(map(str, default)) if fields.is_list(field) else str(default)
    return text if len(text) <= 60 else ""


def description(field: FieldInfo) -> str:
    text = " ".join((field.description or "").split())
    missing = [choice for choice in fields.choices(field.annotation) if choice not in text]
    if len(missing) > 1:
        text += f" One of {', '.join(fields.choices(field.annotation))}."
    return text


def _help(field: FieldInfo) -> str:
    default = shown_default(field)
    return description(field) + (default and f" [{default}]")
