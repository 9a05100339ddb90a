"""`library.json` in the data folder: the models that the owner added, and each one's settings."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, SecretStr, ValidationError

from tokendial.core.errors import SettingsError
from tokendial.engines.options import ModelOptions


class Contents(BaseModel):
    format: Literal[1] = 1
    models: list[str] = []
    """As `ENGINE:SOURCE`, or `SOURCE` for every engine that fits."""
    settings: dict[str, ModelOptions] = {}
    """By source."""


class Shelf:
    """The app and the `tokendial models` command may change it at the same time."""

    def __init__(self, data_dir: Path) -> None:
        self.path = data_dir.expanduser() / "library.json"

    def read(self) -> Contents:
        try:
            return Contents.model_validate_json(self.path.read_text("utf-8-sig"))
        except (FileNotFoundError, NotADirectoryError):
            return Contents()
        except (OSError, UnicodeDecodeError, ValidationError):
            message = f"The model library in {self.path} cannot be read. Mend it, or move it away."
            raise SettingsError(message) from None

    @contextmanager
    def editing(self) -> Iterator[Contents]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path.with_suffix(".lock")):
                yield (contents := self.read())
                self._write(contents)
        except OSError as error:
            raise SettingsError(
                f"The change holds only until the app stops: {self.path} cannot be written "
                f"({error.strerror})."
            ) from None

    def _write(self, contents: Contents) -> None:
        values = contents.model_dump(exclude_none=True)
        text = json.dumps(values, indent=2, default=SecretStr.get_secret_value).encode()
        # A temporary file is for its owner's eyes only, which suits the keys in it.
        handle, draft = tempfile.mkstemp(prefix="library-", dir=self.path.parent)
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(text)
                file.flush()
                os.fsync(handle)
            Path(draft).replace(self.path)
        finally:
            Path(draft).unlink(missing_ok=True)
