"""Folders laid out as Ollama and LM Studio lay out theirs."""

import hashlib
import json
from pathlib import Path


def move_home(folder, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: folder)
    monkeypatch.setenv("OLLAMA_MODELS", str(folder / ".ollama" / "models"))


def give_ollama(home, place, data):
    """`place` is such as `registry.ollama.ai/library/llama3.2/3b`."""
    root, digest = home / ".ollama" / "models", hashlib.sha256(data).hexdigest()
    layers = [
        {"mediaType": "application/vnd.ollama.image.template", "digest": "sha256:0"},
        {"mediaType": "application/vnd.ollama.image.model", "digest": f"sha256:{digest}"},
    ]
    _write(root / "manifests" / place, json.dumps({"layers": layers}).encode())
    return _write(root / "blobs" / f"sha256-{digest}", data)


def give_lm_studio(home, place, data):
    return _write(home / ".lmstudio" / "models" / place, data)


def _write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path
