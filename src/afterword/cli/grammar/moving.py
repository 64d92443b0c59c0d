"""Moving data in and out."""

from afterword.cli.grammar.command import AddCommand


def declare(command: AddCommand) -> None:
    sub = command("import", "importing.import_", "Import your agents' past sessions. Safe to repeat.", project=True)
    sub.add_argument("path", nargs="?", metavar="PATH", help="a file or a folder (default: the agents' own folders)")
    sub.add_argument("--from", dest="agent", default="", metavar="NAME", help="only from this agent, such as codex")
    sub.add_argument("--again", action="store_true", help="also read the files that have not changed since last time")
