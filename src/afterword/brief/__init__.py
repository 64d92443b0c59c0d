"""What an agent is told: the brief at a session's start, and hints during it."""
