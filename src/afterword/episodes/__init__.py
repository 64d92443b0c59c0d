"""Episodes, the pieces of work that run across sessions, and their handoffs."""
