"""The `purge` command and operation, which delete a secret, a session or a project for good."""
