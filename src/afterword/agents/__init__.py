"""The supported coding agents. Each has a file that describes its config, hook payloads, replies and transcripts."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module

from afterword.agents.agent import Agent

# An agent's module has its name, with an underscore for each dash.
_NAMES = (
    "claude-code codex gemini copilot opencode aider amp antigravity auggie claude-desktop cline cline-vscode crush "
    "cursor dcode devin droid goose grok hermes junie kilo kimi kiro openclaw pi qwen reasonix roo vibe vscode "
    "windsurf zed zoo"
)
# Those that also run other agents' hooks, and so have an `is_own_payload`.
RUN_OTHERS_HOOKS = ("cursor", "devin", "grok", "vscode")


class _Agents(Mapping[str, Agent]):
    """The agents by name. Each is imported when it is first asked for, since most processes need only one."""

    def __init__(self, names: list[str]) -> None:
        self._modules = {name: f"{__name__}.{name.replace('-', '_')}" for name in names}

    def __getitem__(self, name: str) -> Agent:
        return _agent_in(self._modules[name])

    def __contains__(self, name: object) -> bool:
        return name in self._modules

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __len__(self) -> int:
        return len(self._modules)


@cache
def _agent_in(module: str) -> Agent:
    agent: Agent = import_module(module).AGENT
    return agent


AGENTS: Mapping[str, Agent] = _Agents(_NAMES.split())


def agent_label(agent: str) -> str:
    """Return an agent's display name, or the given name if there is no such agent."""
    return AGENTS[agent].label if agent in AGENTS else agent
