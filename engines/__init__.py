"""Engines: open a model, send it requests, read its events."""

from tokendial.engines.base import Engine, EngineInfo
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Progress, Report
from tokendial.engines.registry import EngineKind, Obstacle, open_engine
from tokendial.engines.stream import Stream

__all__ = [
    "Engine",
    "EngineInfo",
    "EngineKind",
    "EngineOptions",
    "Obstacle",
    "Progress",
    "Report",
    "Stream",
    "open_engine",
]
