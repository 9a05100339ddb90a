"""The `triton:` engine, for NVIDIA's Triton Inference Server."""
