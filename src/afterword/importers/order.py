"""Puts the files of an import in order: the current project's newest sessions, and then the rest from the oldest on.

The first give a brief something to say at once. The order of the rest lets pages be written while later files are read.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from afterword.agents.compressed_files import open_decompressed, uncompressed_name
from afterword.agents.payload import MAX_LINE_BYTES, Payload
from afterword.capture.delivery import is_folder_name
from afterword.importers.transcript_search import named_as_transcripts
from afterword.model.errors import Invalid
from afterword.text.lazy_regex import lazy_regex

NEWEST_SESSIONS = 20
_SAMPLE_BYTES = 64 * 1024
# Only these agents' files are sorted by session.
_CLAUDE_CODE_MARK = '"isSidechain"'
_CODEX_MARK = '"session_meta"'
_STRING = lazy_regex(r': ?("(?:[^"\\]|\\.)*+")')
_UNKNOWN = datetime.min.replace(tzinfo=UTC)


class OrderedFile(NamedTuple):
    """A file in its place in an import."""

    path: Path
    # Neither it nor any later file has an event from before this time. None if that is not known.
    complete_before: datetime | None


class _Opening(NamedTuple):
    """What the first lines of a transcript say."""

    session: str = ""
    folder: str = ""
    time: datetime = _UNKNOWN


def in_import_order(paths: Sequence[Path], current_roots: Sequence[str]) -> list[OrderedFile]:
    """Return the paths in the order for importing. The files of one session stay together, and in the given order.

    `current_roots` are the checkouts of the project that the user is in.
    """
    openings = {path: _read_opening(path) for path in paths}
    files_by_session: defaultdict[str, list[Path]] = defaultdict(list)
    for path, opening in openings.items():
        if opening.session:
            files_by_session[opening.session].append(path)
    starts = {session: min(openings[path].time for path in files) for session, files in files_by_session.items()}

    current_folders = _folders_within(current_roots, openings.values())
    ends = {
        session: max(starts[session], _last_time(files[0]))
        for session, files in files_by_session.items()
        if openings[files[0]].folder in current_folders
    }
    newest = sorted(ends, key=ends.__getitem__, reverse=True)[:NEWEST_SESSIONS]
    rest = sorted((session for session in starts if session not in newest), key=starts.__getitem__)

    ordered = [OrderedFile(path, None) for session in newest for path in files_by_session[session]]
    others = [path for path, opening in openings.items() if not opening.session]
    last = _following_transcripts(others)
    ordered += [OrderedFile(path, None) for path in others if path not in last]
    for session in rest:
        start = None if last or starts[session] == _UNKNOWN else starts[session]
        ordered += [OrderedFile(path, start) for path in files_by_session[session]]
    return ordered + [OrderedFile(path, None) for path in others if path in last]


def _following_transcripts(paths: Sequence[Path]) -> set[Path]:
    """Return those that may be a subagent's or another tool's, which have less of a session than its transcript."""
    not_jsonl = {path for path in paths if not uncompressed_name(path).endswith(".jsonl")}
    return (not_jsonl - named_as_transcripts(not_jsonl)) | {path for path in paths if path.name.startswith("agent-")}


def _folders_within(roots: Sequence[str], openings: Iterable[_Opening]) -> set[str]:
    """Return those of the transcripts' working folders that are in one of these checkouts."""
    prefixes = tuple(f"{root}/" for root in roots)
    folders = {opening.folder for opening in openings if is_folder_name(opening.folder)}
    return {folder for folder in folders if f"{os.path.realpath(folder)}/".startswith(prefixes)}


def _read_opening(path: Path) -> _Opening:
    """Return what a transcript of Claude Code's or Codex's begins with. Of any other file, nothing is known."""
    if not os.path.isfile(path):
        return _Opening()
    try:
        with open_decompressed(path) as file:
            text = (file.read(_SAMPLE_BYTES) + file.readline(MAX_LINE_BYTES)).decode(errors="replace")
    except (OSError, Invalid):
        return _Opening()
    header = text.partition("\n")[0]
    if _CODEX_MARK in header:
        session = _field(header, "session_id") or _field(header, "parent_thread_id") or _field(header, "id")
    elif _CLAUDE_CODE_MARK in text:
        session = _field(text, "sessionId")
    else:
        return _Opening()
    return _Opening(session, _field(text, "cwd"), _first_time(text))


def _last_time(path: Path) -> datetime:
    """Return the time of a transcript's last record. That of a compressed one is not known."""
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _SAMPLE_BYTES))
        text = file.read().decode(errors="replace")
        return _first_time(text[text.rfind('"timestamp"') :])
    return _UNKNOWN


def _first_time(text: str) -> datetime:
    return Payload({"time": _field(text, "timestamp")}).time("time") or _UNKNOWN


def _field(text: str, name: str) -> str:
    """Return the string in the first field of this name in JSON text, or ""."""
    start = text.find(f'"{name}":')
    value = _STRING.match(text, start + len(name) + 2) if start >= 0 else None
    return Payload.parse(value[1]).content() if value else ""
