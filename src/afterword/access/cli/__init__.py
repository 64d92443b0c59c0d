"""The commands for users, tokens, grants and the audit log."""
