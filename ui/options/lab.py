"""The lab's settings."""

from pydantic import BaseModel, ByteSize, ConfigDict, Field

from tokendial.core.dials import Sampling

LOCAL_SWEEP, SHARED_SWEEP = 4096, 32


class LabOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    presets: dict[str, Sampling] = {}
    """Named sets of dials to offer beside the built-in ones."""
    max_sweep: int | None = Field(default=None, ge=1)
    """Replies in one sweep: 4096, or 32 on a shared app."""
    lens_memory: ByteSize = Field(default=ByteSize(256 * 2**20), ge=32 * 2**20)
    """The most that the lens keeps in logits for all visitors together. The default is 256MiB."""

    def sweep_limit(self, *, shared: bool) -> int:
        return self.max_sweep or (SHARED_SWEEP if shared else LOCAL_SWEEP)
