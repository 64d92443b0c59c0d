"""Clients for LLM APIs, and what they share with embedding APIs."""
