"""Splits the user's settings into a Space's `tokendial.toml`, its secrets, and what stays home."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import SecretStr

from tokendial.commands.space.models import SpaceModel
from tokendial.core.errors import SettingsError
from tokendial.engines.models.hub.repository import local_path
from tokendial.engines.registry import split_spec
from tokendial.settings import Settings, fields
from tokendial.settings.model import PREFIX, LaunchOptions

THIS_MACHINE_ONLY = {
    *LaunchOptions.model_fields,
    *("host", "port", "api_port", "ws_port", "duplex_port", "tcp_port", "share", "trusted_proxies"),
    *("data_dir", "threads", "device", "gpus", "gpu_layers", "memory_limit", "cache_tokens"),
    "engine",  # each model names its own
}
SECRET = {n for n, field in Settings.model_fields.items() if fields.is_secret(field.annotation)}


def require_portable(settings: Settings, *, pushing: bool) -> None:
    """Refuse settings that work here only through something that the Space would not have."""
    if settings.remote_tokenizer and local_path(settings.remote_tokenizer):
        raise SettingsError(
            f"The Space cannot reach the tokenizer in {settings.remote_tokenizer}. "
            "Name a hub repository as --remote-tokenizer."
        )
    if settings.embedding_model and local_path(split_spec(settings.embedding_model)[1]):
        raise SettingsError(
            f"The Space cannot reach {settings.embedding_model}. "
            "Name a hub repository as --embedding-model."
        )
    for function in (*settings.tool, *settings.own_tab):
        _file_of(function)
    for name, server in settings.mcp.items():
        folder = server.cwd or Path()
        for word in (server.command or "", *server.args):
            if os.path.isfile(folder / word):  # noqa: PTH113 - Path's raises for a very long word
                raise SettingsError(
                    f"The Space cannot start the MCP server {name}, as {word} is on this machine. "
                    "Give it a url, or a command that installs the server."
                )
    if pushing and settings.feedback_dataset and not settings.feedback_token:
        raise SettingsError(
            f"The Space needs a token to write to {settings.feedback_dataset}. "
            "Set TOKENDIAL_FEEDBACK_TOKEN to one that may write there and nowhere else."
        )


def files(settings: Settings, models: Sequence[SpaceModel]) -> dict[str, bytes]:
    """`tokendial.toml`, and the files that it points to."""
    values = settings.model_dump(
        mode="json", exclude=THIS_MACHINE_ONLY | SECRET, exclude_unset=True, exclude_none=True
    )
    values["model"] = [f"{model.engine}:{model.source}" for model in models]
    if settings.alias:
        values["alias"] = [_with_source_there(alias, models) for alias in settings.alias]
    if trusted := settings.trust_remote_code:
        values["trust_remote_code"] = [m.source for m in models if m.original in trusted]
    written = {}
    if (template := Path(settings.prompt_format or "").expanduser()).is_file():
        values["prompt_format"] = "prompt_format.jinja"
        written["prompt_format.jinja"] = template.read_bytes()

    def take(path: Path, folder: str) -> str:
        written[name := f"{folder}/{path.name}"] = _read(path)
        return name

    if settings.logo:
        values["logo"] = take(settings.logo, "logo")
    for at, example in enumerate(settings.examples or ()):
        if not isinstance(example, str):
            paths = enumerate(example.images)
            values["examples"][at]["images"] = [take(p, f"examples/{at}-{n}") for n, p in paths]
    for setting in {"tool", "own_tab"} & values.keys():
        named = ((_file_of(spec), spec.rpartition(":")[2]) for spec in values[setting])
        values[setting] = [f"{take(file, 'functions')}:{name}" for file, name in named]
    return written | {"tokendial.toml": tomlkit.dumps(values).encode()}


def _with_source_there(alias: str, models: Sequence[SpaceModel]) -> str:
    name, _, spec = alias.partition("=")
    source = split_spec(spec)[1]
    return f"{name}={next((m.source for m in models if m.original == source), spec)}"


def _file_of(function: object) -> Path:
    """Only this one file goes to the Space."""
    module = str(function).rpartition(":")[0]
    if not (path := Path(f"{module.removesuffix('.py')}.py").expanduser()).is_file():
        raise SettingsError(f"The Space cannot import {function}. Name it as FILE.py:FUNCTION.")
    return path


def _read(path: Path) -> bytes:
    try:
        return path.expanduser().read_bytes()
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}.") from None


def secrets(settings: Settings) -> dict[str, str]:
    """The variables that carry the secret settings."""
    values = settings.model_dump(include=SECRET, exclude={"mcp": {"__all__": {"cwd"}}})
    return {PREFIX + name.upper(): _text(value) for name, value in values.items() if value}


def _text(value: Any) -> str:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    return json.dumps(value, default=SecretStr.get_secret_value)
