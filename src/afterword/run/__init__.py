"""Starting an agent with the history of the last one."""
