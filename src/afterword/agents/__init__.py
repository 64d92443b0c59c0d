"""The supported coding agents. Each has a file that describes its config, hook payloads, replies and transcripts."""

from importlib import import_module

from afterword.agents.agent import Agent

_MODULES = (
    "claude_code codex gemini copilot opencode aider amp antigravity auggie claude_desktop cline cline_vscode crush "
    "cursor dcode devin droid goose grok hermes junie kilo kimi kiro openclaw pi qwen reasonix roo vibe vscode "
    "windsurf zed zoo"
)
AGENTS: dict[str, Agent] = {
    agent.name: agent for agent in (import_module(f"{__name__}.{module}").AGENT for module in _MODULES.split())
}


def agent_label(agent: str) -> str:
    """Return an agent's display name, or the given name if there is no such agent."""
    return AGENTS[agent].label if agent in AGENTS else agent
