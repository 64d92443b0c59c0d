"""Moving data in and out."""

from afterword.cli.grammar.command import AddCommand


def declare(command: AddCommand) -> None:
    sub = command(
        "import",
        "importers.cli.import_.import_",
        "Import past sessions, other tools' memories, or markdown. Safe to repeat.",
        project=True,
    )
    sub.add_argument("path", nargs="?", metavar="PATH", help="a file or a folder (default: the usual places)")
    sub.add_argument(
        "--from", dest="agent", default="", metavar="NAME", help="only this format, such as codex or claude-mem"
    )
    sub.add_argument("--again", action="store_true", help="also read the files that have not changed since last time")
    about = "also take the sessions that ran with capture off, and those of a purged project"
    sub.add_argument("--opted-out", action="store_true", help=about)

    about = "Make first memories from this repository's files and git history. Safe to repeat."
    sub = command("bootstrap", "importers.cli.bootstrap.bootstrap", about, project=True)
    sub.add_argument("--dry-run", action="store_true", help="show the memories, and write nothing")

    about = "Copy the whole store to the database that `database_url` names, or from it, and check the copy."
    sub = command("migrate", "admin.cli.migrate.migrate", about)
    sub.add_argument("to", choices=("postgres", "local"), metavar="TO", help="postgres, or local for this data dir")
