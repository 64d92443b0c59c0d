"""Puts the files of an import in order: the current project's newest sessions, and then one project after another.

The first give a brief something to say at once. Each project goes from its oldest session on, so that pages can be
written while later files are read.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from afterword.agents.compressed_files import open_decompressed, uncompressed_name
from afterword.agents.payload import MAX_LINE_BYTES, Payload
from afterword.capture.delivery import is_folder_name
from afterword.importers.project_groups import Place, group_by_project
from afterword.importers.transcript_search import named_as_transcripts
from afterword.model.errors import Invalid
from afterword.projects.past_folders import FolderHints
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
    # The files of one project have one number, and these count up from 1. It is 0 if the project is not known.
    group: int = 0
    # Neither it nor any later file of its group has an event from before this time. None if that is not known.
    complete_before: datetime | None = None


class _Opening(NamedTuple):
    """What the first lines of a transcript say."""

    session: str = ""
    place: Place = Place()
    time: datetime = _UNKNOWN


def in_import_order(
    paths: Sequence[Path], current_roots: Sequence[str], hints: FolderHints, *, is_one_project: bool = False
) -> list[OrderedFile]:
    """Return the paths in the order for importing. The files of one session stay together, and in the given order.

    `current_roots` are the checkouts of the project that the user is in.
    """
    openings = {path: _read_opening(path) for path in paths}
    files_by_session: defaultdict[str, list[Path]] = defaultdict(list)
    for path, opening in openings.items():
        if opening.session:
            files_by_session[opening.session].append(path)
    starts = {session: min(openings[path].time for path in files) for session, files in files_by_session.items()}
    places = {session: openings[files[0]].place for session, files in files_by_session.items()}

    current = _places_within(current_roots, set(places.values()))
    ends = {
        session: max(starts[session], _last_time(files[0]))
        for session, files in files_by_session.items()
        if places[session] in current
    }
    newest = sorted(ends, key=ends.__getitem__, reverse=True)[:NEWEST_SESSIONS]
    groups = _number_groups(list(places.values()), hints, set(places.values()) if is_one_project else current)
    rest = sorted(
        (each for each in starts if each not in newest), key=lambda each: (groups[places[each]], starts[each])
    )
    others = [path for path, opening in openings.items() if not opening.session]
    last = _following_transcripts(others)

    ordered = [OrderedFile(path, 1) for session in newest for path in files_by_session[session]]
    ordered += [OrderedFile(path) for path in others if path not in last]
    for session in rest:
        start = None if starts[session] == _UNKNOWN else starts[session]
        ordered += [OrderedFile(path, groups[places[session]], start) for path in files_by_session[session]]
    if last:  # They may add to any session.
        return [OrderedFile(each.path) for each in ordered] + [OrderedFile(path) for path in others if path in last]
    return ordered


def _number_groups(places: Sequence[Place], hints: FolderHints, first: set[Place]) -> dict[Place, int]:
    """Return the number of each session's group. After the first, the largest comes next.

    The last one's pages are written with nothing to do beside them, so it should be small.
    """
    sessions = Counter(places)
    groups = group_by_project(sessions, hints, first)
    groups.sort(key=lambda group: (group.isdisjoint(first), -sum(sessions[place] for place in group)))
    return {place: number for number, group in enumerate(groups, 1) for place in group}


def _following_transcripts(paths: Sequence[Path]) -> set[Path]:
    """Return those that may be a subagent's or another tool's, which have less of a session than its transcript."""
    not_jsonl = {path for path in paths if not uncompressed_name(path).endswith(".jsonl")}
    return (not_jsonl - named_as_transcripts(not_jsonl)) | {path for path in paths if path.name.startswith("agent-")}


def _places_within(roots: Sequence[str], places: Iterable[Place]) -> set[Place]:
    """Return the places that are in one of these checkouts."""
    prefixes = tuple(f"{root}/" for root in roots)
    return {place for place in places if f"{os.path.realpath(place.folder)}/".startswith(prefixes)}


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
    folder = _field(text, "cwd")
    branch = _field(text, "gitBranch") or _field(header, "branch")
    place = Place(folder if is_folder_name(folder) else "/", _field(header, "repository_url"), branch)
    return _Opening(session, place, _first_time(text))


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
