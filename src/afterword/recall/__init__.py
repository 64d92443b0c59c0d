"""Search and briefs."""
