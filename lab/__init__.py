"""Seeing, steering and comparing tokens. The Lab tab and `tokendial sweep` are built on this."""
