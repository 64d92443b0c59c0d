"""remember, search, brief, show and forget."""

import os
import sys
from argparse import Namespace
from typing import Any

from afterword.cli.client import call, output
from afterword.home import find_home
from afterword.model.errors import Invalid, NotFound


def remember(arguments: Namespace) -> None:
    text = _standard_input() if arguments.text == ["-"] else _as_utf8(arguments.text)
    request = {name: getattr(arguments, name) for name in ("project", "type", "key", "confidence", "importance", "ttl")}
    request |= {"text": text, "files": arguments.file, "pinned": arguments.pin, "source": "explicit"}

    def for_people(memory: Any) -> str:
        is_redacted = memory["text"].count("[redacted ") > text.count("[redacted ")
        note = "\nA secret in it was left out." if is_redacted else ""
        return f"Remembered as {memory['id']}: {find_home().root / memory['path']}{note}"

    output(arguments, call("POST", "/v1/memories", request), for_people)


def search(arguments: Namespace) -> None:
    request = {name: getattr(arguments, name) for name in ("project", "limit", "mode", "all_projects")}
    found = call("POST", "/v1/search", {**request, "query": _as_utf8(arguments.query)})
    nothing = (
        "Nothing found." if arguments.all_projects else "Nothing found in this project. --all-projects looks in all."
    )
    output(arguments, found, lambda found: "\n\n".join(map(_result, found["results"])) or nothing)


def brief(arguments: Namespace) -> None:
    found = call("POST", "/local/brief", {"project": arguments.project})
    if found["context"] or arguments.json:
        output(arguments, found, lambda found: found["context"])
    else:
        print("There is nothing to tell a new session here yet.", file=sys.stderr)


def show(arguments: Namespace) -> None:
    output(arguments, call("POST", "/local/read", {"id": arguments.id}), _item)


def forget(arguments: Namespace) -> None:
    if not (arguments.id.isascii() and arguments.id.isalnum()):
        raise NotFound(f"There is no memory {arguments.id!r}.", fix="Find its id with a search.")
    output(
        arguments,
        call("POST", f"/v1/memories/{arguments.id}/forget"),
        lambda memory: (
            f"Archived {memory['id']}. To undo it, set `status: active` in {find_home().root / memory['path']}"
        ),
    )


def _as_utf8(words: list[str]) -> str:
    """Terminals send UTF-8 whatever the locale claims."""
    text = " ".join(words)
    try:
        return os.fsencode(text).decode()
    except UnicodeError:
        return text


def _standard_input() -> str:
    from afterword.files import decode

    try:
        return decode(sys.stdin.buffer.read())
    except UnicodeError as error:
        raise Invalid("The input is not UTF-8 text.", fix="Convert it first, as with `iconv -t utf-8`.") from error


def _result(result: Any) -> str:
    title = [] if result["text"].startswith(result["title"].rstrip("…")) else [result["title"]]
    lines = [*title, *result["text"].splitlines(), *result["warnings"]]
    return "\n    ".join([f"{result['id']}  {result['type']}  {result['time'][:10]}", *filter(None, lines)])


def _item(item: Any) -> str:
    if "path" in item:
        facts = [item["type"], item["status"], f"origin {item['origin']}", *(["pinned"] if item["pinned"] else [])]
        return f"{item['id']}  {', '.join(facts)}\n{find_home().root / item['path']}\n\n{item['text']}"
    facts = [item["kind"], item.get("outcome", ""), item["agent"], item["time"], f"session {item['session']}"]
    parts = [
        f"{item['id']}  {', '.join(filter(None, facts))}",
        item.get("command") or item.get("title"),
        item.get("text"),
    ]
    return "\n\n".join(filter(None, parts))
