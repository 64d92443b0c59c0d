"""history, why, lint and profile."""

import difflib
import os
from argparse import Namespace
from datetime import datetime
from typing import Any

from afterword.cli.attribution import describe_actor, last_edit
from afterword.cli.client import call, output
from afterword.memories.cli.remember import memory_route
from afterword.model.errors import NotFound
from afterword.model.text import clip, counted

_FIELDS = ("status", "type", "key", "confidence", "importance", "pinned", "expires", "max_length")


def history(arguments: Namespace) -> None:
    looks_like_an_id = len(arguments.id) == 12 and arguments.id.isascii() and arguments.id.isalnum()
    try:
        if looks_like_an_id:
            return output(arguments, call("GET", f"{memory_route(arguments.id)}/history"), _memory_history)
    except NotFound:
        if not os.path.exists(arguments.id):
            raise
    return output(
        arguments,
        call("POST", "/v1/files/history", {"path": arguments.id, "project": arguments.project}),
        _file_history,
    )


def why(arguments: Namespace) -> None:
    output(arguments, call("POST", "/local/why", {"id": arguments.id}), _reasons)


def lint(arguments: Namespace) -> None:
    def for_people(found: Any) -> str:
        findings = [
            f"{each['id']}  {each['title']}\n    {each['problem']}\n    {each['fix']}" for each in found["findings"]
        ]
        return "\n\n".join([*findings, *found["warnings"]]) or "Nothing needs attention."

    output(arguments, call("POST", "/v1/lint", {"project": arguments.project}), for_people)


def profile(arguments: Namespace) -> None:
    def for_people(found: Any) -> str:
        own = found["project"]
        project = (
            f"This project (id {own['id']})\n{own['text']}"
            if own
            else "This project has no profile yet: it takes two sessions."
        )
        habits = "\n".join(f"- {each['text']} (id {each['id']})" for each in found["person"])
        habits = habits or "Nothing yet: it takes a preference that you state in two projects."
        return f"{project}\n\nHow you work, in any project\n{habits}"

    output(arguments, call("POST", "/v1/profile", {"project": arguments.project}), for_people)


def local_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}"


def changes(before: Any, after: Any) -> list[str]:
    """Between two versions of a memory; `before` may be None."""
    if before is None:
        return [f"+ {line}" for line in after["text"].splitlines()]
    fields = [f"{name}: {before[name]} → {after[name]}" for name in _FIELDS if before[name] != after[name]]
    fields += [f"its {name} changed" for name in ("anchors", "links") if before[name] != after[name]]
    lines = list(difflib.unified_diff(before["text"].splitlines(), after["text"].splitlines(), n=0, lineterm=""))[2:]
    return fields + [f"{line[0]} {line[1:]}" for line in lines if not line.startswith("@@")]


def _memory_history(past: Any) -> str:
    parts, before = [], None
    for version in past["versions"]:
        author = describe_actor(version["by"], version["user"], version["role"])
        heading = f"Version {version['memory']['version']}, {local_time(version['since'])}, by {author}"
        parts.append("\n    ".join([heading, *changes(before, version["memory"])]))
        before = version["memory"]
    if len(past["chain"]) > 1:
        parts.append("\n    ".join(["These replaced one another:", *map(_memory_line, past["chain"])]))
    return "\n\n".join(parts)


def _file_history(file: Any) -> str:
    learned = [" ".join([_memory_line(memory), *file["warnings"][memory["id"]]]) for memory in file["memories"]]
    changed = [
        f"{each['page']}  {local_time(each['time'])}  {each['agent']}, "
        + f"{counted(each['edits'], 'edit')}: {each['title']}"
        + (f"\n      commit {each['commit']}" if each["commit"] else "")
        for each in file["changes"]
    ]
    sections = {f"Learned about {file['path']}": learned, f"Sessions that changed {file['path']}": changed}
    found = "\n\n".join("\n    ".join([heading, *lines]) for heading, lines in sections.items() if lines)
    return found or f"No session changed {file['path']}, and no memory is about it or has that id."


def _reasons(reasons: Any) -> str:
    memory = reasons["memory"]
    counts = f"{counted(reasons['reads'], 'read')}, {counted(reasons['repeats'], 'repeat')}"
    standing = f"Strength {reasons['strength']:.2f}, confidence {reasons['confidence']:.2f}; {counts}."
    head = "\n    ".join([_memory_line(memory), standing, *reasons["warnings"]])
    sources = [*map(_event_line, reasons["events"]), *map(_memory_line, reasons["memories"])]
    edit = last_edit(memory)
    saver = edit["saved_by"] if edit else {"origin": memory["origin"], "user": memory["author"], "role": memory["role"]}
    saved = f"It was saved by {describe_actor(**saver)} on {local_time(memory['created'])}, from no captured event."
    origin = "\n    ".join(["It comes from:", *sources]) if sources else saved
    changed = f"\nIt was changed by {describe_actor(**edit['by'])} on {local_time(edit['at'])}." if edit else ""
    return f"{head}\n\n{origin}{changed}"


def _memory_line(memory: Any) -> str:
    text = memory["title"] if memory["type"] == "session" else clip(memory["text"], 160)
    return f"{memory['id']}  {memory['status']} {memory['type']}: {text}"


def _event_line(event: Any) -> str:
    outcome = f" ({event['outcome']})" if "outcome" in event else ""
    said = clip(" ".join(event.get(name, "") for name in ("title", "commit", "text")), 200)
    return f"{event['id']}  {local_time(event['time'])}  {event['agent']} {event['kind']}{outcome}\n      {said}"
