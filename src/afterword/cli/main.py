"""The commands and their flags. Each command's module is imported only when it runs."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from afterword import __version__
from afterword.model.errors import AfterwordError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="afterword",
        description="Shared long-term memory for AI coding agents. Start with `afterword setup` or `afterword demo`.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"afterword {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(
        name: str, handler: str, help: str, *, json: bool = True, project: bool = False
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=help, description=help, allow_abbrev=False)
        sub.set_defaults(handler=handler, json=False)
        if json:
            sub.add_argument("--json", action="store_true", help="print one JSON value and nothing else")
        if project:
            sub.add_argument("--project", default="", metavar="NAME", help="this project, not the folder's own")
        return sub

    def wiring_flags(sub: argparse.ArgumentParser, agent_help: str) -> None:
        sub.add_argument("--agent", action="append", default=[], metavar="NAME", help=agent_help)
        sub.add_argument("--yes", "-y", action="store_true", help="do not ask")
        sub.add_argument("--dry-run", action="store_true", help="show the plan and change nothing")

    sub = command("setup", "setup.setup", "Connect your coding agents to Afterword.")
    wiring_flags(sub, "claude-code, codex, gemini, copilot or opencode, detected or not; may be repeated")
    sub.add_argument("--no-model", action="store_true", help="do not fetch the embedding model")
    sub.add_argument("--no-service", action="store_true", help="install no login service: hooks start the server")
    sub = command("uninstall", "setup.uninstall", "Disconnect the agents and stop the server. Memories are kept.")
    wiring_flags(sub, "only this agent; may be repeated")
    command("demo", "demo.demo", "Play a handoff between two agents in a scratch folder.", json=False)
    command("status", "admin.status", "Show the server, the agents, and whatever needs attention.")

    sub = command("remember", "memories.remember", "Save a memory.", project=True)
    sub.add_argument("text", nargs="+", metavar="TEXT", help="what to remember; - reads it from standard input")
    sub.add_argument("--type", metavar="T", help="fact (the default), decision, preference, task, bug, lesson, ...")
    sub.add_argument("--key", metavar="K", help="what it is about, such as db.port")
    sub.add_argument("--confidence", type=float, metavar="C", help="from 0 to 1 (default 0.8)")
    sub.add_argument("--importance", type=float, metavar="I", help="from 0 to 1 (default 0.5); briefs go by it")
    sub.add_argument("--file", action="append", default=[], metavar="PATH", help="a file it is about; may be repeated")
    sub.add_argument(
        "--link",
        action="append",
        default=[],
        metavar="TYPE:ID",
        help="supersedes, contradicts, fixes, depends-on or relates-to another memory; may be repeated",
    )
    sub.add_argument("--pin", action="store_true", help="start every brief with it")
    sub.add_argument("--ttl", metavar="D", help="how long it holds, such as 12h, 30d or 2w")

    sub = command("search", "memories.search", "Find memories and events.", project=True)
    sub.add_argument("query", nargs="+", metavar="QUERY", help="plain words; put -- before one that starts with -")
    sub.add_argument("--limit", type=int, default=10, metavar="N", help="at most this many results (default 10)")
    sub.add_argument("--mode", metavar="M", help="hybrid (the default), keyword, semantic or graph")
    sub.add_argument("--type", metavar="T", help="only these, with commas: a memory's type, or prompt, reply, tool")
    sub.add_argument("--agent", metavar="NAME", help="only this agent's sessions")
    sub.add_argument("--file", metavar="PATH", help="only what touches or names this path")
    sub.add_argument("--status", metavar="S", help="active, stale, superseded or archived (default: the first two)")
    sub.add_argument("--since", metavar="DATE", help="only from this day or time on, like 2026-01-31")
    sub.add_argument("--until", metavar="DATE", help="only up to this day or time")
    sub.add_argument("--as-of", metavar="DATE", help="search what was known then")
    sub.add_argument("--explain", action="store_true", help="show the parts of each score")
    sub.add_argument("--all-projects", action="store_true", help="search every project")

    command("brief", "memories.brief", "Print what a new session here would be told. It claims nothing.", project=True)
    command("show", "memories.show", "Print a memory or an event.").add_argument(
        "id", metavar="ID", help="from a search or a brief"
    )
    command("forget", "memories.forget", "Archive a memory. Its page stays.").add_argument(
        "id", metavar="ID", help="from a search or a brief"
    )

    sub = command(
        "import", "importing.import_", "Import Claude Code and Codex transcripts. Safe to repeat.", project=True
    )
    sub.add_argument("path", nargs="?", metavar="PATH", help="a file or a folder (default: the agents' own folders)")
    sub.add_argument("--from", dest="agent", default="", metavar="NAME", help="only from claude-code, or codex")

    command("reindex", "admin.reindex", "Build the search index again from the journal and the wiki.")
    command("serve", "admin.serve", "Run the server in the foreground. Hooks and commands start it anyway.", json=False)
    command("stop", "admin.stop", "Stop the server.")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if "handler" not in arguments:
        parser.print_help()
        return 0
    module, _, function = arguments.handler.partition(".")
    try:
        getattr(importlib.import_module(f"afterword.cli.{module}"), function)(arguments)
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
