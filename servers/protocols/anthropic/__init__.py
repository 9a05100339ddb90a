"""Anthropic's Messages API."""

from tokendial.servers.protocols.anthropic.routes import router

__all__ = ["router"]
