"""Learning memories and profiles from what happened in sessions."""
