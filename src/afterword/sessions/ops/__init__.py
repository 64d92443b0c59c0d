"""The operations of `sessions`, which the REST API, the commands and the MCP tools call."""
