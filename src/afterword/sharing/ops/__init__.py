"""The operations of `sharing`, which the REST API, the commands and the MCP tools call."""
