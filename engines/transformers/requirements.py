"""Whether the transformers engine can run, found out without importing it."""

from importlib.util import find_spec

from tokendial.engines.registry import Obstacle

PACKAGES = ("torch", "transformers", "accelerate")


def obstacle() -> Obstacle | None:
    if missing := [name for name in PACKAGES if find_spec(name) is None]:
        return Obstacle(
            "unavailable",
            f"The transformers engine needs {' and '.join(missing)}. "
            f"Run: pip install {' '.join(missing)}",
        )
    return None
