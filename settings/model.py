"""Every setting. Each layer declares its own, and each field is a flag, a variable and a key."""

from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import BaseModel, PrivateAttr, ValidationError, field_validator
from pydantic.fields import FieldInfo
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from tokendial.core.errors import SettingsError
from tokendial.engines.options import CatalogOptions, EngineOptions
from tokendial.engines.registry import engine_kinds
from tokendial.engines.tools.options import ToolLimits, ToolOptions
from tokendial.servers.options import ServerOptions
from tokendial.settings import fields
from tokendial.settings.error_messages import explain
from tokendial.settings.file import ConfigFile
from tokendial.ui.options.page import PageOptions

PREFIX = "TOKENDIAL_"


class LaunchOptions(BaseModel, use_attribute_docstrings=True):
    config: Path | None = None
    """A TOML file of settings. The default is tokendial.toml in the current folder, if any."""
    no_browser: bool = False
    """Do not open the page in a browser."""
    install: bool = False
    """Install llama.cpp if it is missing, in the background if need be. On under ./run."""


class Variables(EnvSettingsSource):
    """`TOKENDIAL_*`, where a list may also be one plain value, or one value a line."""

    def prepare_field_value(
        self, field_name: str, field: FieldInfo, value: Any, value_is_complex: bool
    ) -> Any:
        # Empty means unset, except for a key: its validator must not let that open the app.
        if value is None or not (value.strip() or fields.is_secret(field.annotation)):
            return None
        if fields.is_list(field) and not value.lstrip().startswith(("[", "{")):
            return [line.strip() for line in value.splitlines() if line.strip()]
        return fields.decode(field, [value.strip()])


class Settings(BaseSettings, CatalogOptions, ServerOptions, PageOptions, LaunchOptions):
    """Keywords beat `TOKENDIAL_*` variables, which beat the file that `config` names.

    A mistake in the file raises `SettingsError`, and any other pydantic's `ValidationError`.
    """

    model_config = SettingsConfigDict(env_prefix=PREFIX, extra="forbid", validate_default=False)
    _unasked: set[str] = PrivateAttr(default_factory=set)

    def __init__(self, /, *, _default_config: Path | None = None, **keywords: Any) -> None:
        model = type(self)
        given = Variables(model)() | InitSettingsSource(model, keywords)()
        path = given.get("config") or _default_config
        if not isinstance(path, str | PathLike):
            super().__init__(**keywords)
            return
        # As one more source, the file's tables would be merged with the given ones, not replaced.
        file = ConfigFile(Path(path).expanduser(), model)
        from_file = {name: value for name, value in file.values.items() if name not in given}
        try:
            super().__init__(**from_file, **keywords)
        except ValidationError as error:
            if mistakes := [e for e in error.errors() if e["loc"] and e["loc"][0] in from_file]:
                location, sentence = explain(model, mistakes)
                raise SettingsError(f"{file.place(location)}: {sentence}") from None
            raise
        if not given.get("config"):
            self._unasked.update(from_file)

    @property
    def unasked(self) -> set[str]:
        """The settings that come from a file which was only found, and not named."""
        return self._unasked

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, Variables(settings_cls)

    @field_validator("engine")
    @classmethod
    def _known_engine(cls, name: str | None) -> str | None:
        if name is not None and name.lower() not in engine_kinds():
            raise ValueError(f"choose from {', '.join(engine_kinds())}")
        return name and name.lower()


def groups() -> dict[str, dict[str, FieldInfo]]:
    """The fields under the headings of `--help` and of the reference page."""
    running = list(EngineOptions.model_fields)
    tools = sorted(ToolOptions.model_fields, key=lambda name: name in ToolLimits.model_fields)
    names = {
        "Models": [name for name in CatalogOptions.model_fields if name not in running],
        "Running a model": running,
        "Servers": list(ServerOptions.model_fields),
        "The page": [name for name in PageOptions.model_fields if name not in tools],
        "Tools": tools,
        "Starting": list(LaunchOptions.model_fields),
    }
    left = dict(Settings.model_fields)  # a field that two layers declare is listed once
    return {title: {n: left.pop(n) for n in group if n in left} for title, group in names.items()}
