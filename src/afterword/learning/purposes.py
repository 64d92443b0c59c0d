"""Classifies shell commands by what they are for."""

import re

from afterword.text.shell import Call

MAX_COMMAND_CHARS = 200
# The first that fits counts.
_PURPOSES = {
    "Install": r"install|sync|ci|restore|bootstrap",
    "Check types": r"mypy|pyright|tsc|ty|type-?check|types?",
    "Format": r"fmt|format|prettier|black",
    "Test": r"(?:py|unit)?tests?|unit|e2e|r?spec|jest|vitest|mocha|phpunit|ctest|nextest|tox|nox",
    "Lint": r"lint|ruff|eslint|flake8|pylint|clippy|vet|rubocop|biome|golangci",
    "Build": r"build|compile|assemble|package",
    "Run": r"dev|start|serve|server|runserver",
    "Migrate": r"migrate|migrations?",
}
_PURPOSE_PATTERNS = {label: re.compile(rf"(?:^|[ :_-])(?:{words})(?:$|[ :_.-])") for label, words in _PURPOSES.items()}
_SETUP = re.compile(
    r"(?:^|[ :_/-])(?:install|sync|ci|restore|download|fetch|generate|gen|codegen|proto|init|up|start|migrate"
    r"|upgrade|prepare"
    r"|setup|bootstrap|seed|createdb|build|rebuild|compile|develop|configure|cmake|submodule|activate|venv|enable"
    r"|use|deps"
    r"|vendor|pull|collectstatic|precompile|load)(?:$|[ :_.-])"
)
_REWRITING = re.compile(r"--(?:fix|write|update-?snapshots?|snapshot-update|auto-?correct|in-place)\S*|-pi\S*")
_GIT_REWRITING = frozenset(("stash", "checkout", "switch", "restore", "pull", "merge", "rebase", "apply", "revert"))
_ONE_OFF = re.compile(
    r"<<|\n|/tmp/|/var/folders/|\[redacted|\[private|\$\(|`|(?:^|[ /])(?:debug|scratch|tmp|temp|repro)[\w-]*\.\w+"
)


def purpose(call: Call) -> str:
    """Return what a call is for, such as "Test" or "Build", or an empty string if it is none of the usual things."""
    if call.only_inspects or call.program in ("git", "gh", "curl", "mkdir", "cp", "mv", "rm", "touch", "chmod"):
        return ""
    named = [word.rpartition("/")[2] if call.program in ("bash", "sh") else word for word in call.operands[:2]]
    line = " ".join([call.program, *(word for word in named if not re.search(r"/|\.(?!sh$)\w+$", word))])
    return next((label for label, pattern in _PURPOSE_PATTERNS.items() if pattern.search(line)), "")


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
    changes_manifest = call.operands[:1] in (("add",), ("remove",)) or call.operands[:2] == ("mod", "tidy")
    return (
        is_formatting
        or changes_manifest
        or call.program in ("patch", "cp")
        or any(map(_REWRITING.fullmatch, call.words))
    )


def is_reusable(command: str, calls: list[Call]) -> bool:
    """Return whether a command is worth running again, unlike a throw-away script or one that held a secret."""
    is_inline = any(
        word in ("-c", "-e", "-p", "-")
        for call in calls
        if re.fullmatch(r"python[\d.]*|node|ruby|perl|php|(?:ba|z)?sh|psql|tsx|bun", call.program)
        for word in call.words[1:]
    )
    return len(command) <= MAX_COMMAND_CHARS and not is_inline and not _ONE_OFF.search(command)
