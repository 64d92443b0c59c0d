"""Reads the published sessions and their labels, and plays the sessions back as transcripts that grow."""

import json
import os
import re
import tarfile
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness import ROOT

ARCHIVE = Path(os.environ.get("AFTERWORD_DATA_SETS") or ROOT.parent / "shared/data") / "real-sessions.tar.xz"
MAX_COMMAND_CHARS = 100
# Lines that were closer than this would lose their order.
MIN_STEP = timedelta(milliseconds=1)


def unpack(folder):
    """Unpack the archive, and return the folder that has the labels and one folder for each project."""
    with tarfile.open(ARCHIVE) as tar:
        tar.extractall(folder, filter="data")
    return folder / "real-sessions"


def read_labels(data, project):
    return [json.loads(line) for line in (data / f"labels/{project}.jsonl").read_text(encoding="utf-8").splitlines()]


@dataclass
class Transcript:
    """One session of Claude Code or Codex."""

    id: str
    agent: str
    records: list[dict]
    # One for each record, and never earlier than the one before.
    times: list[datetime]

    @classmethod
    def read(cls, path, repo):
        """Read a transcript, with `repo` in place of its working folder."""
        lines = path.read_text(encoding="utf-8").removesuffix("\n").split("\n")
        records = list(map(_parse, lines))
        folders = [folder for each in records if (folder := each.get("cwd") or each.get("payload", {}).get("cwd"))]
        roots = {folder for folder in set(folders) if not any(folder.startswith(f"{other}/") for other in set(folders))}
        if roots:
            spellings = "|".join(re.escape(json.dumps(root)[1:-1]) for root in sorted(roots, key=len, reverse=True))
            records = [_parse(re.sub(rf"(?:{spellings})(?![\w.-])", str(repo), line)) for line in lines]
        stamps = [datetime.fromisoformat(each["timestamp"]) if each.get("timestamp") else None for each in records]
        times = [next(filter(None, stamps))]
        for stamp in stamps:
            times.append(max(times[-1], stamp or times[-1]))
        agent = "codex" if records[0].get("type") == "session_meta" else "claude-code"
        return cls(path.stem, agent, records, times[1:])

    def prompt_at(self, line):
        """Return the text of the user's message on a line."""
        record = self.records[line]
        return record["payload"]["message"] if self.agent == "codex" else _text_of(record["message"]["content"])

    def conversation_before(self, line):
        """Return the prompts, the agent's text, plans, edited paths and the start of each command, in order."""
        parts_of = _codex_parts if self.agent == "codex" else _claude_code_parts
        return "\n".join(part for record in self.records[:line] for part in parts_of(record) if part)


class Playback:
    """Writes a project's transcripts line by line, in the order of their times.

    Each line gets a time just before the present, so the order of events is kept and the pauses between them are not.
    """

    def __init__(self, transcripts, folder):
        self._folder = folder
        lines = ((at, each.id, number) for each in transcripts for number, at in enumerate(each.times))
        self._order = [(id, number) for _, id, number in sorted(lines)]
        self._positions = {line: position for position, line in enumerate(self._order)}
        self._written = 0
        self._last_time = datetime.now(UTC) - timedelta(hours=1)
        self.transcripts = {each.id: each for each in transcripts}

    def position(self, session, line):
        """Return how many lines of all transcripts come before this one."""
        return self._positions[session, line]

    def path(self, session):
        return self._folder / f"{session}.jsonl"

    def advance(self, position=None):
        """Write the lines up to a position, or all that are left. Return the files that have grown."""
        due = self._order[self._written : position]
        step = max((datetime.now(UTC) - self._last_time) / (len(due) + 1), MIN_STEP)
        added = {}
        for session, number in due:
            self._last_time += step
            transcript = self.transcripts[session]
            record = transcript.records[number]
            if "timestamp" in record:
                record = {**record, "timestamp": self._last_time.isoformat()}
            added.setdefault(session, []).append(json.dumps(record) + "\n")
        self._written += len(due)
        time.sleep(max((self._last_time - datetime.now(UTC)).total_seconds(), 0))
        for session, lines in added.items():
            with self.path(session).open("a", encoding="utf-8") as file:
                file.writelines(lines)
        return [self.path(session) for session in added]

    def skip_to_the_present(self):
        """Make the next lines later than the hook calls that have just been sent."""
        self._last_time = datetime.now(UTC)


def _parse(line):
    """Return a line's record. A few transcripts have damaged lines, which keep their place as empty records."""
    try:
        return json.loads(line)
    except ValueError:
        return {}


def _text_of(content):
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if block.get("type") == "text")


def _claude_code_parts(record):
    if record.get("isSidechain") or record.get("isMeta"):
        return
    if record.get("type") == "queue-operation" and record.get("operation") == "enqueue":
        yield _text_of(record.get("content") or "")
    if record.get("type") not in ("user", "assistant"):
        return
    content = record["message"]["content"]
    yield _text_of(content)
    for block in content if isinstance(content, list) else ():
        if block.get("type") == "tool_use":
            given = block["input"]
            yield given.get("plan")
            yield given.get("file_path") if block["name"] in ("Edit", "MultiEdit", "Write") else ""
            yield given.get("command", "")[:MAX_COMMAND_CHARS] if block["name"] == "Bash" else ""


def _codex_parts(record):
    payload = record.get("payload", {})
    kind = record.get("type"), payload.get("type")
    if kind in (("event_msg", "user_message"), ("event_msg", "agent_message")):
        yield payload["message"]
    elif kind == ("event_msg", "item_completed"):
        yield payload["item"].get("text")
    elif kind == ("event_msg", "patch_apply_end"):
        yield from payload.get("changes", ())
    elif kind == ("response_item", "function_call") and payload["name"] in ("shell_command", "exec_command"):
        given = _parse(payload["arguments"])
        yield given.get("cmd", given.get("command", ""))[:MAX_COMMAND_CHARS]
