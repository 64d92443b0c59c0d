"""Reads a Codex transcript file of any age as records of today's format.

The first versions wrote one JSON document, and the next a header and then the model's bare items. In those and in
some later files, a message has no `event_msg` record, which is what tells it from the context that Codex adds.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from datetime import timedelta
from pathlib import Path

from afterword.agents.payload import Payload
from afterword.agents.transcript_files import file_records

# The first versions record no folder. Their sessions then share a project of this name.
_UNKNOWN_FOLDER = "/codex"
_FOLDER = re.compile(r"<environment_context>.*?(?:<cwd>|Current working directory: )(/[^<\n]*)", re.DOTALL)
_CONTEXT = re.compile(r"<([a-z_ ]+)(?: [^<>]*)?>(?:.*</\1>)?|</[a-z_]+>|# AGENTS\.md instructions.*", re.DOTALL)
_EVENT_TYPES = {"user": "user_message", "assistant": "agent_message"}


def read_records(path: Path) -> Iterator[Payload]:
    """Yield the records of a transcript file."""
    records = file_records(path)
    first = next(records, None)
    if first is None:
        return
    if _is_old_header(first["session"], path) and isinstance(first["items"].value, list):
        yield from _upgrade(first["session"], list(first["items"]))
    elif _is_old_header(first, path):
        yield from _upgrade(first, list(records))
    else:
        yield first
        roles = _roles_without_events(path, first["payload"]) if first.text("type") == "session_meta" else set()
        yield from _with_message_events(records, roles)


def _is_old_header(record: Payload, path: Path) -> bool:
    has_fields = bool(record.text("id") and record.text("timestamp")) and not record["type"]
    return has_fields and ("instructions" in record.value or path.name.startswith("rollout-"))


def _upgrade(header: Payload, items: list[Payload]) -> Iterator[Payload]:
    """Yield an old transcript as today's records. Its items have no time, so each comes a moment after the last."""
    folder = header.text("cwd") or _folder_in(items) or ("" if header["git"]["repository_url"] else _UNKNOWN_FOLDER)
    yield Payload({"type": "session_meta", "payload": {**header.value, "cwd": folder}})
    start = header.time("timestamp")

    def wrap(number: int, item: Payload) -> Payload:
        time = (start + timedelta(milliseconds=number)).isoformat() if start else ""
        record = {"type": "response_item", "timestamp": item.text("timestamp") or time, "payload": item.value}
        return item if item.value is None else Payload(record)

    yield from _with_message_events(itertools.starmap(wrap, enumerate(items)), set(_EVENT_TYPES))


def _folder_in(items: list[Payload]) -> str:
    """Return the folder that the model was told of, or else the first in which it ran a command."""
    told = (_FOLDER.match(item["content"].content().lstrip()) for item in items if item.text("role") == "user")
    used = ((item["action"] or item["arguments"].decoded()).text("workdir", "working_directory") for item in items)
    folders = itertools.chain((found[1].strip() for found in told if found), used)
    return next((folder for folder in folders if folder.startswith("/")), "")


def _roles_without_events(path: Path, meta: Payload) -> set[str]:
    """Return the roles of whose messages none has an `event_msg` record."""
    roles = set(_EVENT_TYPES)
    for record in file_records(path):
        kind = record["payload"].text("type") if record.text("type") == "event_msg" else ""
        if kind == "item_completed" and record["payload"]["item"].text("type") in ("UserMessage", "AgentMessage"):
            return set()
        roles -= {role for role, own in _EVENT_TYPES.items() if own == kind}
        # A subagent's or a fork's other messages are copies of its parent's.
        if not roles or (len(roles) == 1 and (meta["source"]["subagent"] or meta["forked_from_id"])):
            return set()
    return roles


def _with_message_events(records: Iterable[Payload], roles: set[str]) -> Iterator[Payload]:
    """Yield the records, each message of these roles as an `event_msg`."""
    for record in records:
        item = record["payload"]
        role = item.text("role")
        if role not in roles or record.text("type") != "response_item":
            yield record
            continue
        parts = [part.content() for part in item["content"]] or [item.text("content")]
        own = [part for part in parts if role != "user" or not _CONTEXT.fullmatch(part.strip())]
        if text := "\n".join(filter(None, own)):
            event = {"type": _EVENT_TYPES[role], "message": text, "phase": item.text("phase")}
            yield Payload({"type": "event_msg", "timestamp": record.text("timestamp"), "payload": event})
