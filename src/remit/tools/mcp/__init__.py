"""The client of MCP servers. Only `connection` and `transport` import the SDK."""
