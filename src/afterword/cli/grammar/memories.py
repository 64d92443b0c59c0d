"""Saving and finding memories."""

from afterword.cli.grammar.command import AddCommand


def declare(command: AddCommand) -> None:
    sub = command("remember", "memories.cli.remember.remember", "Save a memory.", project=True)
    sub.add_argument("text", nargs="+", metavar="TEXT", help="what to remember; - reads it from standard input")
    sub.add_argument("--type", metavar="T", help="fact (the default), decision, preference, task, bug, lesson, ...")
    sub.add_argument("--key", metavar="K", help="what it is about, such as db.port")
    sub.add_argument("--confidence", type=float, metavar="C", help="from 0 to 1 (default 0.8)")
    sub.add_argument("--importance", type=float, metavar="I", help="from 0 to 1 (default 0.5); briefs go by it")
    sub.add_argument("--file", action="append", default=[], metavar="PATH", help="a file it is about; may be repeated")
    sub.add_argument("--symbol", metavar="NAME", help="watch only this function, class or constant of the first file")
    sub.add_argument(
        "--link",
        action="append",
        default=[],
        metavar="TYPE:ID",
        help="supersedes, contradicts, fixes, depends-on or relates-to another memory; may be repeated",
    )
    sub.add_argument("--scope", metavar="S", help="project, personal, or team for all its projects")
    sub.add_argument("--pin", action="store_true", help="start every brief with it")
    sub.add_argument("--ttl", metavar="D", help="how long it holds, such as 12h, 30d or 2w")

    sub = command("search", "memories.cli.remember.search", "Find memories and events.", project=True)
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

    command(
        "brief",
        "memories.cli.remember.brief",
        "Print what a new session here would be told. It claims nothing.",
        project=True,
    )
    command("show", "memories.cli.remember.show", "Print a memory or an event.").add_argument(
        "id", metavar="ID", help="from a search or a brief"
    )
    command("forget", "memories.cli.remember.forget", "Archive a memory. Its page stays.").add_argument(
        "id", metavar="ID", help="from a search or a brief"
    )
