"""Reads the session files of Copilot CLI's older versions as today's records.

In 0.0.340 a session is one JSON document with a timeline. A later version that resumes it copies it into a record.
Neither that, nor the JSONL of 0.0.354, names the working folder.
"""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from afterword.agents.payload import Payload
from afterword.agents.transcript_files import file_records

_MAX_RECORDS_TO_SEARCH = 1000
_TRUSTED = re.compile(r"Folder (/.+) has been added to trusted folders")
_CHANGES_FOLDER = re.compile(r"""cd (?:"(/[^"\n]+)"|'(/[^'\n]+)'|(/[^\s;&]+))""")
_INTERRUPT = "Operation cancelled by user"


def older_places(config: Path) -> list[tuple[Path, str]]:
    """Return where older versions kept their sessions. They followed XDG_STATE_HOME."""
    places = [(config / "history-session-state", "*.json")]
    if state := os.environ.get("XDG_STATE_HOME"):
        patterns = ("history-session-state/*.json", "session-state/*.jsonl", "session-state/*/events.jsonl")
        places += [(Path(state, ".copilot"), pattern) for pattern in patterns]
    return places


def read_records(path: Path) -> Iterator[Payload]:
    """Yield a session file's records in today's form, with the working folder if that can be found."""
    for record in _current_records(path):
        if (
            record.text("type") == "session.start"
            and record["data"].text("sessionId")
            and not record["data"]["context"]
        ):
            context = {"cwd": _find_folder(islice(_current_records(path), _MAX_RECORDS_TO_SEARCH))}
            record = Payload({**record.value, "data": {**record["data"].value, "context": context}})
        yield record


def _current_records(path: Path) -> Iterator[Payload]:
    for record in file_records(path):
        session = record["data"]["legacySession"] if record.text("type") == "session.import_legacy" else record
        if not (session.text("sessionId") and isinstance(session["timeline"].value, list)):
            yield record
            continue
        if session is record:
            yield Payload({"type": "session.start", "data": {"sessionId": session.text("sessionId")}})
        entries = list(session["timeline"])
        for entry, following in zip(entries, [*entries[1:], Payload(None)], strict=False):
            place = {"id": entry.text("id"), "timestamp": entry.text("timestamp")}
            yield from (Payload({**place, "type": kind, "data": data}) for kind, data in _converted(entry, following))


def _converted(entry: Payload, following: Payload) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the type and the data of each record that stands for an entry of the timeline."""
    text = entry.text("text")
    match entry.text("type"):
        case "user":
            yield "user.message", {"content": text}
        case "copilot":
            calls = [following.value] if following.text("type").startswith("tool_call") else []
            yield "assistant.message", {"content": text, "toolRequests": calls}
        case "info":
            yield ("abort", {}) if text == _INTERRUPT else ("session.info", {"message": text})
        case "error" if text.startswith(("Model call failed", "Execution failed")):  # Others are a slash command's.
            yield "session.error", {"message": text}
        case "tool_call_completed":
            call = {"toolCallId": entry.text("callId")}
            yield (
                "tool.execution_start",
                {**call, "toolName": entry.text("name"), "arguments": entry["arguments"].value},
            )
            outcome, output = entry["result"].text("type"), entry["result"].text("log")
            result = (
                {"result": {"content": output}}
                if outcome == "success"
                else {"error": {"message": output, "code": outcome}}
            )
            yield "tool.execution_complete", {**call, **result, "success": outcome == "success"}


def _find_folder(records: Iterable[Payload]) -> str:
    """Return the folder that the session was asked to trust, or else the repository in which its calls worked.

    If that is gone, it is the folder that all their paths share. Without any, it is empty.
    """
    folders: list[str] = []
    for record in records:
        if trusted := _TRUSTED.match(record["data"].text("message")):
            return trusted[1]
        arguments = record["data"]["arguments"].decoded()
        if changed := _CHANGES_FOLDER.match(arguments.text("command")):
            folders.append(changed[changed.lastindex or 0])
        elif (path := arguments.text("path")).startswith("/"):
            folders.append(os.path.dirname(path) if os.path.splitext(path)[1] else path)
    for folder in dict.fromkeys(folders):
        for above in (Path(folder), *Path(folder).parents):
            if os.path.exists(above / ".git"):
                return str(above)
    shared = os.path.commonpath(folders) if folders else ""
    return "" if shared == "/" else shared
