"""What lasts of a session, found by rules: lessons, preferences, decisions, workflows and the project's profile."""
