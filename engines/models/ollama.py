"""The models that Ollama has downloaded. A manifest for each name points to a GGUF file."""

import contextlib
import json
import os
import re
from pathlib import Path

from tokendial.core.errors import ModelError

OLLAMA = "ollama:"
"""Begins the source of such a model, as in `ollama:llama3.2:3b`."""
_WEIGHTS = "application/vnd.ollama.image.model"
_PROJECTOR = "application/vnd.ollama.image.projector"
_DEFAULT_PLACE = re.compile(r"^registry\.ollama\.ai/(library/)?")


def held() -> dict[str, Path]:
    """Each model's file, by the name that `ollama list` shows."""
    models: dict[str, Path] = {}
    for root in _roots():
        with contextlib.suppress(OSError):
            for manifest in sorted(root.glob("manifests/*/*/*/*")):
                place = manifest.parent.relative_to(root / "manifests").as_posix()
                if file := _layer_in(manifest, root, _WEIGHTS):
                    models.setdefault(f"{_DEFAULT_PLACE.sub('', place)}:{manifest.name}", file)
    return models


def file_of(name: str) -> Path | None:
    wanted = name.lower() + ":latest" * (":" not in name)
    return next((file for known, file in held().items() if known.lower() == wanted), None)


def require(name: str) -> Path:
    if file := file_of(name):
        return file
    raise ModelError(f"Ollama holds no model {name} here. Run `ollama pull {name}` first.")


def projector_of(weights: Path) -> Path | None:
    root = weights.parent.parent
    manifests = (
        m for m in root.glob("manifests/*/*/*/*") if _layer_in(m, root, _WEIGHTS) == weights
    )
    return next(
        filter(None, (_layer_in(manifest, root, _PROJECTOR) for manifest in manifests)), None
    )


def _roots() -> list[Path]:
    if chosen := os.environ.get("OLLAMA_MODELS"):
        return [Path(chosen).expanduser()]
    service = Path("/usr/share/ollama/.ollama/models")  # where its installer for Linux puts them
    return [Path.home() / ".ollama" / "models", service]


def _layer_in(manifest: Path, root: Path, kind: str) -> Path | None:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        for layer in json.loads(manifest.read_bytes())["layers"]:
            if layer["mediaType"] == kind and re.fullmatch(r"sha256:\w+", layer["digest"]):
                file = root / "blobs" / str(layer["digest"]).replace(":", "-")
                return file if file.is_file() else None
    return None
