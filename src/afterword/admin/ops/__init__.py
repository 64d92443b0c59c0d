"""The operations of `admin`, which the REST API, the commands and the MCP tools call."""
