"""Classifies shell commands by what they are for."""

import re

from afterword.text.shell import Call

MAX_COMMAND_CHARS = 200
# These install a project's own dependencies, and no package by name.
_INSTALLS = re.compile(
    r"(?:npm|pnpm|yarn|bun|bundle|composer|poetry|pipenv|pdm|mise|pod|deno) (?:install|i|ci)|yarn|bundle"
    r"|(?:uv|poetry|pipenv|pdm) sync|(?:uv )?pip[\d.]* install(?: \.\S*| \S+\.txt)+|(?:dotnet|nuget) restore"
    r"|go mod download|cargo fetch|mix deps\.get|(?:flutter|dart) pub get"
    r"|(?:g?make|just|task|\w+ run) (?:bootstrap|deps|install[:_-]deps)"
)
# The first that fits counts.
_PURPOSES = {
    "Check types": r"mypy|pyright|tsc|ty|type-?check|(?:check|lint|test)[:_-]types?",
    "Format": r"fmt|gofmt|format|prettier|black",
    "Test": r"(?:py|unit)?tests?|unit|e2e|r?spec|jest|vitest|mocha|phpunit|ctest|nextest|tox|nox",
    "Lint": r"lint|ruff|eslint|flake8|pylint|clippy|vet|rubocop|biome|golangci",
    "Build": r"build|compile|assemble|package",
    "Migrate": r"migrate|migrations?",
    "Run": r"dev|start|serve|server|runserver",
}
_PURPOSE_PATTERNS = {label: re.compile(rf"(?:^|[ :_-])(?:{words})(?:$|[ :_.-])") for label, words in _PURPOSES.items()}
# A task with one of these words is about the tests, the build or the server, and does not run them.
_SIDE_TASK = re.compile(
    r"(?:^|[ :_-])(?:install|uninstall|add|remove|i|get|update|generate|gen|clean|stop|list|status|logs|info|view|why"
    r"|show|create|new|init|setup|seed|reset|deploy|publish|help)(?:$|[ :_-])"
)
_NEVER_A_TASK = frozenset(
    "git gh glab curl mkdir cp mv rm touch chmod open ssh kubectl brew systemctl tmux sqlite3 psql".split()  # noqa: SIM905
)
_SETUP = re.compile(
    r"(?:^|[ :_/-])(?:install|sync|ci|restore|download|fetch|generate|gen|codegen|proto|init|up|start|migrate"
    r"|upgrade|prepare"
    r"|setup|bootstrap|seed|createdb|build|rebuild|compile|develop|configure|cmake|submodule|activate|venv|enable"
    r"|use|deps"
    r"|vendor|pull|collectstatic|precompile|load)(?:$|[ :_.-])"
)
_REWRITING = re.compile(r"--(?:fix|write|update-?snapshots?|snapshot-update|auto-?correct|in-place)\S*|-pi\S*")
_FIXING_TASK = re.compile(r"(?:[\w:-]+[:_-])?(?:auto)?fix(?::[\w:-]+)?")
_GIT_REWRITING = frozenset(("stash", "checkout", "switch", "restore", "pull", "merge", "rebase", "apply", "revert"))
_ONE_OFF = re.compile(
    r"<<|\n|/tmp/|/var/folders/|\[redacted|\[private|\$\(|`|(?:^|[ /])(?:debug|scratch|tmp|temp|repro)[\w-]*\.\w+"
)


def purpose(call: Call) -> str:
    """Return what a call is for, such as "Test" or "Build", or an empty string if it is none of the usual things."""
    if call.only_inspects or not _NEVER_A_TASK.isdisjoint((call.program, *call.operands[:1])):
        return ""
    if _INSTALLS.fullmatch(" ".join([call.program, *call.operands])):
        return "Install"
    named = [word.rpartition("/")[2] if call.program in ("bash", "sh") else word for word in call.operands[:2]]
    words = [call.program, *(word for word in named if not re.search(r"/|\.(?!sh$)\w+$", word))]
    if call.program in ("docker", "podman"):  # Any other word is the name of a container.
        return "Build" if "build" in words else ""
    if _SIDE_TASK.search(" ".join(words)):
        return ""
    # A subcommand says more than its arguments, and a task's first part more than the rest: `build:test` builds.
    labels = [_label(word) for word in words]
    task = next((word for word, label in zip(words, labels, strict=True) if label), "")
    if task == call.program and "Format" in labels:  # As in `ruff format`.
        return "Format"
    return _label(task) if _label(task) == "Check types" else _label(re.split("[:_-]", task)[0]) or _label(task)


def _label(word: str) -> str:
    return next((label for label, pattern in _PURPOSE_PATTERNS.items() if pattern.search(word)), "")


def is_task(call: Call) -> bool:
    """Return whether a call does the project's own work, and is no look at git, a service or a database."""
    if call.only_inspects or not _NEVER_A_TASK.isdisjoint((call.program, *call.operands[:1])):
        return False
    is_script = "/" in call.words[0] and not call.words[0].startswith("/")
    is_named_task = call.program in ("make", "just", "task", "rake") or call.operands[:1] == ("run",)
    return bool(purpose(call)) or is_setup(call) or is_script or is_named_task


def is_setup(call: Call) -> bool:
    """Return whether a call readies something for another command."""
    if call.program == "git":
        return call.operands[:1] in (("submodule",), ("lfs",))
    if call.program in ("export", "source", "."):
        return True
    return not call.only_inspects and bool(_SETUP.search(" ".join([call.program, *call.operands[:3]])))


def rewrites_code(call: Call) -> bool:
    """Return whether a call edits the code, as a formatter or a git checkout does."""
    if call.program == "git":
        return not _GIT_REWRITING.isdisjoint(call.operands[:1])
    is_formatting = purpose(call) == "Format" and not any("check" in word or "diff" in word for word in call.words)
    changes_manifest = call.operands[:1] in (("add",), ("remove",), ("update",)) or call.operands[:2] == ("mod", "tidy")
    return (
        is_formatting
        or changes_manifest
        or call.program in ("patch", "cp")
        or any(map(_REWRITING.fullmatch, call.words))
        or any(map(_FIXING_TASK.fullmatch, call.operands[:2]))
    )


def is_reusable(command: str, calls: list[Call]) -> bool:
    """Return whether a command is worth running again, unlike a throw-away script or one that held a secret."""
    return len(command) <= MAX_COMMAND_CHARS and not any(map(is_inline_script, calls)) and not _ONE_OFF.search(command)


def is_inline_script(call: Call) -> bool:
    """Return whether a call runs code that is written in the command itself."""
    is_interpreter = re.fullmatch(r"python[\d.]*|node|ruby|perl|php|(?:ba|z)?sh|psql|tsx|bun", call.program)
    return bool(is_interpreter) and (len(call.words) == 1 or not {"-c", "-e", "-p", "-"}.isdisjoint(call.words))
