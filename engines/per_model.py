"""The settings that hold for one model: the app's, then `per_model`, then the library's."""

import os
from urllib.parse import urlsplit

from pydantic import SecretStr

from tokendial.core.errors import ModelError
from tokendial.engines.models.gguf import from_anywhere, split_source
from tokendial.engines.options import CatalogOptions, EngineOptions, ModelOptions
from tokendial.engines.registry import split_spec


class PerModel:
    """Models are told apart by their source, so their engines share the settings."""

    def __init__(self, options: CatalogOptions) -> None:
        self.chosen: dict[str, ModelOptions] = {}
        """What the owner has set in the library."""
        self._options = options
        tables = ((*split_spec(spec), own) for spec, own in options.per_model.items())
        self._configured = {(engine, from_anywhere(source)): own for engine, source, own in tables}
        sources = (split_spec(spec)[1] for spec in options.model)
        self._servers = {_server(source) for source in sources if "://" in source}

    def configured(self, engine: str, source: str) -> ModelOptions:
        """What `per_model` says. A table that names the engine beats one that does not."""
        own = ModelOptions()
        for name in (None, engine):
            own = self._configured.get((name, from_anywhere(source)), own).over(own)
        return own

    def resolve(self, engine: str, source: str) -> tuple[str, EngineOptions]:
        """What to load, and how."""
        own = self.chosen.get(source, ModelOptions()).over(self.configured(engine, source))
        changes = own.model_dump(include={"context", "gpu_layers"}, exclude_none=True)
        if "://" in source:
            changes["remote_key"] = self._key(source, own)
        elif engine == "llama.cpp" and own.quantisation:
            source = f"{split_source(source)[0]}#{own.quantisation}"
        return source, self._options.model_copy(update=changes)

    def _key(self, source: str, own: ModelOptions) -> SecretStr | None:
        if own.remote_key is not None:
            return own.remote_key
        if (variable := own.remote_key_variable) is not None:
            if not (key := os.environ.get(variable)):
                raise ModelError(
                    f"The key of {source} is to come from {variable}, which is not set."
                )
            return SecretStr(key)
        # The app's key was given for the servers in its settings, and for no other.
        meant = _server(source) in self._servers or not self._servers
        return self._options.remote_key if meant else None


def _server(source: str) -> tuple[str, str]:
    address = urlsplit(source)
    return address.scheme, address.netloc.lower()
