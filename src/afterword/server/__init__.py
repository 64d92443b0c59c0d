"""REST, MCP and the hook endpoint."""
