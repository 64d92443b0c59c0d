"""Starting agents."""

from argparse import REMAINDER

from afterword.cli.grammar.command import AddCommand


def declare(command: AddCommand) -> None:
    sub = command("run", "run.cli.run", "Start an agent, connected, with the last agent's history.", json=False)
    sub.usage = "%(prog)s [--no-history] AGENT [ARGS ...]"
    sub.add_argument("--no-history", action="store_true", help="write no history file; it goes before AGENT")
    # One argument, or a `--` that is meant for the agent would be dropped.
    sub.add_argument(
        "words", nargs=REMAINDER, metavar="AGENT [ARGS]", help="its name or its program, such as claude, and arguments"
    )

    sub = command("continue", "run.cli.continue_", "Resume the newest work, in its agent and folder.", json=False)
    sub.usage = "%(prog)s [--agent NAME] [-- ARGS ...]"
    sub.add_argument("--agent", default="", metavar="NAME", help="go on in this agent instead")
    sub.add_argument("words", nargs=REMAINDER, metavar="-- ARGS", help="for the agent")

    command("mcp", "install.cli.mcp.mcp", "Serve MCP on standard input and output. The plugins run this.", json=False)
