"""Decides which recorded edit or commit wrote some code, and how sure that is.

Only the start of an edit's text is stored, and it may repeat lines that were there before. So an edit that lacks a line
may have written it, and of several that have it, the first did.
"""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from afterword.episodes.why.origins import Evidence
from afterword.episodes.why.records import Committer, Moment, ProjectRecords
from afterword.model.event import Action, Event
from afterword.projects.git_history import GitCommit
from afterword.redaction.cleaning import clean

# With fewer letters and digits, a line such as `return None` could come from any edit.
_MIN_DISTINCTIVE_CHARS = 12
# A stored edit's lines may be cut, so only this much of a line is looked for.
_COMPARED_CHARS = 80
# A stored edit that is smaller than this was not cut.
_WHOLE_EDIT_CHARS, _WHOLE_EDIT_LINES = 295, 14
# Git's times are whole seconds.
_SECOND = timedelta(seconds=1)
_MAX_TIME_TO_A_COMMIT = timedelta(days=7)
_MAX_EDITS_PLACED = 200
_NEXT_LINES = 4
# The agents' names for a tool that writes a whole file, as they open an event's title.
_WRITES_A_FILE = re.compile(r"(?i)(?:fs_)?(?:write|create)")


class Change(NamedTuple):
    """Code that came into a file between two commits."""

    # The line in question, if there is one, and the other lines that came with it, nearest first.
    line: str
    others: Sequence[str]
    # The file's edits, oldest first, and when it was committed before.
    edits: Sequence[Event]
    since: datetime | None
    commit: GitCommit | None


class Match(NamedTuple):
    """The moment that wrote some code, with the evidence."""

    moment: Moment
    evidence: list[Evidence]
    is_guess: bool
    edit: Event | None = None
    committer: Committer | None = None


def find_writer(records: ProjectRecords, change: Change, committers: Sequence[Committer] = ()) -> Match | None:
    """Return the best match for a change, given who made its commit, or None if nothing speaks for any."""
    own = _committed_edits(records, change.edits, committers)
    candidates = [each for each in change.edits if each.id in own or _is_fresh(each, change)]
    # What a session committed earlier is only context, unless the commit is made of several.
    is_squash = any(each.evidence is Evidence.SQUASHED for each in committers)
    possible = [each for each in candidates if not _rules_out(each, change.line)]
    likely = possible if is_squash else [each for each in possible if _is_fresh(each, change)] or possible
    if edit := _first_with(likely, [change.line]) or _first_with(possible, [change.line]):
        # It may only have repeated what an earlier edit wrote in a part that is not stored.
        rivals = _rivals(records, [*(each for each in likely if each.order < edit.order), edit])
        return _match(records, edit, own.get(edit.id), [Evidence.TEXT, *rivals], is_guess=bool(rivals))
    if any(each.id in own for each in likely):
        return _match_by_file(records, change, likely, own)
    return _guess(records, change, likely) or _match_by_commit(own, committers)


def find_writer_of_any(records: ProjectRecords, change: Change) -> Match | None:
    """Return the best match for all that a commit, which no session made, added to a file."""
    fresh = [each for each in change.edits if _is_fresh(each, change)]
    if edit := _first_with(fresh, change.others):
        return _match(records, edit, None, [Evidence.TEXT], is_guess=False)
    possible = [each for each in change.edits if not all(_rules_out(each, line) for line in change.others or [""])]
    return find_writer(records, change._replace(edits=possible))


def _guess(records: ProjectRecords, change: Change, likely: Sequence[Event]) -> Match | None:
    """Return a guess by text from before the file's previous commit, or else by time."""
    since, commit = change.since, change.commit
    before = [each for each in change.edits if commit is None or each.order <= commit.committed]
    older = [each for each in reversed(before) if since and each.order < since]
    if edit := _first_with(older, [change.line] if change.line else change.others):
        return _match(records, edit, None, [Evidence.OLDER_TEXT], is_guess=True)
    if likely and (commit is None or commit.authored - likely[-1].order <= _MAX_TIME_TO_A_COMMIT):
        return _match_by_file(records, change, likely, {})
    return None


