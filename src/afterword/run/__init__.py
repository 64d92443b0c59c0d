"""The `run` and `continue` commands, which start an agent with the history of the last one."""
