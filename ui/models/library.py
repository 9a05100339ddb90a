"""What the owner of a local app may do in the selector: add, set up, unload and delete models."""

import contextlib
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from pydantic import Field, SecretStr

from tokendial.core.errors import ContextOverflow, InvalidRequest, ModelError
from tokendial.engines.base import EngineInfo
from tokendial.engines.library import Library
from tokendial.engines.library.found import found
from tokendial.engines.library.quantisations import Quantisation, Room, is_one_file, quantisations
from tokendial.engines.models.convert.to_gguf.support import Unconvertible
from tokendial.engines.models.gguf import split_source
from tokendial.engines.models.hub.repository import local_path
from tokendial.engines.models.inventory import FETCHERS, WouldTakeTime, is_on_disk, offline
from tokendial.engines.models.ollama import OLLAMA
from tokendial.engines.options import DEFAULT_CONTEXT, ModelOptions
from tokendial.engines.registry import engines_for, split_spec
from tokendial.ui.models.selector import Named
from tokendial.ui.rpc import Call, Json, Rpc

EDITABLE = {"context", "quantisation", "gpu_layers"}


class _Adding(Named):
    key: SecretStr | None = None


class _Configuring(Named):
    settings: ModelOptions
    """Only the fields that were sent change. `None` takes one back."""


class _Deleting(Named):
    size: int = Field(ge=0)


class Owner:
    def __init__(self, library: Library, rpc: Rpc) -> None:
        self._library, self._catalog = library, library.catalog
        functions: dict[str, Callable[[Call], Any]] = {
            "look_up_model": self._look_up,
            "found_models": self._found,
            "add_model": self._add,
            "remove_model": lambda call: library.remove(call.parse(Named).model),
            "model_settings": self._settings,
            "model_quantisations": self._quantisations,
            "configure_model": self._configure,
            "unload_model": lambda call: library.unload(call.parse(Named).model),
            "delete_model_files": self._delete,
        }
        for name, function in functions.items():
            rpc.function(name, partial(_for_the_owner, function))

    def _look_up(self, call: Call) -> list[Json]:
        """What there is to choose from before a download. Nothing, if the name has settled it."""
        engine, source = split_spec(call.parse(Named).model)
        first, options = engine or engines_for(source)[0], self._catalog.options
        name, tag = split_source(source)
        if first not in FETCHERS:
            return []
        if local_path(name) or source.startswith(OLLAMA):
            with contextlib.suppress(WouldTakeTime, Unconvertible):
                FETCHERS[first](source, options, offline)  # which says what is wrong with it
            return []
        if (tag or engine not in (None, "llama.cpp")) and is_on_disk(first, source, options):
            return []
        try:
            offers = self._offers(source)
        except ModelError:  # what is in the cache needs no hub
            if any(is_on_disk(one, source, options) for one in (first, "transformers")):
                return []
            raise
        if engine not in (None, "llama.cpp"):  # it runs the weights as they are
            whole = (one for one in offers if one.converted and one.tag == "f16")
            offers = [replace(one, source=source, suggested=True) for one in whole]
        return [asdict(one) | {"model": f"{engine}:" * bool(engine) + one.source} for one in offers]

    def _found(self, call: Call) -> list[Json]:
        offered = {listing.source for listing in self._catalog.listings()}
        return [asdict(model) for model in found() if model.source not in offered]

    def _add(self, call: Call) -> str:
        asked = call.parse(_Adding)
        return self._library.add(
            asked.model, ModelOptions(remote_key=asked.key) if asked.key else None
        )

    def _settings(self, call: Call) -> Json:
        listing, options = self._catalog.listing(call.parse(Named).model), self._catalog.options
        chosen = self._library.chosen(listing.id)
        usual = self._catalog.per_model.configured(listing.engine, listing.source).over(
            ModelOptions(context=options.context or DEFAULT_CONTEXT, gpu_layers=options.gpu_layers)
        )
        is_remote = listing.engine not in FETCHERS
        return {
            "chosen": chosen.model_dump(include=EDITABLE),
            "usual": usual.model_dump(include=EDITABLE),
            "remote": is_remote,
            "has_key": chosen.remote_key is not None,
            "own_files": 0 if is_remote else self._library.own_files(listing.source).size,
        }

    def _quantisations(self, call: Call) -> list[Json]:
        listing = self._catalog.listing(call.parse(Named).model)
        source = self._catalog.per_model.resolve("llama.cpp", listing.source)[0]
        return [] if is_one_file(source) else [asdict(one) for one in self._offers(source)]

    def _configure(self, call: Call) -> str:
        asked = call.parse(_Configuring)
        sent = asked.settings.model_fields_set & {*EDITABLE, "remote_key"}
        changes = {name: getattr(asked.settings, name) for name in sent}
        chosen = self._library.chosen(asked.model).model_copy(update=changes)
        return self._library.configure(asked.model, chosen)

    def _delete(self, call: Call) -> None:
        asked = call.parse(_Deleting)
        self._library.delete_files(self._catalog.listing(asked.model).source, asked.size)

    def _offers(self, source: str) -> list[Quantisation]:
        catalog = self._catalog
        engines = (catalog.loaded(listing.id) for listing in catalog.listings())
        loaded = sum(engine.info.memory for engine in engines if engine)
        return quantisations(source, catalog.options, Room.here(catalog.options, loaded))


def larger_context(overflow: ContextOverflow, info: EngineInfo) -> int | None:
    """One that holds the prompt and leaves a quarter for the reply, or the model's largest."""
    wanted = 1 << (overflow.size * 4 // 3).bit_length()
    size = min(wanted, info.max_context or 0)
    return size if size > max(overflow.size + 16, overflow.limit) else None


def _for_the_owner(function: Callable[[Call], Any], call: Call) -> Any:
    if not call.visitor.local:
        raise InvalidRequest("This app is shared, so only its settings can change its models.")
    return function(call)
