"""Follows lines of a file, or a commit, through git to the episodes behind them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from afterword.api.context import Context
from afterword.episodes.handoffs import Handoffs
from afterword.episodes.why.matching import Change, Match, find_writer, find_writer_of_any
from afterword.episodes.why.origins import CodeOrigin, Evidence, OriginCommit, OriginEpisode
from afterword.episodes.why.places import Place, read_lines
from afterword.episodes.why.reasons import MAX_QUOTED_CHARS, Topic, describe_match
from afterword.episodes.why.records import ProjectRecords
from afterword.exclusions.capture_rules import FILE_NAME
from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.projects import registry
from afterword.projects.checkout import examine_folder, relative_path
from afterword.projects.git_history import Blame, GitCommit, GitHistory
from afterword.text.strings import clip

MAX_ORIGINS = 3
MAX_FILES_COMPARED = 10
# This many lines on either side are blamed too. They help git to see a move, and an edit may have stored only them.
_NEARBY_LINES = 60
_MAX_ADDED_LINES, _MAX_FILES = 500, 200


class TracedLines(NamedTuple):
    """Where some lines of a file come from, with the number of those that were left out."""

    path: str
    origins: list[CodeOrigin]
    left_out: int


def records_of(context: Context, handoffs: Handoffs, project: str) -> ProjectRecords:
    """Return the records of the caller's sessions in a project."""
    grouping = handoffs.episodes(context.store, project, now())
    return ProjectRecords(context.store, project, grouping, handoffs.index.logs)


class Tracer:
    """Traces the code of the checkout that a folder is in, for one request."""

    def __init__(self, context: Context, handoffs: Handoffs, folder: str) -> None:
        self._redact = handoffs.outside_text.redact
        self._checkout, self._rules = examine_folder(folder)
        self._git = GitHistory(self._checkout.root)
        project = registry.find_project(context.store, self._checkout)
        self._records = records_of(context, handoffs, project.id) if project else None

    def find_commit(self, name: str) -> GitCommit | None:
        """Return the commit that a name stands for, if there is one."""
        return self._git.commit(name) if self._checkout.is_repository else None

    def trace_lines(self, place: Place) -> TracedLines:
        """Return the origins of the commits that wrote most of the lines. The lines' text is never part of it."""
        path = relative_path(place.path, self._checkout.root, self._checkout)
        name = self._clean(path, 1000)
        if self._rules.forbids(place.path):
            raise Invalid(f"{name} is never captured, so nothing is known of it.", fix=f"{FILE_NAME} has the rules.")
        lines = read_lines(place, name)
        nearby = range(max(1, place.first - _NEARBY_LINES), min(len(lines), place.last + _NEARBY_LINES) + 1)
        blamed = self._git.blame(path, nearby[0], nearby[-1]) if self._checkout.is_repository else {}
        texts: defaultdict[Blame, dict[int, str]] = defaultdict(dict)
        asked: defaultdict[Blame, list[int]] = defaultdict(list)
        for number in nearby:
            blame = blamed.get(number, Blame("", path))
            texts[blame][number] = lines[number - 1]
            if place.first <= number <= place.last:
                asked[blame].append(number)
        largest = sorted(asked, key=lambda each: -len(asked[each]))[:MAX_ORIGINS]
        origins = [self._trace_blamed(path, each, asked[each], texts[each]) for each in asked if each in largest]
        return TracedLines(name, origins, sum(len(asked[each]) for each in asked if each not in largest))

    def trace_commit(self, commit: GitCommit) -> tuple[CodeOrigin, list[Match]]:
        """Return a commit's origin, and the matches that its episodes come from."""
        matches: dict[str, Match] = {}
        for match in sorted(self._commit_matches(commit), key=lambda each: each.is_guess):
            matches.setdefault(match.moment.episode.id, match)
        sure = [each for each in matches.values() if not each.is_guess]
        best = (sure or list(matches.values()))[:MAX_ORIGINS]
        shown = self._describe_commit(commit)
        topic = Topic.of(commit.files[:_MAX_FILES], commit.subject)
        return CodeOrigin(commit=shown, episodes=self._describe(best, topic, shown)), best

    def _trace_blamed(self, path: str, blame: Blame, numbers: list[int], texts: dict[int, str]) -> CodeOrigin:
        """Return the origin of lines that one commit wrote. `texts` has its nearby lines too."""
        commit = self._git.commit(blame.hash) if blame.hash else None
        shown = self._describe_commit(commit) if commit else None
        is_moved = blame.path != path and self._is_captured(blame.path)
        paths = [blame.path, path] if is_moved else [path]
        longest = max(numbers, key=lambda number: len(texts[number].strip()))
        others = sorted(texts.keys() - {longest}, key=lambda number: (abs(number - longest), number))
        matches = []
        if self._records:
            edits = self._records.edits(paths)
            since = self._git.previous_change(blame.path, commit) if edits and self._checkout.is_repository else None
            change = Change(texts[longest], [texts[number] for number in others], edits, since, commit)
            committers = self._records.committers(commit, self._git, edits) if commit else []
            matches = list(filter(None, [find_writer(self._records, change, committers)]))
        if commit and commit.hides_history:
            matches = [each._replace(is_guess=True) for each in matches if Evidence.TEXT in each.evidence]
        topic = Topic.of(paths, "\n".join(texts[number] for number in numbers))
        former_path = self._clean(blame.path, 1000) if is_moved else ""
        episodes = self._describe(matches, topic, shown)
        return CodeOrigin(lines=numbers, former_path=former_path, commit=shown, episodes=episodes)

    def _commit_matches(self, commit: GitCommit) -> Iterator[Match]:
        """Yield those who made the commit or, if no session did, those who wrote what it added to its files."""
        if self._records is None:
            return
        committers = self._records.committers(commit, self._git)
        for each in committers:
            yield Match(each.moment, [each.evidence], is_guess=each.evidence is Evidence.SUBJECT, committer=each)
        if committers or commit.hides_history:
            return
        edited = ((path, edits) for path in commit.files[:_MAX_FILES] if (edits := self._records.edits([path])))
        for path, edits in islice((each for each in edited if self._is_captured(each[0])), MAX_FILES_COMPARED):
            added = self._git.added_lines(commit, path)[:_MAX_ADDED_LINES]
            change = Change("", added, edits, self._git.previous_change(path, commit), commit)
            if match := find_writer_of_any(self._records, change):
                yield match

    def _describe(self, matches: Sequence[Match], topic: Topic, commit: OriginCommit | None) -> list[OriginEpisode]:
        message = f"{commit.subject} {commit.body}" if commit else ""
        return [describe_match(self._records, each, topic, message) for each in matches] if self._records else []

    def _describe_commit(self, commit: GitCommit) -> OriginCommit:
        """Return what may be shown of a commit. Where capture is off, that is none of its words."""
        author, subject, body = (commit.author, commit.subject, commit.body) if self._rules.enabled else ("", "", "")
        # A private part may begin in the subject and end in the body.
        subject, _, body = self._redact(f"{subject}\n{body}").partition("\n")
        return OriginCommit(
            commit.hash,
            commit.authored,
            self._clean(author, 100),
            clip(subject, 200),
            clip(body, MAX_QUOTED_CHARS),
            commit.hides_history,
        )

    def _is_captured(self, path: str) -> bool:
        return not self._rules.forbids(f"{self._checkout.root}/{path}")

    def _clean(self, text: str, limit: int) -> str:
        return clip(self._redact(text), limit)
