"""Generation on Hugging Face's ZeroGPU, where a GPU exists only inside a `@spaces.GPU` call."""

import os


def active() -> bool:
    """By the variable alone: in a checkout, `import spaces` finds a folder of ours."""
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")
