"""Builds the text that an agent is given: the brief at a session's start, and hints during it."""
