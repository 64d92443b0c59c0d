"""The operations of `episodes`, which the REST API, the commands and the MCP tools call."""
