"""Every setting. Each layer declares its own, and each field is a flag, a variable and a key."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, field_validator
from pydantic.fields import FieldInfo
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from tokendial.engines.options import CatalogOptions, EngineOptions
from tokendial.engines.registry import engine_kinds
from tokendial.servers.options import ServerOptions
from tokendial.settings import fields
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
    """Keyword arguments beat `TOKENDIAL_*` variables. `load_settings` adds flags and the file."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, extra="forbid", validate_default=False)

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
    names = {
        "Models": [name for name in CatalogOptions.model_fields if name not in running],
        "Running a model": running,
        "Servers": list(ServerOptions.model_fields),
        "The page": list(PageOptions.model_fields),
        "Starting": list(LaunchOptions.model_fields),
    }
    left = dict(Settings.model_fields)  # a field that two layers declare is listed once
    return {title: {n: left.pop(n) for n in group if n in left} for title, group in names.items()}
