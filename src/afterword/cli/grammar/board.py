"""Agents that work side by side."""

from argparse import ArgumentParser

from afterword.cli.grammar.command import AddCommand

_TTL = "how long the lease holds, such as 90s, 30m (the default) or 1d"


def declare(command: AddCommand) -> None:
    command("board", "board.cli.board", "Show the tasks, leases, checkpoints and routines.", project=True)

    sub = command("task", "board.cli.task", "Add, show, change or close a task.", project=True)
    _actions(sub, "add TITLE; or show, edit, finish, cancel or reopen ID", "add show edit finish cancel reopen")
    sub.add_argument("subject", metavar="TITLE|ID", help="a new task's title, or a task's id")
    sub.add_argument("--title", metavar="TEXT", help="with edit: a new title")
    sub.add_argument("--text", metavar="TEXT", help="the details")
    sub.add_argument("--priority", type=int, metavar="N", help="1 to 10, highest first (default 5)")
    sub.add_argument("--role", metavar="R", help="only agents in this role get it; '' for any")
    sub.add_argument("--needs", action="append", metavar="ID", help="a task to do first; may be repeated; '' for none")
    about = "a checkpoint to pass first; may be repeated; '' for none"
    sub.add_argument("--gate", action="append", dest="gates", metavar="ID", help=about)
    sub.add_argument("--result", metavar="TEXT", help="with finish or cancel: what came of it")

    sub = command("next", "board.cli.next_task", "Name the most pressing task that is ready.", project=True)
    sub.add_argument("--take", action="store_true", help="lease it in the same step")
    sub.add_argument("--ttl", metavar="D", help=_TTL)

    sub = command("lease", "board.cli.lease", "Claim a task, a file, a folder or a name for a while.", project=True)
    _actions(sub, "take, renew, release, or (for an admin) break", "take renew release break")
    sub.add_argument("resource", metavar="RESOURCE", help="a task's id, a path, or a name such as deploy:staging")
    sub.add_argument("--ttl", metavar="D", help=_TTL)
    sub.add_argument("--note", metavar="TEXT", help="with take: what you are doing with it")

    sub = command(
        "checkpoint", "board.cli.checkpoint", "Make tasks wait for something, or say how it went.", project=True
    )
    _actions(sub, "add TITLE, pass ID, or fail ID", "add pass fail")
    sub.add_argument("subject", metavar="TITLE|ID", help="a new checkpoint's title, or a checkpoint's id")
    sub.add_argument("--kind", metavar="K", help="ci, approval, deploy, external (the default) or timer")
    sub.add_argument("--task", action="append", dest="tasks", metavar="ID", help="a task that waits; may be repeated")
    sub.add_argument("--wait", metavar="D", help="a timer that passes after this long, such as 2h")
    sub.add_argument("--note", metavar="TEXT", help="with pass or fail: why")

    sub = command("routine", "board.cli.routine", "Define a list of steps, or turn it into tasks.", project=True)
    _actions(sub, "add NAME FILE, run NAME, or remove NAME", "add run remove")
    sub.add_argument("name", metavar="NAME", help="letters, digits, dots and hyphens")
    sub.add_argument("file", nargs="?", metavar="FILE", help="its steps in YAML or JSON; - for standard input")
    sub.add_argument("--title", metavar="TEXT", help="with run: put this before each task's title")

    sub = command("signal", "board.cli.signal", "Send agents or users a short message.", project=True)
    sub.add_argument("text", metavar="TEXT", help="up to 2,000 characters")
    sub.add_argument(
        "--to", metavar="WHO", help="everyone (the default), user:NAME, role:NAME, holder:ID or session:ID"
    )
    sub.add_argument("--reply-to", metavar="ID", help="answer this signal's sender, in its thread")
    sub.add_argument("--ttl", metavar="D", help="when it expires, such as 10m or 1d (the default); at most 7d")

    sub = command("inbox", "board.cli.inbox", "Read your unread signals.", project=True)
    sub.add_argument("thread", nargs="?", metavar="ID", help="a signal's id, for its whole thread")
    sub.add_argument("--all", action="store_true", help="with those that you have read or sent")
    sub.add_argument("--peek", action="store_true", help="leave them unread")


def _actions(sub: ArgumentParser, usage: str, names: str) -> None:
    sub.add_argument("action", choices=names.split(), metavar="ACTION", help=usage)
