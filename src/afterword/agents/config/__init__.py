"""Edits agents' config files, and leaves every other byte as it was."""
