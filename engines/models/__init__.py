"""Finding, reading and converting models."""
