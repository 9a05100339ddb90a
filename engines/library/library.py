"""Changing which models an app offers, and how each is loaded, so that it lasts."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from tokendial.core.errors import Busy, InvalidRequest, SettingsError, TokendialError
from tokendial.engines.catalog import Catalog, Listing
from tokendial.engines.library.own_files import OwnFiles
from tokendial.engines.library.quantisations import Room, is_one_file, quantisations
from tokendial.engines.library.shelf import Shelf
from tokendial.engines.models.gguf import from_anywhere, split_source
from tokendial.engines.models.inventory import is_on_disk
from tokendial.engines.options import ModelOptions
from tokendial.engines.registry import split_spec

log = logging.getLogger(__name__)


class Library:
    """Puts the owner's models in a catalog. A shared app offers only those in its settings.

    A `model` is an id, and most changes hold for its source on every engine.
    """

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._configured = {listing.id for listing in catalog.listings()}
        self._shelf = Shelf(catalog.options.data_dir)
        if not catalog.shared:
            self._restore()
        sources = {from_anywhere(listing.source) for listing in catalog.listings()}
        for spec in catalog.options.per_model:
            if from_anywhere(split_spec(spec)[1]) not in sources:
                log.warning("per_model has settings for %s, which is not offered.", spec)

    def _restore(self) -> None:
        catalog = self.catalog
        with _logged():
            contents = self._shelf.read()
            catalog.per_model.chosen = contents.settings
            for spec in contents.models:
                with _logged():
                    catalog.add(spec)

    def is_configured(self, model: str) -> bool:
        """Whether the app's settings name it, so that only they can take it away."""
        return model in self._configured

    def add(self, spec: str, options: ModelOptions | None = None) -> str:
        """Offer a model from now on, and return its id."""
        engine, source = split_spec(spec)
        source = from_anywhere(source)
        spec = f"{engine}:{source}" if engine else source
        model = self.catalog.add(spec)
        if options is not None:
            self.configure(model, options.over(self.chosen(model)))
        with self._shelf.editing() as contents:
            named = [split_spec(one) for one in (*contents.models, *self.catalog.options.model)]
            if {(engine, source), (None, source)}.isdisjoint(named):
                contents.models.append(spec)
            if chosen := self.catalog.per_model.chosen.get(source):  # a removal is taken back
                contents.settings[source] = chosen
        return model

    def remove(self, model: str) -> None:
        """Stop offering it on this engine. Its files and its settings stay, but not its key."""
        listing = self.catalog.listing(model)
        if self.is_configured(listing.id):
            raise SettingsError(f"{listing.name} is named in the app's settings. Remove it there.")
        self.catalog.remove(listing.id)
        left = [
            one.id for one in self._engines_of(listing.source) if not self.is_configured(one.id)
        ]
        with self._shelf.editing() as contents:
            kept = [spec for spec in contents.models if split_spec(spec)[1] != listing.source]
            contents.models = kept + left
            if "://" in listing.source:
                contents.settings.pop(listing.source, None)

    def chosen(self, model: str) -> ModelOptions:
        source = self.catalog.listing(model).source
        return self.catalog.per_model.chosen.get(source, ModelOptions())

    def configure(self, model: str, options: ModelOptions) -> str:
        """Replace what was chosen for it. It is unloaded, and so loads with that when next used.

        Returns its id, which is a new one if the old one names another quantisation.
        """
        listing = self.catalog.listing(model)
        repo, tag = split_source(listing.source)
        if options.quantisation not in (None, self.chosen(model).quantisation):
            self._require_quantisation(repo, options.quantisation)
        if tag and options.quantisation:
            wanted, options = (
                options.quantisation,
                options.model_copy(update={"quantisation": None}),
            )
            if wanted.lower() != tag:
                return self._replace(listing, f"{listing.engine}:{repo}#{wanted.lower()}", options)
        if options != self.chosen(model):
            self._unload_all(listing.source)
            self.catalog.per_model.chosen[listing.source] = options
            with self._shelf.editing() as contents:
                contents.settings[listing.source] = options
        return listing.id

    def unload(self, model: str) -> None:
        self._unload_all(self.catalog.listing(model).source)

    def own_files(self, source: str) -> OwnFiles:
        """The source need not be offered any more."""
        resolve = self.catalog.per_model.resolve
        local = (one for one in self.catalog.listings() if "://" not in one.source)
        others = {resolve(one.engine, one.source)[0] for one in local if one.source != source}
        return OwnFiles.of(source, others, self.catalog.options)

    def delete_files(self, source: str, size: int) -> None:
        """`size` is what the owner was told would go. If there is more now, nothing does."""
        if (files := self.own_files(source)).size > size:
            raise InvalidRequest("This model has more files now than were shown. Look again.")
        self._unload_all(source)
        files.delete()

    def _require_quantisation(self, repo: str, tag: str) -> None:
        source, options = f"{repo}#{tag.lower()}", self.catalog.options
        if is_one_file(repo) or "://" in repo:
            raise SettingsError(f"{repo} comes in one quantisation only.")
        if not is_on_disk("llama.cpp", source, options):
            quantisations(source, options, Room.here(options))  # which names those that there are

    def _replace(self, old: Listing, spec: str, options: ModelOptions) -> str:
        self._unload_all(old.source)
        model = self.add(spec, options)
        if not self.is_configured(old.id):
            self.remove(old.id)
        return model

    def _engines_of(self, source: str) -> list[Listing]:
        return [one for one in self.catalog.listings() if one.source == source]

    def _unload_all(self, source: str) -> None:
        engines = self._engines_of(source)
        if any(one.state == "loading" for one in engines):
            raise Busy("This model is loading. Try again when it is ready.")
        if any(self.catalog.admission.streams(one.id) for one in engines):
            raise Busy("This model is writing a reply. Stop that, or wait for its end.")
        for one in engines:
            self.catalog.unload(one.id)


@contextmanager
def _logged() -> Iterator[None]:
    """The library is no reason for the app not to start."""
    try:
        yield
    except TokendialError as error:
        log.warning("%s", error)
