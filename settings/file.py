"""Reads `tokendial.toml`, and finds the line that a key stands on.

pydantic-settings' TOML source passes over a missing file in silence, and cannot read one that
Notepad saved with a byte order mark or as UTF-16.
"""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from tokendial.core.errors import SettingsError, TokendialError
from tokendial.core.files import read_saved_text
from tokendial.engines.registry import split_spec
from tokendial.settings import fields
from tokendial.settings.error_messages import Location, dotted

DEFAULT_PATH = Path("tokendial.toml")
MAX_BYTES = 2**20
SOURCES = ("model", "trust_remote_code", "prompt_format", "remote_tokenizer")
"""Settings whose values are paths if such a path exists, and names otherwise."""


class ConfigFile:
    def __init__(self, path: Path, model: type[BaseModel]) -> None:
        self.path = path
        self.text = _read(path)
        try:
            table = _parse(self.text)
        except tomllib.TOMLDecodeError as error:
            hint = "Text goes in quotes, and a path with backslashes in 'single' ones."
            raise SettingsError(f"{path} is not valid TOML: {error}. {hint}") from None
        except RecursionError:
            raise SettingsError(f"{path} is nested too deeply.") from None
        self.values: dict[str, Any] = {}
        for key, value in table.items():
            # BaseSettings takes keywords such as `_env_file` as orders, so no name may be one.
            name = re.sub("^_", "-", key.lower().replace("-", "_"))
            if name in self.values:
                raise SettingsError(f"{path} sets {name} twice. Keep one.")
            field = model.model_fields.get(name)
            self.values[name] = self._meaning(name, field, value) if field else value

    def place(self, location: Location) -> str:
        lines = self.text.split("\n")
        found = 0
        for step, following in zip(location, [*location[1:], None], strict=True):
            if isinstance(step, int):
                continue
            key = "[-_]".join(map(re.escape, re.split("[-_]", step)))
            pattern = re.compile(rf"""(^|[\[{{,.])\s*["']?{key}["']?\s*[=\].]""", re.IGNORECASE)
            hits = [n for n in range(found, len(lines)) if pattern.search(lines[n].split("#")[0])]
            headers = [n for n in hits if re.match(rf"\s*\[\[\s*{key}\s*\]\]", lines[n])]
            skip = following if isinstance(following, int) and following < len(headers) else 0
            found = (headers or hits or [found])[skip]
        return f"{self.path}, line {found + 1}, {dotted(location)}"

    def _meaning(self, name: str, field: FieldInfo, value: Any) -> Any:
        """One value may stand for a list of one, and paths start from the file's folder."""
        if fields.is_list(field) and not isinstance(value, list):
            value = [value]
        if name in SOURCES:
            return list(map(self._beside, value)) if fields.is_list(field) else self._beside(value)
        if name == "per_model" and isinstance(value, dict):
            return {self._beside(spec): options for spec, options in value.items()}
        if name in ("tool", "own_tab"):
            return list(map(self._function_beside, value))
        if name == "mcp" and isinstance(value, dict):
            return {key: self._server_beside(server) for key, server in value.items()}
        if name == "examples":
            return list(map(self._example_beside, value))
        if isinstance(value, str) and Path in fields.alternatives(field.annotation):
            return self.path.parent / Path(value).expanduser()
        return value

    def _function_beside(self, spec: object) -> object:
        if not isinstance(spec, str) or self.path.parent == Path():
            return spec
        module, _, name = spec.rpartition(":")
        file = self.path.parent / f"{module.removesuffix('.py')}.py"
        return f"{file}:{name}" if os.path.isfile(file) else spec  # noqa: PTH113 - it never raises

    def _server_beside(self, server: Any) -> object:
        match server:
            case {"command": _} if isinstance(folder := server.get("cwd", "."), str):
                return {**server, "cwd": self.path.parent.absolute() / Path(folder).expanduser()}
        return server

    def _example_beside(self, example: Any) -> object:
        match example:
            case {"images": str(one)}:
                return self._example_beside({**example, "images": [one]})
            case {"images": list(paths)} if all(isinstance(path, str) for path in paths):
                return {
                    **example,
                    "images": [self.path.parent / Path(p).expanduser() for p in paths],
                }
        return example

    def _beside(self, spec: object) -> object:
        if not isinstance(spec, str):
            return spec
        try:
            engine, source = split_spec(spec)
            local = source and (self.path.parent / source.partition("#")[0]).exists()
        except (SettingsError, OSError, ValueError):
            return spec  # the catalog says what is wrong with it
        if not local or self.path.parent == Path():
            return spec
        return f"{engine}:" * bool(engine) + str(self.path.parent / source)


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        # Text copied from a web page has no-break spaces around its keys, which TOML forbids.
        return tomllib.loads(re.sub(r"(?m)^[\w \xa0-]*=[ \xa0]*", _plain_spaces, text))


def _plain_spaces(match: re.Match[str]) -> str:
    return match[0].replace("\xa0", " ")


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"Cannot read the settings in {path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise SettingsError(f"{path} is over 1 MB, so it is hardly a settings file.")
    try:
        return read_saved_text(data, str(path))
    except TokendialError as error:
        raise SettingsError(str(error)) from None
