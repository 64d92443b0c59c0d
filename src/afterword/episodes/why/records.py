"""Reads the turns and the edits of a project's episodes, and finds the turns that made a git commit."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from afterword.episodes.episode import Episode
from afterword.episodes.grouping import Grouping
from afterword.episodes.why.origins import Evidence
from afterword.model.commits import commit_of
from afterword.model.event import Action, Event, Outcome
from afterword.model.session import Session
from afterword.projects.git_history import GitCommit, GitHistory
from afterword.redaction.cleaning import clean
from afterword.sessions.turn_logs import TurnLogs
from afterword.sessions.turns import Commit, Turn
from afterword.store.protocol import ScopedStore
from afterword.text.strings import clip

MAX_FILE_EVENTS = 5000
MAX_SESSIONS_READ = 40
# A commit's command is recorded when it ends, which may be after git's hooks and a push.
_COMMAND_TIME = timedelta(minutes=10)
_MAX_TIME_TO_A_SQUASH = timedelta(days=90)
_PULL_REQUEST_NUMBER = re.compile(r"(?: \([#!]\d+\))+$")
_MAX_SUBJECT_CHARS = 160


class Moment(NamedTuple):
    """A point in a turn, with the session and the episode that it belongs to."""

    episode: Episode
    session: Session
    turn: Turn
    time: datetime


class Committer(NamedTuple):
    """The moment at which a session made a commit, or one that has become part of it."""

    moment: Moment
    commit: Commit
    evidence: Evidence


class ProjectRecords:
    """What the caller's own sessions did in one project. Those that are forgotten are in no episode, and left out."""

    def __init__(self, store: ScopedStore, project: str, grouping: Grouping, logs: TurnLogs) -> None:
        self.store = store
        self.project = project
        self.logs = logs
        self._episodes = grouping.episodes
        segments = [(segment, episode) for episode in grouping.episodes for segment in episode.segments]
        self._episode_of = {turn: episode for segment, episode in segments for turn in segment.turns}
        self._sessions = {segment.session for segment, _ in segments}

    def edits(self, paths: Collection[str]) -> list[Event]:
        """Return the calls that changed any of the files, oldest first."""
        events = {
            each.id: each for path in paths for each in self.store.file_events(self.project, path, MAX_FILE_EVENTS)
        }
        edits = (each for each in events.values() if each.session in self._sessions and _is_edit(each))
        return sorted(edits, key=lambda each: each.order)

    def moment_of(self, event: Event) -> Moment | None:
        """Return where an event stands, unless it is in no episode."""
        if (session := self.store.session(self.project, event.session)) is None:
            return None
        turn = next((each for each in reversed(self.logs.of(session).turns) if each.started <= event.order), None)
        episode = self._episode_of.get(turn.id) if turn else None
        return Moment(episode, session, turn, event.order) if turn and episode else None

    def committers_by_hash(self, hash: str) -> list[Committer]:
        """Return the moments at which a session was seen to make the commit."""
        found = []
        for event in self.store.commit_events(hash):
            own, _, subject = commit_of(event).partition(" ")
            if event.project == self.project and _is_same_hash(own, hash) and (moment := self.moment_of(event)):
                found.append(Committer(moment, Commit(own, subject, event.order), Evidence.HASH))
        return found[:1]

    def committers(self, commit: GitCommit, git: GitHistory, edits: Sequence[Event] = ()) -> list[Committer]:
        """Return the moments that made the commit, or commits that a rebase or a squash turned into it.

        `edits` are of a file in it, and point to sessions that are worth reading.
        """
        subject = _comparable(commit.subject)
        listed = {_comparable(line.strip().lstrip("*- ")) for line in commit.body.splitlines()} - {""}
        found = self.committers_by_hash(commit.hash)
        nearest: dict[str, Committer] = {}
        for moment, own, shares_files in self._commits_before(commit, {each.session for each in edits}):
            own_subject = _comparable(own.subject)
            if _is_same_hash(own.hash, commit.hash):
                found = found or [Committer(moment, own, Evidence.HASH)]
            elif own_subject == subject and abs(own.time - commit.authored) <= _COMMAND_TIME:
                _keep_nearest(nearest, Committer(moment, own, Evidence.REBASED), commit)
            elif shares_files and (own_subject in listed or own_subject == subject):
                evidence = Evidence.SQUASHED if own_subject in listed else Evidence.SUBJECT
                _keep_nearest(nearest, Committer(moment, own, evidence), commit)
        if found:
            nearest.pop(subject, None)
        # One that is still in the history has not become this one.
        rewritten = (
            each for each in nearest.values() if not (each.commit.hash and git.is_ancestor(each.commit.hash, commit))
        )
        return [*found, *rewritten]

    def _commits_before(self, commit: GitCommit, editors: set[str]) -> Iterator[tuple[Moment, Commit, bool]]:
        """Yield the sessions' commits that may have become this one, and whether their episodes changed its files."""
        files = set(commit.files)
        earliest = commit.authored - _MAX_TIME_TO_A_SQUASH
        latest = max(commit.authored, commit.committed) + _COMMAND_TIME
        distances: dict[str, timedelta] = {}
        sharing = set()
        for episode in self._episodes:
            if any(each.session in editors or not files.isdisjoint(each.files) for each in episode.segments):
                sharing.add(episode.id)
            for each in episode.segments:
                distance = max(each.started - commit.authored, commit.authored - each.last_active, timedelta())
                is_in_time = each.last_active >= earliest and each.started <= latest
                if each.commits and is_in_time and (episode.id in sharing or distance <= _COMMAND_TIME):
                    distances[each.session] = min(distance, distances.get(each.session, distance))
        ids = islice(sorted(distances, key=distances.__getitem__), MAX_SESSIONS_READ)
        for session in filter(None, (self.store.session(self.project, id) for id in ids)):
            for turn in self.logs.of(session).turns:
                if owner := self._episode_of.get(turn.id):
                    for own in (each for each in turn.commits if earliest <= each.time <= latest):
                        yield Moment(owner, session, turn, own.time), own, owner.id in sharing


def _keep_nearest(by_subject: dict[str, Committer], committer: Committer, commit: GitCommit) -> None:
    """Add a committer, unless one with the same subject is nearer to the commit's time."""
    subject = _comparable(committer.commit.subject)
    rivals = [committer, by_subject.get(subject, committer)]
    by_subject[subject] = min(rivals, key=lambda each: abs(each.commit.time - commit.authored))


def _is_edit(event: Event) -> bool:
    """Return whether an event that names a file changed it. A command names only those that it writes."""
    if event.action is Action.COMMAND:
        return event.outcome in (Outcome.OK, Outcome.UNKNOWN) and not event.is_completion
    return event.action is Action.EDIT and event.outcome is Outcome.OK


def _is_same_hash(short: str, other: str) -> bool:
    return bool(short) and (other.startswith(short) or short.startswith(other))


def _comparable(subject: str) -> str:
    """Return a subject as a turn keeps it, without the number that a merged pull request adds."""
    return clip(clean(_PULL_REQUEST_NUMBER.sub("", subject)), _MAX_SUBJECT_CHARS)
