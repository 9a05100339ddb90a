"""The owner's models: those added to the app, those on this machine, and those on the hub."""

from tokendial.engines.library.library import Library

__all__ = ["Library"]
