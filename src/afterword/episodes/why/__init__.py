"""Traces a line of code or a commit to the episode that wrote it, and to its reasons."""
