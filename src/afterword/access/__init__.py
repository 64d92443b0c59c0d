"""Who may do what: users, tokens, grants and the audit log."""
