"""Which files and tool calls are never captured: the defaults, and a repository's `.afterword.toml`."""
