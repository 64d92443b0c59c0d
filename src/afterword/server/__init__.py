"""The server process: builds the services, and serves the REST API, MCP, the viewer and hooks."""
