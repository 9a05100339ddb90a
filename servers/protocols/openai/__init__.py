"""The OpenAI API."""

from tokendial.servers.protocols.openai.routes import router

__all__ = ["router"]
