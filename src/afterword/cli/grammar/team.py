"""Teams, and several machines."""

from argparse import BooleanOptionalAction

from afterword.cli.grammar.command import AddCommand

_CA = "trust this certificate authority for it, in place of the system's"
_ALLOW_HTTP = "send the token over plain HTTP to another host; only for a network that you trust"
_TTL = "how long the token holds, such as 90d (default: until it is revoked)"


def declare(command: AddCommand) -> None:
    sub = command("connect", "sharing.cli.connect", "Connect to a team server, with a token from standard input.")
    sub.add_argument("url", metavar="URL", help="such as https://memory.example.com")
    sub.add_argument("--ca", metavar="FILE", help=_CA)
    sub.add_argument("--allow-http", action="store_true", help=_ALLOW_HTTP)
    command("disconnect", "sharing.cli.disconnect", "Stop sharing with the team server. Each side keeps what it has.")

    sub = command("share", "sharing.cli.share", "Keep this project in step with the team server.", project=True)
    sub.add_argument("--as", dest="name", metavar="NAME", help="its name there, such as payments/shop")
    sub.add_argument("--stop", action="store_true", help="share it no longer")

    about = "Exchange projects with their homes now. With a URL, make that server this project's home."
    sub = command("sync", "sharing.cli.sync", about)
    sub.add_argument("url", nargs="?", metavar="URL", help="the first time, its token is read from standard input")
    sub.add_argument("--project", action="append", default=[], metavar="NAME", help="this project; may be repeated")
    sub.add_argument("--as", dest="name", metavar="NAME", help="its name there")
    sub.add_argument("--ca", metavar="FILE", help=_CA)
    sub.add_argument("--allow-http", action="store_true", help=_ALLOW_HTTP)

    sub = command(
        "handoff", "sharing.cli.handoff", "Print where work left off, or give that to a teammate.", project=True
    )
    sub.add_argument("session", nargs="?", metavar="SESSION", help="a session's id (default: the latest work)")
    sub.add_argument("--to", metavar="USER", help="give it to this user's next session")

    sub = command("user", "access.cli.users.user", "List, add, change or remove a team server's users.")
    actions = ("list", "add", "edit", "remove", "me")
    sub.add_argument("action", nargs="?", default="list", choices=actions, metavar="ACTION", help=", ".join(actions))
    sub.add_argument("name", nargs="?", metavar="NAME", help="small letters, digits, dots and hyphens")
    sub.add_argument("--role", metavar="R", help="admin, member (the default) or reader")
    sub.add_argument("--team", action="append", metavar="T", help="a team of theirs; may be repeated; '' for none")
    sub.add_argument("--ttl", metavar="D", help=_TTL)
    sub.add_argument("--restore", action="store_true", help="with edit: bring a removed user back")
    sub.add_argument("--profile", action=BooleanOptionalAction, help="with me: recall your preferences in all projects")

    sub = command("token", "access.cli.users.token", "List, add or revoke users' tokens.")
    usage = "list, add USER, or revoke ID"
    sub.add_argument(
        "action", nargs="?", default="list", choices=("list", "add", "revoke"), metavar="ACTION", help=usage
    )
    sub.add_argument("name", nargs="?", metavar="USER|ID", help="a user's name, or a token's id")
    sub.add_argument("--label", metavar="TEXT", help="what it is for, such as laptop")
    sub.add_argument("--ttl", metavar="D", help=_TTL)

    sub = command("access", "access.cli.audit.access", "Show or set who may use a project.")
    sub.add_argument("project", metavar="PROJECT", help="its name on the team server")
    sub.add_argument("grants", nargs="*", metavar="WHO[=ROLE]", help="only these: users or @teams, as member or reader")
    sub.add_argument("--grant", action="append", default=[], metavar="WHO[=ROLE]", help="add one; may be repeated")
    sub.add_argument("--withdraw", action="append", default=[], metavar="WHO", help="remove one; may be repeated")
    sub.add_argument("--reset", action="store_true", help="drop the list, and open it to its namespace again")

    sub = command("audit", "access.cli.audit.audit", "Search the audit log, or export it.")
    sub.add_argument("text", nargs="?", metavar="TEXT", help="only entries that hold it")
    sub.add_argument("--user", metavar="NAME", help="only this user's")
    sub.add_argument("--project", metavar="NAME", help="only this project's")
    sub.add_argument("--action", metavar="A", help="memory, session, claim, user, token, access, task, lease, ...")
    sub.add_argument("--since", metavar="DATE", help="only from this day or time on, like 2026-01-31")
    sub.add_argument("--until", metavar="DATE", help="only up to this day or time")
    sub.add_argument("--limit", type=int, metavar="N", help="the newest N (default 50; with --export, all)")
    sub.add_argument(
        "--export", choices=("jsonl", "csv"), metavar="FORMAT", help="write jsonl or csv to standard output"
    )
