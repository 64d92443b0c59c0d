"""Tells which memories came from an agent's native memory: the files in which it keeps notes of its own."""

from afterword.model.memory import Memory

# By agent: the name that starts such a memory's `imported_from`. The note's path follows it.
SOURCES = {"claude-code": "claude-code-memory", "codex": "codex-memory", "gemini": "gemini-memory"}
_AGENTS = {source: agent for agent, source in SOURCES.items()}


def native_agent(memory: Memory) -> str:
    """Return the agent from whose native memory this came, or an empty string."""
    return _AGENTS.get(memory.imported_from.partition(":")[0], "") if memory.imported_from else ""
