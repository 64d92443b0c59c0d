"""The operations of `projects`, which the REST API, the commands and the MCP tools call."""
