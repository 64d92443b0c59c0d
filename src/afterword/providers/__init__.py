"""Clients for LLMs, behind an API or an agent's program, and what they share with embedding APIs."""
