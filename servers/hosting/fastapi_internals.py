"""The one use of FastAPI's undocumented names."""

from fastapi.dependencies import models


def forget_routes() -> None:
    """FastAPI remembers what kind of function each route is, and so keeps a closed app alive."""
    for value in vars(models).values():
        if hasattr(value, "cache_clear"):
            value.cache_clear()
