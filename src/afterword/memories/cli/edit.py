"""edit, restore and slot."""

import os
import shlex
import subprocess
import sys
import tempfile
from argparse import Namespace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from afterword.cli.client import call, output
from afterword.cli.input import as_utf8, given_text
from afterword.home import find_home
from afterword.memories.cli.remember import consequences, memory_route
from afterword.model.errors import AfterwordError, Invalid
from afterword.text_io import read_user_text


def edit(arguments: Namespace) -> None:
    route = memory_route(arguments.id)
    request = {name: getattr(arguments, name) for name in ("type", "key", "confidence", "importance", "ttl", "scope")}
    request |= {"pinned": arguments.pin, "reanchor": arguments.reanchor or None}
    request["title"] = None if arguments.title is None else as_utf8([arguments.title])
    request["text"] = None if arguments.text is None else given_text([arguments.text])
    before = call("GET", route)
    is_given = any(value is not None for value in request.values())
    after = call("POST", f"{route}/edit", request) if is_given else _in_an_editor(route, before)
    is_same = after["version"] == before["version"]
    lines = ["Nothing changed." if is_same else f"Saved {after['id']} as version {after['version']}."]
    if after["expires"] and datetime.fromisoformat(after["expires"]) <= datetime.now(UTC):
        lines.append("It has expired, so no agent is told. `--ttl` gives it more time.")
    output(arguments, after, lambda _: "\n".join(lines))


def _in_an_editor(route: str, memory: Any) -> Any:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not editor and not sys.stdin.isatty():
        raise Invalid("There is no editor to open.", fix="Give --text, or set EDITOR.")
    descriptor, name = tempfile.mkstemp(prefix=f"{memory['id']}-", suffix=".md", dir=find_home().root / "run")
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(memory["text"] + "\n")
    draft = Path(name)
    try:
        if status := subprocess.run([*shlex.split(editor or "vi"), name]).returncode:
            raise Invalid(f"The editor ended with status {status}, so nothing was saved.")
        saved = call(
            "POST", f"{route}/edit", {"text": read_user_text(draft.read_bytes()), "version": memory["version"]}
        )
    except (AfterwordError, OSError, ValueError) as error:
        if draft.read_bytes().strip() != memory["text"].encode():
            raise Invalid(str(error), fix=f"Your text is in {draft}.") from error
        draft.unlink()
        raise Invalid(str(error), fix="Check EDITOR, or give --text.") from error
    draft.unlink()
    return saved


def restore(arguments: Namespace) -> None:
    memory = call("POST", f"{memory_route(arguments.id)}/restore", {"version": arguments.version})
    output(
        arguments, memory, lambda _: "\n".join([f"Restored {memory['id']}: {memory['title']}", *consequences(memory)])
    )


def slot(arguments: Namespace) -> None:
    named = {"project": arguments.project, "name": arguments.name}
    writes = arguments.text is not None or arguments.max_length is not None
    if (arguments.remove and writes) or (arguments.append and arguments.text is None):
        raise Invalid("These flags do not go together.", fix="--append needs a text, and --remove takes none.")
    if (writes or arguments.remove) and not arguments.name:
        raise Invalid("No slot was named.", fix="`afterword slot` lists them.")
    if writes:
        text = None if arguments.text is None else given_text([arguments.text])
        saved = call(
            "POST", "/v1/slots", {**named, "text": text, "append": arguments.append, "max_length": arguments.max_length}
        )
        return output(arguments, saved, lambda _: f"Saved {_heading(saved)}. It is in every brief.")
    found = call("POST", "/v1/slots/list", named)
    if arguments.remove:
        gone = call("POST", f"{memory_route(found['slots'][0]['id'])}/forget")
        return output(arguments, gone, lambda _: f"Removed. `afterword restore {gone['id']}` brings it back.")
    if arguments.name:
        return output(arguments, found["slots"][0], lambda only: str(only["text"]))
    listed = "\n\n".join(f"{_heading(each)}\n{each['text']}" for each in found["slots"])
    return output(arguments, found, lambda _: listed or "There are no slots. `afterword slot NAME TEXT` makes one.")


def _heading(slot: Any) -> str:
    return f"{slot['slot']} ({len(slot['text']):,} of {slot['max_length'] or 1000:,} characters, id {slot['id']})"
