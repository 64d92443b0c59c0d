"""The operations of `capture`, which the REST API, the commands and the MCP tools call."""
