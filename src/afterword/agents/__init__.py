"""One file per agent: its config files, hook payloads, replies and transcripts."""

from afterword.agents import claude_code, codex, copilot, gemini, opencode

AGENTS = {module.AGENT.name: module.AGENT for module in (claude_code, codex, gemini, copilot, opencode)}


def label(agent: str) -> str:
    return AGENTS[agent].label if agent in AGENTS else agent
