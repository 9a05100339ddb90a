"""The real models that tests download."""

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
NO_TEMPLATE = "openai-community/gpt2"
VISION = "HuggingFaceTB/SmolVLM-256M-Instruct"
