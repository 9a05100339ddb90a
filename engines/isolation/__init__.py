"""A local model in a process of its own, behind the `Engine` interface."""
