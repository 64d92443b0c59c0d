"""The opt-in uses of an LLM. Each adds to the plain result, which stands if anything fails."""