def _match_by_file(
    records: ProjectRecords, change: Change, edits: Sequence[Event], own: dict[str, Committer]
) -> Match | None:
    """Return the likeliest of some edits that lack the line's text. `own` has those whose episode made the commit."""
    # Most of a file's lines come from the call that wrote all of it.
    whole = next((each for each in edits if _WRITES_A_FILE.match(each.title)), None)
    nearby = _first_with(edits, change.others[:_NEXT_LINES] if whole else change.others)
    edit = nearby or whole or next((each for each in reversed(edits) if each.id in own), edits[-1])
    committer = own.get(edit.id)
    rivals = _rivals(records, edits)
    without_text = Evidence.FILE if committer else Evidence.TIME
    is_guess = bool(rivals) or committer is None or committer.evidence is Evidence.SUBJECT
    return _match(
        records, edit, committer, [Evidence.NEARBY_TEXT if nearby else without_text, *rivals], is_guess=is_guess
    )


def _match_by_commit(own: dict[str, Committer], committers: Sequence[Committer]) -> Match | None:
    """Return a guess at a committer none of whose edits can have written the line."""
    if (committer := next(iter([*own.values(), *committers]), None)) is None:
        return None
    doubt = Evidence.OTHER_TEXT if own else Evidence.NO_EDIT
    return Match(committer.moment, [committer.evidence, doubt], is_guess=True, committer=committer)


def _match(
    records: ProjectRecords, edit: Event, committer: Committer | None, evidence: list[Evidence], *, is_guess: bool
) -> Match | None:
    moment = records.moment_of(edit)
    evidence = [committer.evidence, *evidence] if committer else evidence
    return Match(moment, evidence, is_guess, edit, committer) if moment else None


def _committed_edits(
    records: ProjectRecords, edits: Sequence[Event], committers: Sequence[Committer]
) -> dict[str, Committer]:
    """Return, by id, the edits that a committer's episode made before its commit, with the first such committer."""
    sessions = {id for each in committers for id in each.moment.episode.sessions}
    in_order = sorted(committers, key=lambda each: each.moment.time)
    found = {}
    for edit in [each for each in edits if each.session in sessions][-_MAX_EDITS_PLACED:]:
        moment = records.moment_of(edit)
        own = (each for each in in_order if moment and each.moment.episode is moment.episode)
        if committer := next((each for each in own if edit.order <= each.moment.time), None):
            found[edit.id] = committer
    return found


def _rivals(records: ProjectRecords, edits: Sequence[Event]) -> list[Evidence]:
    """Return the doubt that the edits are of several sessions or episodes, if they are."""
    moments = filter(None, map(records.moment_of, edits[-_MAX_EDITS_PLACED:]))
    return [Evidence.RIVALS] if len({(each.episode.id, each.session.id) for each in moments}) > 1 else []


def _is_fresh(edit: Event, change: Change) -> bool:
    """Return whether an edit came after the file's previous commit, and before the change's."""
    is_in_time = change.commit is None or edit.order < change.commit.authored + _SECOND
    return is_in_time and (change.since is None or edit.order >= change.since)


def _first_with(edits: Sequence[Event], lines: Sequence[str]) -> Event | None:
    """Return the first edit that has the first of the distinctive lines that any has."""
    texts = [_squeezed(each.command or each.text) for each in edits]
    for line in filter(_is_distinctive, lines if edits else ()):
        wanted = _squeezed(clean(line))[:_COMPARED_CHARS]
        if found := next((edit for edit, text in zip(edits, texts, strict=True) if wanted in text), None):
            return found
    return None


def _rules_out(edit: Event, line: str) -> bool:
    """Return whether all that an edit wrote is stored, and none of it is in the line."""
    written = edit.text.splitlines()
    if edit.action is not Action.EDIT or not written or not line.strip():
        return False
    if len(edit.text) >= _WHOLE_EDIT_CHARS or len(written) >= _WHOLE_EDIT_LINES or "…" in edit.text:
        return False
    wanted = _squeezed(clean(line))
    parts = [part for part in map(_squeezed, written) if part] or [""]
    # An edit may begin or end within a line.
    is_part_of_it = parts[0] in wanted if len(parts) == 1 else wanted.endswith(parts[0]) or wanted.startswith(parts[-1])
    return not is_part_of_it and wanted not in "".join(parts)


def _is_distinctive(line: str) -> bool:
    return sum(len(each.encode()) for each in line[:1000] if each.isalnum()) >= _MIN_DISTINCTIVE_CHARS


def _squeezed(code: str) -> str:
    """Return code without what a formatter changes: white space, the kind of quotes, commas and semicolons."""
    return "".join(code.split()).replace("'", '"').replace(",", "").replace(";", "")
