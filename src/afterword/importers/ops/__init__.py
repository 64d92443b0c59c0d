"""The operations of `importers`, which the REST API, the commands and the MCP tools call."""
