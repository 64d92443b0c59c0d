"""Shared long-term memory for AI coding agents. The modules of this package are private."""

__version__ = "0.1.0"
