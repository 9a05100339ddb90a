"""Tool calls and JSON answers: asking for them, enforcing them, and reading them."""
