"""The table of all commands, in the groups and the order of the help."""


class Entry:
    """A command's module, which is imported only when it runs, its summary, and the arguments of its examples."""

    def __init__(self, module: str, summary: str, *examples: str) -> None:
        self.module = module
        self.summary = summary
        self.examples = examples

    def command_lines(self, name: str) -> list[str]:
        """Return the examples as they are typed. A command that has none is shown without arguments."""
        return [f"afterword {name} {arguments}".strip() for arguments in self.examples or [""]]


EVERYDAY = "Everyday"
GROUPS = {
    EVERYDAY: {
        "overview": Entry(
            "admin.cli.overview", "Show where this project stands. So does `afterword` alone.", "", "--project shop"
        ),
        "episodes": Entry(
            "episodes.cli",
            "List your pieces of work, or show, close or rename one.",
            '--since "last week"',
            "list --open --all-projects",
            "show 3f9a",
            "close 3f9a",
            "drop 3f9a",
            "reopen 3f9a",
            'rename 3f9a "Refund rounding"',
        ),
        "search": Entry(
            "search.cli",
            "Ask what was decided, found, done or saved, and why.",
            '"why integer cents"',
            "timeout --file src/app.py --since 2w",
        ),
        "why": Entry(
            "episodes.why.cli",
            "Show the reasons behind a line, a commit, a memory or a choice.",
            "src/app.py:40",
            '"are prices integer cents"',
            "HEAD~2",
            "3f9a",
        ),
        "told": Entry(
            "told.cli",
            "Show what an agent was told and why, or make it stop saying that.",
            "",
            "--wrong 3f9a",
            "--useless 3f9a",
            "--undo 3f9a",
            "--list",
        ),
        "list": Entry(
            "search.cli",
            "List the memories, newest first.",
            "--type decision,lesson",
            "--file src/app.py --since 30d",
            "--status archived --all-projects",
        ),
        "show": Entry("memories.cli.remember", "Print a memory or an event.", "3f9a"),
        "remember": Entry(
            "memories.cli.remember",
            "Save a memory.",
            '"Prices are in cents." --pin',
            '"Staging is on port 6543." --key db.port --ttl 30d',
        ),
        "forget": Entry("memories.cli.remember", "Stop telling agents a memory or a finding. It is kept.", "3f9a"),
        "review": Entry(
            "memories.cli.review",
            "Decide on proposed rules, conflicts and stale memories.",
            "",
            "--accept 3f9a --reject 61c0",
        ),
        "ui": Entry("server.cli", "Open the viewer in your browser.", "", "--no-open"),
    },
    "Getting started": {
        "setup": Entry(
            "install.cli.setup",
            "Connect your coding agents to Afterword.",
            "",
            "--yes --import",
            "--agent codex --dry-run",
        ),
        "demo": Entry("install.cli.demo", "Play a handoff, an answer and a hint in a scratch folder."),
        "import": Entry(
            "importers.cli.import_",
            "Import past sessions, other tools' memories, or markdown.",
            "",
            "~/notes --from markdown",
        ),
        "bootstrap": Entry(
            "importers.cli.bootstrap", "Make first memories from this repository's files and history.", "--dry-run"
        ),
        "completion": Entry("install.cli.completion", "Print a shell's completion script.", "zsh"),
    },
    "Carrying on": {
        "brief": Entry("brief.cli", "Print what a new session here would be told."),
        "handoff": Entry(
            "episodes.cli", "Print where work left off, or give that to a teammate.", "", "3f9a", "3f9a --to ann"
        ),
        "continue": Entry("run.cli", "Resume the newest work, in its agent and folder.", "", "3f9a --agent codex"),
        "run": Entry(
            "run.cli", "Start an agent, connected, with the last agent's history.", "codex", "--episode 3f9a claude"
        ),
    },
    "Keeping memories right": {
        "edit": Entry(
            "memories.cli.edit",
            "Change a memory, by flags or in your editor.",
            "3f9a",
            '3f9a --text "Staging is on port 5433." --no-pin',
        ),
        "findings": Entry(
            "episodes.finding_cli",
            "Pin or share something that an agent found.",
            "pin 3f9a.61c0",
            "unpin 3f9a.61c0",
            "share 3f9a.61c0",
            "unshare 3f9a.61c0",
        ),
        "history": Entry("memories.cli.history", "Show a memory's versions, or a file's past.", "3f9a", "src/app.py"),
        "restore": Entry(
            "memories.cli.edit", "Make a memory active again, as it is or as it was.", "3f9a", "3f9a --version 2"
        ),
        "promote": Entry("memories.cli.promote", "Write a rule into the repository's AGENTS.md or CLAUDE.md.", "3f9a"),
        "lint": Entry("memories.cli.lint", "Find broken links, stale anchors, conflicts and duplicates."),
        "slot": Entry(
            "memories.cli.slots",
            "List, print or write the named texts that are in every brief.",
            "",
            'release "Freeze until Friday."',
        ),
        "profile": Entry("learning.cli", "Show what is known of this project, and of how you work."),
        "snapshot": Entry(
            "memories.cli.snapshots",
            "Name the state of all memories, compare with it, or go back.",
            "create before-cleanup",
            "list",
            "diff before-cleanup",
            "rollback before-cleanup",
        ),
        "project": Entry(
            "projects.cli",
            "List, rename or merge projects, or join or part this folder.",
            "list",
            "rename shop store",
            "merge shop-old shop",
            "join shop",
            "split blog --dry-run",
        ),
    },
    "Privacy": {
        "pause": Entry("capture.cli", "Capture nothing on this machine until you resume.", "--for 2h"),
        "resume": Entry("capture.cli", "Capture again after a pause."),
        "purge": Entry(
            "purge.cli",
            "Delete a secret, a session or a project for good.",
            "secret",
            "session 3f9a --dry-run",
            "project shop",
        ),
    },
    "Coordinating agents": {
        "board": Entry("board.cli", "Show the tasks, leases, checkpoints and routines."),
        "task": Entry(
            "board.cli",
            "Add, show, change or close a task.",
            'add "Write the migration" --priority 8',
            "show t-3f",
            "edit t-3f --needs t-61",
            'finish t-3f --result "Merged."',
            "cancel t-3f",
            "reopen t-3f",
        ),
        "next": Entry("board.cli", "Name the most pressing task that is ready.", "--take"),
        "lease": Entry(
            "board.cli",
            "Claim a task, a file, a folder or a name for a while.",
            "take src/app.py --ttl 1h",
            "renew src/app.py",
            "release src/app.py",
            "break deploy:staging",
        ),
        "checkpoint": Entry(
            "board.cli",
            "Make tasks wait for something, or say how it went.",
            'add "CI is green" --kind ci --task t-3f',
            "pass c-61",
            'fail c-61 --note "Two tests fail."',
        ),
        "routine": Entry(
            "board.cli",
            "Define a list of steps, or turn it into tasks.",
            "add release steps.yaml",
            "run release",
            "remove release",
        ),
        "signal": Entry("board.cli", "Send agents or users a short message.", '"The schema changed." --to role:tester'),
        "inbox": Entry("board.cli", "Read your unread signals.", "", "--all"),
    },
    "Teams": {
        "connect": Entry(
            "sharing.cli", "Connect to a team server, with a token from standard input.", "https://memory.example.com"
        ),
        "disconnect": Entry("sharing.cli", "Stop sharing with the team server. Each side keeps its data."),
        "share": Entry("sharing.cli", "Keep this project in step with the team server.", "", "--as payments/shop"),
        "sync": Entry(
            "sharing.cli",
            "Exchange projects with their homes now, or give this one a home.",
            "",
            "https://memory.example.com",
        ),
        "user": Entry(
            "access.cli.users",
            "List, add, change or remove a team server's users.",
            "add ann --team payments",
            "list",
            "edit ann --role reader",
            "remove ann",
            "me --profile",
        ),
        "token": Entry(
            "access.cli.users",
            "List, add or revoke users' tokens.",
            "add ann --label laptop --ttl 90d",
            "list ann",
            "revoke 3f9a",
        ),
        "access": Entry("access.cli.grants", "Show or set who may use a project.", "shop", "shop --grant ann=reader"),
        "audit": Entry("access.cli.audit", "Search the audit log, or export it.", "--user ann --since 7d"),
    },
    "Maintenance": {
        "status": Entry("admin.cli.status", "Show the server, the agents, and whatever needs attention."),
        "doctor": Entry("install.cli.doctor", "Check the whole install, and say how to fix each problem.", "", "--fix"),
        "backup": Entry(
            "admin.cli.backup",
            "Write all that is remembered to one file, or put that back.",
            "~/backups/",
            "--restore ~/backups/afterword.tar.gz",
        ),
        "export": Entry(
            "admin.cli.export", "Write memories and events to a file that `import` reads.", "shop.jsonl --project shop"
        ),
        "migrate": Entry("admin.cli.migrate", "Copy the store to PostgreSQL or back, and check the copy.", "postgres"),
        "upkeep": Entry("admin.cli.status", "Run the background jobs now: learning, ageing and retention."),
        "reindex": Entry("admin.cli.status", "Build the search index again from the journal and the wiki."),
        "serve": Entry("server.cli", "Run the server in the foreground. It also starts by itself.", "--port 8080"),
        "stop": Entry("server.cli", "Stop the server."),
        "mcp": Entry("install.cli.mcp", "Serve MCP on standard input and output, for the plugins."),
        "uninstall": Entry(
            "install.cli.setup", "Disconnect the agents and stop the server. Memories are kept.", "", "--agent codex"
        ),
    },
}
COMMANDS = {name: entry for group in GROUPS.values() for name, entry in group.items()}

# What other programs call a command. These are suggested, and never run.
SYNONYMS = {
    **dict.fromkeys(("find", "ask", "recall", "query", "grep"), "search"),
    **dict.fromkeys(("log", "sessions", "timeline", "recent"), "episodes"),
    **dict.fromkeys(("add", "save", "note"), "remember"),
    **dict.fromkeys(("rm", "remove", "delete", "archive"), "forget"),
    **dict.fromkeys(("get", "cat", "read"), "show"),
    **dict.fromkeys(("init", "install"), "setup"),
    **dict.fromkeys(("open", "web", "view", "viewer"), "ui"),
    **dict.fromkeys(("ls", "memories"), "list"),
    "blame": "why",
    "version": "--version",
}
