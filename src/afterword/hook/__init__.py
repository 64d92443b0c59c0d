"""What runs inside agents: the hook client and the MCP bridge. Standard library only."""
