"""The `afterword` command: the table of all commands, and the entry point that runs one."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from afterword import __version__
from afterword.cli.command import Command, CommandGroup, Commands
from afterword.model.errors import AfterwordError

# Each command's module and summary, in the order of the help. Only the module of the command that runs is imported.
COMMANDS = {
    "setup": ("install.cli.setup", "Connect your coding agents to Afterword."),
    "uninstall": ("install.cli.setup", "Disconnect the agents and stop the server. Memories are kept."),
    "run": ("run.cli", "Start an agent, connected, with the last agent's history."),
    "continue": ("run.cli", "Resume the newest work, in its agent and folder."),
    "mcp": ("install.cli.mcp", "Serve MCP on standard input and output. The plugins run this."),
    "remember": ("memories.cli.remember", "Save a memory."),
    "search": ("search.cli", "Find memories and events."),
    "brief": ("brief.cli", "Print what a new session here would be told. It claims nothing."),
    "episodes": ("episodes.cli", "List your pieces of work, or close, reopen or rename one."),
    "handoff": ("episodes.cli", "Print where work left off, or give that to a teammate."),
    "show": ("memories.cli.remember", "Print a memory or an event."),
    "forget": ("memories.cli.remember", "Archive a memory. Its page stays."),
    "edit": ("memories.cli.edit", "Change a memory. Without flags, its text opens in your editor."),
    "history": ("memories.cli.history", "Show a memory's versions, or a file's past."),
    "restore": ("memories.cli.edit", "Make a memory active again, as it is or as it was."),
    "why": ("episodes.why.cli", "Show the episode and the reasons behind a line or a commit, or a memory's sources."),
    "review": ("memories.cli.review", "Accept, reword or reject proposed rules, conflicts and stale memories."),
    "promote": ("memories.cli.promote", "Write a rule into the repository's AGENTS.md or CLAUDE.md. Safe to repeat."),
    "lint": ("memories.cli.lint", "Find broken links, stale anchors, contradictions and duplicates."),
    "slot": ("memories.cli.slots", "List, print or write the named texts that are in every brief."),
    "profile": ("learning.cli", "Show what is known of this project, and of how you work."),
    "snapshot": ("memories.cli.snapshots", "Name the state of all memories, compare with it, or go back to it."),
    "upkeep": ("admin.cli.status", "Run the background jobs now: learning, ageing, retention, and the LLM's."),
    "import": ("importers.cli.import_", "Import past sessions, other tools' memories, or markdown. Safe to repeat."),
    "bootstrap": (
        "importers.cli.bootstrap",
        "Make first memories from this repository's files and git history. Safe to repeat.",
    ),
    "migrate": (
        "admin.cli.migrate",
        "Copy the whole store to the database that `database_url` names, or from it, and check the copy.",
    ),
    "ui": ("server.cli", "Open the viewer: see, search and correct what the agents remember."),
    "export": ("admin.cli.export", "Write every memory, version and event to a file that `import` reads."),
    "project": ("projects.cli", "List, rename or merge projects, or join or part this folder."),
    "connect": ("sharing.cli", "Connect to a team server, with a token from standard input."),
    "disconnect": ("sharing.cli", "Stop sharing with the team server. Each side keeps what it has."),
    "share": ("sharing.cli", "Keep this project in step with the team server."),
    "sync": (
        "sharing.cli",
        "Exchange projects with their homes now. With a URL, make that server this project's home.",
    ),
    "user": ("access.cli.users", "List, add, change or remove a team server's users."),
    "token": ("access.cli.users", "List, add or revoke users' tokens."),
    "access": ("access.cli.grants", "Show or set who may use a project."),
    "audit": ("access.cli.audit", "Search the audit log, or export it."),
    "board": ("board.cli", "Show the tasks, leases, checkpoints and routines."),
    "task": ("board.cli", "Add, show, change or close a task."),
    "next": ("board.cli", "Name the most pressing task that is ready."),
    "lease": ("board.cli", "Claim a task, a file, a folder or a name for a while."),
    "checkpoint": ("board.cli", "Make tasks wait for something, or say how it went."),
    "routine": ("board.cli", "Define a list of steps, or turn it into tasks."),
    "signal": ("board.cli", "Send agents or users a short message."),
    "inbox": ("board.cli", "Read your unread signals."),
    "demo": ("install.cli.demo", "Play a handoff, a lesson and a conflict in a scratch folder."),
    "status": ("admin.cli.status", "Show the server, the agents, and whatever needs attention."),
    "doctor": ("install.cli.doctor", "Check the whole install, and say how to fix each problem."),
    "pause": ("capture.cli", "Capture nothing, from any agent on this machine, until you resume."),
    "resume": ("capture.cli", "Capture again after a pause."),
    "backup": ("admin.cli.backup", "Write all that is remembered to one file, while the server runs."),
    "purge": (
        "purge.cli",
        "Delete a secret, a session or a project for good: from the journal, the wiki, git and the index.",
    ),
    "reindex": ("admin.cli.status", "Build the search index again from the journal and the wiki."),
    "serve": ("server.cli", "Run the server in the foreground. Hooks and commands start it anyway."),
    "stop": ("server.cli", "Stop the server."),
    "completion": ("install.cli.completion", "Print a shell's completion script."),
}

_WINDOWS = ("win32", "cygwin", "msys")
_USE_WSL = (
    "afterword: Native Windows is not supported: Afterword needs Unix sockets and file locks. "
    "Run `wsl --install`, then install Afterword and your agents inside WSL2."
)


def build_parser(*, with_arguments: bool = True) -> argparse.ArgumentParser:
    """Return the parser of all commands. With their arguments, it imports every command's module, which is slow."""
    parser = argparse.ArgumentParser(
        prog="afterword",
        description="Shared long-term memory for AI coding agents. Start with `afterword setup` or `afterword demo`.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"afterword {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, (_, summary) in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if with_arguments:
            _load_command(name).add_arguments(subparser)
    return parser


def _load_command(name: str) -> Command | CommandGroup:
    module, _ = COMMANDS[name]
    commands: Commands = importlib.import_module(f"afterword.{module}").commands
    return commands[name]


def _run(words: list[str]) -> None:
    """Run the command that the first word names. Without one, print the help, the version or the mistake."""
    if not words or words[0] not in COMMANDS:
        parser = build_parser(with_arguments=False)
        parser.parse_args(words)
        parser.print_help()
        return
    name = words[0]
    _, summary = COMMANDS[name]
    command = _load_command(name)
    parser = argparse.ArgumentParser(prog=f"afterword {name}", description=summary, allow_abbrev=False)
    command.add_arguments(parser)
    handler, arguments = command.parse(parser, words[1:])
    arguments.build_main_parser = build_parser
    handler(arguments)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if sys.platform in _WINDOWS:
        print(_USE_WSL, file=sys.stderr)
        return 1
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except AfterwordError as error:
        print(f"afterword: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        fix = "Check that it exists, that it is yours, and that the disk has room."
        print(f"afterword: {where}{error.strerror or error}. {fix}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
