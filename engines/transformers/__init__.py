"""The transformers engine: any causal language model, on the CPU, CUDA or Apple's MPS."""
