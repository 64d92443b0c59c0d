"""From what an agent sent to events that are safe to store."""
