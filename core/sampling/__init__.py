"""Choosing the next token from logits. Both local engines and the lens run this same code."""
