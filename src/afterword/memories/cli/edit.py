"""The `edit` and `restore` commands."""

import os
import shlex
import subprocess
import sys
import tempfile
from argparse import BooleanOptionalAction
from datetime import UTC, datetime
from pathlib import Path

from afterword.cli.arguments import JsonArguments, option, positional, switch
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.input import as_utf8, read_text_argument
from afterword.cli.output import print_result
from afterword.cli.replies import Memory
from afterword.memories.cli.common import describe_links, memory_route
from afterword.model.errors import AfterwordError, Invalid
from afterword.support.data_dir import find_data_dir
from afterword.support.text_io import read_user_text

commands = Commands()


class EditArguments(JsonArguments):
    id: str = positional("ID", "from a search or a brief")
    text: str | None = option("--text", "TEXT", "its new text; - reads it from standard input")
    title: str | None = option("--title", "TITLE", "its new title; with an empty one, it is the first line")
    type: str | None = option("--type", "T", "fact, decision, preference, task, bug, lesson, ...")
    key: str | None = option("--key", "K", "what it is about; an empty one removes it")
    confidence: float | None = option("--confidence", "C", "from 0 to 1", type=float)
    importance: float | None = option("--importance", "I", "from 0 to 1", type=float)
    scope: str | None = option("--scope", "S", "project shares a personal memory, or a session's page")
    pin: bool | None = switch(
        "--pin", help="start every brief with it; --no-pin undoes that", action=BooleanOptionalAction
    )
    ttl: str | None = option("--ttl", "D", "how long it holds from now, such as 30d; or never")
    reanchor: bool = switch("--reanchor", help="it still holds for the code as it is now")


@commands.add("edit", EditArguments)
def edit(arguments: EditArguments) -> None:
    """Change a memory as the flags say, or else in the user's editor."""
    request = {
        "text": None if arguments.text is None else read_text_argument([arguments.text]),
        "title": None if arguments.title is None else as_utf8([arguments.title]),
        "type": arguments.type,
        "key": arguments.key,
        "confidence": arguments.confidence,
        "importance": arguments.importance,
        "scope": arguments.scope,
        "pinned": arguments.pin,
        "ttl": arguments.ttl,
        "reanchor": arguments.reanchor or None,
    }
    before: Memory = call("GET", memory_route(arguments.id))
    route = memory_route(before["id"])
    has_flags = any(value is not None for value in request.values())
    after: Memory = call("POST", f"{route}/edit", request) if has_flags else _edit_in_editor(route, before)
    is_same = after["version"] == before["version"]
    lines = ["Nothing changed." if is_same else f"Saved {after['id']} as version {after['version']}."]
    if before["status"] == "proposed":
        is_waiting = after["status"] == "proposed"
        lines.append(
            "It is still only proposed. `afterword review` accepts it." if is_waiting else "It is now in force."
        )
    if after["expires"] and datetime.fromisoformat(after["expires"]) <= datetime.now(UTC):
        lines.append("It has expired, so no agent is told. `--ttl` gives it more time.")
    print_result(arguments, after, "\n".join(lines))


def _edit_in_editor(route: str, memory: Memory) -> Memory:
    """Open the memory's text in the user's editor, save it, and return the saved memory."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not editor and not sys.stdin.isatty():
        raise Invalid("There is no editor to open.", fix="Give --text, or set EDITOR.")
    descriptor, name = tempfile.mkstemp(prefix=f"{memory['id']}-", suffix=".md", dir=find_data_dir().root / "run")
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(memory["text"] + "\n")
    draft = Path(name)
    try:
        if status := subprocess.run([*shlex.split(editor or "vi"), name]).returncode:
            raise Invalid(f"The editor ended with status {status}, so nothing was saved.")
        saved: Memory = call(
            "POST", f"{route}/edit", {"text": read_user_text(draft.read_bytes()), "version": memory["version"]}
        )
    except (AfterwordError, OSError, ValueError) as error:
        if draft.read_bytes().strip() != memory["text"].encode():
            raise Invalid(str(error), fix=f"Your text is in {draft}.") from error
        draft.unlink()
        raise Invalid(str(error), fix="Check EDITOR, or give --text.") from error
    draft.unlink()
    return saved


class RestoreArguments(JsonArguments):
    id: str = positional("ID", "from its history, or a search with --status")
    version: int | None = option("--version", "N", "an earlier version, from its history", type=int)


@commands.add("restore", RestoreArguments)
def restore(arguments: RestoreArguments) -> None:
    """Make a memory active again."""
    memory: Memory = call("POST", f"{memory_route(arguments.id)}/restore", {"version": arguments.version})
    lines = [f"Restored {memory['id']}: {memory['title']}", *describe_links(memory)]
    print_result(arguments, memory, "\n".join(lines))
