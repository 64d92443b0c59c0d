"""Looking into memories, and putting them right."""

from argparse import BooleanOptionalAction

from afterword.cli.grammar.command import AddCommand

_ID = "from a search or a brief"


def declare(command: AddCommand) -> None:
    sub = command("edit", "memories.cli.edit.edit", "Change a memory. Without flags, its text opens in your editor.")
    sub.add_argument("id", metavar="ID", help=_ID)
    sub.add_argument("--text", metavar="TEXT", help="its new text; - reads it from standard input")
    sub.add_argument("--title", metavar="TITLE", help="its new title; with an empty one, it is the first line")
    sub.add_argument("--type", metavar="T", help="fact, decision, preference, task, bug, lesson, ...")
    sub.add_argument("--key", metavar="K", help="what it is about; an empty one removes it")
    sub.add_argument("--confidence", type=float, metavar="C", help="from 0 to 1")
    sub.add_argument("--importance", type=float, metavar="I", help="from 0 to 1")
    sub.add_argument("--scope", metavar="S", help="project shares a personal memory, or a session's page")
    sub.add_argument("--pin", action=BooleanOptionalAction, help="start every brief with it; --no-pin undoes that")
    sub.add_argument("--ttl", metavar="D", help="how long it holds from now, such as 30d; or never")
    sub.add_argument("--reanchor", action="store_true", help="it still holds for the code as it is now")

    sub = command(
        "history", "memories.cli.history.history", "Show a memory's versions, or a file's past.", project=True
    )
    sub.add_argument("id", metavar="ID|PATH", help="a memory, or a file of the project")
    sub = command("restore", "memories.cli.edit.restore", "Make a memory active again, as it is or as it was.")
    sub.add_argument("id", metavar="ID", help="from its history, or a search with --status")
    sub.add_argument("--version", type=int, metavar="N", help="an earlier version, from its history")
    sub = command(
        "why", "memories.cli.history.why", "Show the events that a memory came from, or the session behind a commit."
    )
    sub.add_argument("id", metavar="ID|COMMIT", help="a memory, or a git commit's hash")
    command(
        "lint",
        "memories.cli.history.lint",
        "Find broken links, stale anchors, contradictions and duplicates.",
        project=True,
    )

    sub = command(
        "slot", "memories.cli.edit.slot", "List, print or write the named texts that are in every brief.", project=True
    )
    sub.add_argument("name", nargs="?", default="", metavar="NAME", help="without it, all are listed")
    sub.add_argument("text", nargs="?", metavar="TEXT", help="its new text; - reads it from standard input")
    sub.add_argument("--append", action="store_true", help="add the text as a line")
    sub.add_argument("--max-length", type=int, metavar="N", help="the characters that it may hold (default 1,000)")
    sub.add_argument("--remove", action="store_true", help="archive it")
    command(
        "profile",
        "memories.cli.history.profile",
        "Show what is known of this project, and of how you work.",
        project=True,
    )

    sub = command(
        "snapshot",
        "memories.cli.snapshots.snapshot",
        "Name the state of all memories, compare with it, or go back to it.",
    )
    actions = ("list", "create", "diff", "rollback")
    sub.add_argument("action", nargs="?", default="list", choices=actions, metavar="ACTION", help=", ".join(actions))
    sub.add_argument("name", nargs="?", metavar="NAME", help="letters, digits, dots and hyphens")
    command(
        "upkeep", "admin.cli.status.upkeep", "Run the background jobs now: learning, ageing, retention, and the LLM's."
    )
