"""Sessions: their summaries, pages and handoffs, and where a memory came from."""
