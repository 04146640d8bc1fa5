"""Tools from MCP servers. The SDK is imported when the first server is needed."""
