"""The `openai:` engine, for any server with OpenAI's API."""
