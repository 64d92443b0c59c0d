"""How a feature offers an operation or an MCP tool, and what each of them is given."""
