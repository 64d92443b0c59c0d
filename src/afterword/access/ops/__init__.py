"""The operations of `access`, which the REST API, the commands and the MCP tools call."""
