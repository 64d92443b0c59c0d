"""Takes a secret, a session or a project out of all that a store has written."""
