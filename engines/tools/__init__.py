"""Tools that Tokendial runs for a model: Python functions and MCP servers."""
