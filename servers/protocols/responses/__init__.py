"""OpenAI's Responses API."""

from tokendial.servers.protocols.responses.routes import router

__all__ = ["router"]
