"""Deleting a secret, a session or a project for good."""
