"""The MCP endpoint. Each feature declares its own tools, in its `tools.py`."""
