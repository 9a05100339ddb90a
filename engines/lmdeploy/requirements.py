"""Whether LMDeploy can run, found out without importing it."""

from functools import cache
from importlib.util import find_spec

from tokendial.engines.nvidia import cuda_version
from tokendial.engines.registry import Obstacle

NO_GPU = (
    "LMDeploy needs an NVIDIA GPU, and nvidia-smi finds none here. Run its api_server on a "
    "machine that has one, and use the model openai:http://HOST:23333/v1."
)
NOT_INSTALLED = "LMDeploy is not installed. Start the app with: ./run --engine lmdeploy"


def obstacle() -> Obstacle | None:
    if not _has_gpu():
        return Obstacle("unavailable", NO_GPU)
    if find_spec("lmdeploy") is None:
        return Obstacle("unavailable", NOT_INSTALLED)
    return None


@cache
def _has_gpu() -> bool:
    return cuda_version() is not None
