"""The operations of `board`, which the REST API, the commands and the MCP tools call."""
