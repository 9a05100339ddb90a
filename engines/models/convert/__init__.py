"""Turning a model into a form that an engine runs."""
