"""Edits to agents' config files that leave every other byte as it was."""
