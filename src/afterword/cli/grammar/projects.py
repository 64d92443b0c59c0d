"""Whole projects."""

from afterword.cli.grammar.command import AddCommand


def declare(command: AddCommand) -> None:
    sub = command("ui", "server.cli.ui", "Open the viewer: see, search and correct what the agents remember.")
    sub.add_argument("--no-open", action="store_true", help="only print the sign-in link")

    sub = command(
        "export", "projects.cli.export", "Write every memory, version and event to a file that `import` reads."
    )
    sub.add_argument("path", nargs="?", metavar="PATH", help="a new file, or - for standard output (default: one here)")
    sub.add_argument("--project", default="", metavar="NAME", help="only this project")

    sub = command("project", "projects.cli.project", "List, rename or merge projects, or join or part this folder.")
    usage = "list, rename PROJECT NAME, merge PROJECT INTO, join [PROJECT], or split [NAME]"
    actions = ("list", "rename", "merge", "join", "split")
    sub.add_argument("action", nargs="?", default="list", choices=actions, metavar="ACTION", help=usage)
    sub.add_argument("names", nargs="*", metavar="NAME", help="a project's name or id")
    sub.add_argument("--from", dest="source", metavar="PROJECT", help="split: take from this project, not the folder's")
    sub.add_argument("--memory", action="append", metavar="ID", help="split: take this memory too")
    sub.add_argument("--session", action="append", metavar="ID", help="split: take this session too")
    sub.add_argument("--dry-run", action="store_true", default=None, help="split: show what would move")
    sub.add_argument("--yes", "-y", action="store_true", help="do not ask")
