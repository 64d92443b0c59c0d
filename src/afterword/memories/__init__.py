"""Memories: saving, showing, editing and archiving them, and their history."""
