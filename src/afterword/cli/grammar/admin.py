"""Looking after the install."""

from afterword.cli.grammar.command import AddCommand


def declare(command: AddCommand) -> None:
    command("demo", "install.cli.demo.demo", "Play a handoff, a lesson and a conflict in a scratch folder.", json=False)
    command("status", "admin.cli.status.status", "Show the server, the agents, and whatever needs attention.")
    sub = command("doctor", "install.doctor.doctor", "Check the whole install, and say how to fix each problem.")
    sub.add_argument("--fix", action="store_true", help="apply the fixes that are safe, then check again")
    sub.add_argument(
        "--verify", action="store_true", help="also read all that is stored, and check it against the journal"
    )

    sub = command("pause", "capture.cli.pause", "Capture nothing, from any agent on this machine, until you resume.")
    sub.add_argument("--for", dest="duration", metavar="DURATION", help="resume by itself after this long, such as 2h")
    command("resume", "capture.cli.resume", "Capture again after a pause.")

    sub = command("backup", "purge.cli.backup", "Write all that is remembered to one file, while the server runs.")
    sub.add_argument("path", nargs="?", metavar="PATH", help="a new file, or - for standard output (default: one here)")
    ways = sub.add_mutually_exclusive_group()
    ways.add_argument("--restore", action="store_true", help="put this backup back; what is here is set aside")
    ways.add_argument("--check", action="store_true", help="try restoring this backup, and change nothing")

    about = "Delete a secret, a session or a project for good: from the journal, the wiki, git and the index."
    sub = command("purge", "purge.cli.purge", about)
    usage = "secret (read from standard input, one a line), session ID, or project NAME"
    sub.add_argument("what", choices=("secret", "session", "project"), metavar="WHAT", help=usage)
    sub.add_argument("name", nargs="?", metavar="NAME", help="a session's id or its page's, or a project's name")
    sub.add_argument("--project", default="", metavar="NAME", help="a secret or a session: look only in this project")
    about = "a secret: take each line as it is, with no quotes or name around it"
    sub.add_argument("--exact", action="store_true", help=about)
    sub.add_argument("--dry-run", action="store_true", help="show what would go, and change nothing")
    sub.add_argument("--yes", "-y", action="store_true", help="do not ask")

    command("reindex", "admin.cli.status.reindex", "Build the search index again from the journal and the wiki.")
    about = "Run the server in the foreground. Hooks and commands start it anyway."
    sub = command("serve", "admin.cli.status.serve", about, json=False)
    sub.add_argument("--host", metavar="ADDRESS", help="listen here, such as 0.0.0.0, and not only on loopback")
    sub.add_argument("--port", metavar="N", help="listen on this port")
    command("stop", "admin.cli.status.stop", "Stop the server.")
    sub = command("completion", "install.cli.completion.completion", "Print a shell's completion script.", json=False)
    sub.add_argument("shell", choices=("bash", "zsh", "fish"), metavar="SHELL", help="bash, zsh or fish")
