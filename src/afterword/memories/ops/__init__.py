"""The operations of `memories`, which the REST API, the commands and the MCP tools call."""
