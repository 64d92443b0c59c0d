"""The commands that set up, check and remove an install."""
