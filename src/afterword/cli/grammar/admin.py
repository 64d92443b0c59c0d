"""Looking after the install."""

from afterword.cli.grammar.command import AddCommand


def declare(command: AddCommand) -> None:
    command("demo", "demo.demo", "Play a handoff, a lesson and a conflict in a scratch folder.", json=False)
    command("status", "admin.status", "Show the server, the agents, and whatever needs attention.")
    sub = command("doctor", "doctor.doctor", "Check the whole install, and say how to fix each problem.")
    sub.add_argument("--fix", action="store_true", help="apply the fixes that are safe, then check again")
    command("reindex", "admin.reindex", "Build the search index again from the journal and the wiki.")
    about = "Run the server in the foreground. Hooks and commands start it anyway."
    sub = command("serve", "admin.serve", about, json=False)
    sub.add_argument("--host", metavar="ADDRESS", help="listen here, such as 0.0.0.0, and not only on loopback")
    sub.add_argument("--port", metavar="N", help="listen on this port")
    command("stop", "admin.stop", "Stop the server.")
    sub = command("completion", "completion.completion", "Print a shell's completion script.", json=False)
    sub.add_argument("shell", choices=("bash", "zsh", "fish"), metavar="SHELL", help="bash, zsh or fish")
