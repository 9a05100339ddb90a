"""The names that API clients may call a model by, beside its own."""

from collections.abc import Callable, Iterable

from tokendial.core.errors import SettingsError, UnknownModel

ANY = "*"


def read_aliases(settings: Iterable[str], id_of: Callable[[str], str]) -> dict[str, str]:
    """From each name to its model's id. `id_of` raises `UnknownModel`."""
    aliases: dict[str, str] = {}
    for setting in settings:
        name, _, model = (part.strip() for part in setting.partition("="))
        if not (name and model):
            raise SettingsError(f"Write an alias as NAME=MODEL, not {setting!r}.")
        try:
            target = id_of(model)
        except UnknownModel as error:
            raise SettingsError(
                f"The alias {name} needs its model in --model too. {error}"
            ) from None
        if aliases.setdefault(name, target) != target:
            raise SettingsError(f"The alias {name} is given to two models.")
    return aliases
