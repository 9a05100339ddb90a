"""Finding a model's projector among the files that publishers and people keep together."""

import json

import pytest

from tokendial.engines.models.projectors import projector_beside

UNSLOTH = ["gemma-Q4_K_M.gguf", "gemma-Q8_0.gguf", "mmproj-BF16.gguf", "mmproj-F16.gguf"]
MIXED = ["llama-Q4_0.gguf", "Smol-Q8_0.gguf", "mmproj-Smol-Q8_0.gguf", "mmproj-model-f16.gguf"]
OURS = [
    "1a-f32.gguf",
    "1a-q8_0.gguf",
    "1a-f16-mmproj.gguf",
    "1a-f32-mmproj.gguf",
    "2b-f16-mmproj.gguf",
]
SHARDED = ["Q4_K_M/big-Q4_K_M-00001-of-00002.gguf", "mmproj-F16.gguf"]


@pytest.mark.parametrize(
    ("names", "model", "projector"),
    [(UNSLOTH, 0, 3), (MIXED, 1, 2), (MIXED, 0, None), (OURS, 0, 3), (OURS, 1, 2), (SHARDED, 0, 1)],
)
def test_a_model_gets_its_own_projector_and_no_other(tmp_path, names, model, projector):
    paths = [tmp_path / name for name in names]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert projector_beside(paths[model]) == (projector and paths[projector])


def test_ollama_names_it_in_the_manifest(tmp_path):
    (blobs := tmp_path / "blobs").mkdir()
    layers = []
    for kind in ("model", "projector"):
        (blobs / f"sha256-{kind}").touch()
        layers.append(
            {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{kind}"}
        )
    (manifest := tmp_path / "manifests/host/library/llava/latest").parent.mkdir(parents=True)
    manifest.write_bytes(json.dumps({"layers": layers}).encode())
    assert projector_beside(blobs / "sha256-model") == blobs / "sha256-projector"
