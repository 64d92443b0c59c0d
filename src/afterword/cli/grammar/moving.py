"""Moving data in and out."""

from afterword.cli.grammar.command import AddCommand


def declare(command: AddCommand) -> None:
    sub = command(
        "import", "importing.import_", "Import Claude Code and Codex transcripts. Safe to repeat.", project=True
    )
    sub.add_argument("path", nargs="?", metavar="PATH", help="a file or a folder (default: the agents' own folders)")
    sub.add_argument("--from", dest="agent", default="", metavar="NAME", help="only from claude-code, or codex")
