"""Connecting agents."""

import argparse

from afterword.cli.grammar.command import AddCommand


def declare(command: AddCommand) -> None:
    sub = command("setup", "install.cli.setup.setup", "Connect your coding agents to Afterword.")
    _wiring_flags(sub, "claude-code, codex, cursor or another, detected or not; may be repeated")
    sub.add_argument("--print-mcp", action="store_true", help="print the entry for any other MCP client's config")
    sub.add_argument("--no-model", action="store_true", help="do not fetch the embedding model")
    sub.add_argument("--no-service", action="store_true", help="install no login service: hooks start the server")
    sub = command(
        "uninstall", "install.cli.setup.uninstall", "Disconnect the agents and stop the server. Memories are kept."
    )
    _wiring_flags(sub, "only this agent; may be repeated")


def _wiring_flags(sub: argparse.ArgumentParser, agent_help: str) -> None:
    sub.add_argument("--agent", action="append", default=[], metavar="NAME", help=agent_help)
    sub.add_argument("--only", choices=["hooks", "mcp"], metavar="PART", help="only `hooks`, or only `mcp`")
    rules = "a note on Afterword in this rules file (default AGENTS.md), and only the agents named with --agent"
    sub.add_argument("--rules", nargs="?", const="AGENTS.md", metavar="FILE", help=rules)
    sub.add_argument("--yes", "-y", action="store_true", help="do not ask")
    sub.add_argument("--dry-run", action="store_true", help="show the plan and change nothing")
