"""Afterword's entries in agents' configs, whatever the file's format: its hooks and its MCP server."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from afterword.model.event import Kind

SERVER_NAME = "afterword"
HOOK_NAME = "afterword-hook"


@dataclass(frozen=True)
class Launchers:
    """The paths of the two scripts that agents run: the hook and the MCP bridge."""

    hook: Path
    mcp: Path

    def hook_command(self, agent: str, hook: str) -> str:
        """Return the shell command that runs one hook and never fails."""
        # The launcher always exits 0; `|| true` covers a data dir that was deleted, launcher and all.
        return f"{self.plain_command(agent, hook)} || true"

    def plain_command(self, agent: str, hook: str, answer: str = "") -> str:
        """Return the hook's command with no shell operator. It prints `answer` if it has nothing else to print."""
        return shlex.join(filter(None, [str(self.hook), agent, hook, answer]))


class Part(StrEnum):
    """What a config entry is for. `--only` selects by it."""

    HOOKS = "hooks"
    MCP = "mcp"
    INSTRUCTIONS = "instructions"


@dataclass(frozen=True)
class Member:
    """A config entry that is `value` under the last of `keys`."""

    keys: Sequence[str]
    value: Any
    part: Part = Part.MCP


@dataclass(frozen=True)
class ListItem:
    """A config entry that is `value` in the list at `keys`."""

    keys: Sequence[str]
    value: Any
    part: Part = Part.MCP
    # The agent also takes one string in place of the list.
    may_be_single: bool = False


def mcp_server_entry(launchers: Launchers, key: str = "mcpServers", **fields: Any) -> Member:
    """Return the entry for Afterword's server, in the shape that most MCP clients take."""
    return Member((key, SERVER_NAME), {"command": str(launchers.mcp), "args": [], **fields})


def timeout_seconds(kind: Kind) -> int:
    """Return the timeout that an agent is to give a hook, which is above the hook's own deadline.

    Codex warns about more than 3 s at a session's end or an interrupt.
    """
    return {Kind.START: 15, Kind.END: 3, Kind.INTERRUPT: 3}.get(kind, 5)


def hook_groups(agent: str, hooks: Mapping[str, Kind], launchers: Launchers, *, per_second: int = 1) -> list[ListItem]:
    """Return the hooks' entries, in the shape that Claude Code, Codex and Gemini CLI share.

    `per_second` is how many of the agent's timeout units make a second.
    """
    return [
        ListItem(
            ("hooks", hook),
            {
                "hooks": [
                    {
                        "type": "command",
                        "command": launchers.hook_command(agent, hook),
                        "timeout": timeout_seconds(kind) * per_second,
                    }
                ]
            },
            Part.HOOKS,
        )
        for hook, kind in hooks.items()
    ]
