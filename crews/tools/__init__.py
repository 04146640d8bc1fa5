"""The built-in tools, and those that MCP servers and plugins add."""
