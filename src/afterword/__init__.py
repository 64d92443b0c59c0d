"""Shared long-term memory for AI coding agents. `afterword.client` is public, and the other modules are private."""

__version__ = "0.1.0"
