"""Whether llama.cpp is installed."""

import importlib.util

from tokendial.engines.registry import Obstacle


def obstacle() -> Obstacle | None:
    if importlib.util.find_spec("llama_cpp"):
        return None
    return Obstacle("unavailable", "llama.cpp is not installed. Run `tokendial build`.")
