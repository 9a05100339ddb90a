"""The real models that tests download."""

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NO_TEMPLATE = "openai-community/gpt2"
