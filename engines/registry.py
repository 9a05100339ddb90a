"""The engines by name. An engine's library is imported only when one of its models is opened."""

import importlib.metadata
import logging
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath
from typing import Any, Literal

from tokendial.core.errors import (
    EngineUnavailable,
    InvalidRequest,
    ModelError,
    SettingsError,
    TokendialError,
)
from tokendial.core.validation import validate
from tokendial.engines.base import Engine
from tokendial.engines.embedder import Embedder
from tokendial.engines.models.convert.to_gguf.support import Unconvertible
from tokendial.engines.models.inventory import FETCHERS
from tokendial.engines.models.names import canonical, is_ollama_name
from tokendial.engines.models.ollama import OLLAMA
from tokendial.engines.models.pooling import fetch_embedding_model
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Report, silent

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Obstacle:
    """Why an engine cannot be used now. `building` passes by itself."""

    state: Literal["building", "unavailable"]
    reason: str


@dataclass(frozen=True, slots=True)
class EngineKind:
    """One engine. A package adds its own through the `tokendial.engines` entry point."""

    name: str
    opener: str
    """`module:function` of `(source, options, report) -> Engine`."""
    checker: str | None = None
    """`module:function` of `() -> Obstacle | None`. It must be quick and import nothing heavy."""

    def obstacle(self) -> Obstacle | None:
        if self.checker is None:
            return None
        check: Callable[[], Obstacle | None] = pkgutil.resolve_name(self.checker)
        return check()


def _built_in(name: str, package: str, opener: str, checker: str | None = None) -> EngineKind:
    prefix = f"tokendial.engines.{package}."
    return EngineKind(name, prefix + opener, checker and prefix + checker)


BUILT_IN = (
    _built_in("llama.cpp", "llamacpp", "engine:open_model", "build:obstacle"),
    _built_in("transformers", "transformers", "engine:open_model", "requirements:obstacle"),
    _built_in("lmdeploy", "lmdeploy", "pipeline:open_model", "requirements:obstacle"),
    _built_in("lmdeploy-server", "lmdeploy", "server:open_model", "requirements:obstacle"),
    _built_in("openai", "remote", "openai.engine:open_model"),
    _built_in("triton", "remote", "triton.engine:open_model"),
)
LOCAL = ("llama.cpp", "transformers")
"""The engines that run a model which names none, best first."""
_EMBEDDERS = {
    "llama.cpp": "tokendial.engines.llamacpp.embedder:GgufEmbedder",
    "transformers": "tokendial.engines.transformers.embedder:HfEmbedder",
}


@cache
def engine_kinds() -> Mapping[str, EngineKind]:
    kinds = {kind.name: kind for kind in BUILT_IN}
    for plugin in importlib.metadata.entry_points(group="tokendial.engines"):
        try:
            kind = plugin.load()
            kinds[kind.name] = kind
        except Exception as error:
            log.warning("The engine plug-in %s is left out: %r", plugin.name, error)
    return kinds


def split_spec(spec: str) -> tuple[str | None, str]:
    """`ENGINE:SOURCE` as its two parts. The engine is `None` if the spec names none.

    A model's name may be spelt as the hub, Ollama or llama.cpp spell it.
    """
    name, colon, source = spec.strip().partition(":")
    if colon and name.lower() in engine_kinds():
        return name.lower(), canonical(source) if name.lower() in FETCHERS else source
    spec = canonical(spec)
    if spec.startswith(OLLAMA):
        return None, spec
    name, colon, source = spec.partition(":")
    if source.startswith("//"):
        raise SettingsError(f"Say what kind of server this is: openai:{spec} or triton:{spec}.")
    if colon and len(name) > 1 and not {"/", "\\"} & set(name):  # one letter is a Windows drive
        hint = f"If this is a model of Ollama's, run `ollama pull {spec}` first. "
        raise SettingsError(f"{hint * is_ollama_name(spec)}{unknown_engine(name)}")
    return None, spec


def unknown_engine(name: str) -> SettingsError:
    return SettingsError(f"There is no engine {name!r}. Choose from {', '.join(engine_kinds())}.")


def engines_for(source: str) -> tuple[str, ...]:
    """The local engines that could run a source, going by its name."""
    name = PurePath(source.lower()).name
    return LOCAL[:1] if "gguf" in name or "#" in name or source.startswith(OLLAMA) else LOCAL


def open_engine(spec: str, *, report: Report = silent, **options: Any) -> Engine:
    """Load `ENGINE:SOURCE`, or `SOURCE` on the best engine installed.

    `options` are the fields of `EngineOptions`, such as `context` or `threads`.
    """
    try:
        settings = validate(EngineOptions, options)
    except InvalidRequest as error:
        raise SettingsError(str(error)) from None
    name, source = split_spec(spec)
    try:
        return load(name or best_engine(source), source, settings, report)
    except Unconvertible:
        if name:
            raise
        return load("transformers", source, settings, report)


def best_engine(source: str) -> str:
    names = engines_for(source)
    return next((name for name in names if not engine_kinds()[name].obstacle()), names[0])


def fetch(name: str, source: str, options: EngineOptions, report: Report) -> Path | None:
    """Do the downloading and converting that `load` would otherwise begin with."""
    with _using(name, source):
        fetcher = FETCHERS.get(name)
        return fetcher(source, options, report) if fetcher else None


def load(name: str, source: str, options: EngineOptions, report: Report, **more: Path) -> Engine:
    """A `LOCAL` engine also takes what `fetch` gave, as `fetched`. It then asks no hub."""
    with _using(name, source) as kind:
        engine: Engine = pkgutil.resolve_name(kind.opener)(source, options, report, **more)
    return engine


def fetch_embedder(name: str, source: str, options: EngineOptions) -> Path:
    """An embedding model's folder or GGUF file, for one of the `LOCAL` engines."""
    with _using(name, source):
        if name == "transformers":
            return fetch_embedding_model(source, options, silent)
        if engines_for(source) != (name,):
            raise ModelError(
                f"An embedding model for llama.cpp is a GGUF file. Try transformers:{source}."
            )
        return FETCHERS[name](source, options, silent)


def load_embedder(name: str, source: str, fetched: Path, options: EngineOptions) -> Embedder:
    with _using(name, source):
        embedder: Embedder = pkgutil.resolve_name(_EMBEDDERS[name])(source, fetched, options)
    return embedder


@contextmanager
def _using(name: str, source: str) -> Iterator[EngineKind]:
    """Whatever goes wrong within is a `TokendialError`."""
    kind = engine_kinds()[name]
    if obstacle := kind.obstacle():
        raise EngineUnavailable(obstacle.reason)
    try:
        yield kind
    except TokendialError:
        raise
    except Exception as error:
        raise ModelError(f"{name} could not load {source}: {error}") from error
