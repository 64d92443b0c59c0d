"""Embedding models and LLMs, on this machine or behind an API."""
