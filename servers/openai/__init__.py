"""The OpenAI API."""

from tokendial.servers.openai.routes import router

__all__ = ["router"]
