"""What the OpenAI, Responses and Anthropic routes share."""
