"""Converting a safetensors model to GGUF, without torch."""
