"""From events to session pages and handoffs, without an LLM."""
