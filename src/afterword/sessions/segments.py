"""Cuts a session into segments: runs of turns on one subject, of which episodes are made.

A wrong cut hides the goal, and a missed one only lengthens the episode. So a cut needs more evidence than staying.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from msgspec import Struct

from afterword.model.session import Session
from afterword.sessions.command_log import Failure, Pass
from afterword.sessions.subjects import (
    distinctive_files,
    file_terms,
    is_feature_branch,
    name_other_tickets,
    subject_terms,
)
from afterword.sessions.summary import Summary, Work, last_eventful, summarise
from afterword.sessions.targets import Target
from afterword.sessions.turn_log import Mark, TurnLog
from afterword.sessions.turns import PromptKind, Turn
from afterword.text import prose

# A request that shares this much of its terms with the work so far goes on with it.
_SAME_SUBJECT = 1 / 3
# With fewer calls, and no change, a request only looked something up.
_CALLS_OF_AN_INVESTIGATION = 8
_CHARS_OF_A_REPORT = 1500
_MAX_FILES, _MAX_FILES_NAMED, _MAX_REPLY_TERMS = 40, 10, 300
# How far back in a segment a request is compared.
_TURNS_COMPARED = 20


class Segment(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is known of a segment without reading its turns."""

    session: str
    agent: str
    worktree: str
    branch: str
    turns: tuple[str, ...]
    is_first: bool
    started: datetime
    last_active: datetime
    # When the last of its turns that changed or committed something began.
    last_work: datetime | None = None
    title: str
    # Those of its opening request.
    terms: frozenset[str]
    # Those of its title and its files' names, by which a later request may refer to it too.
    other_terms: frozenset[str]
    files: frozenset[str]
    # The folders at the repository's top in which it changed files or, if there are none, read some.
    folders: frozenset[str]
    # The titles of its last plan, and of the approved one that it began with.
    last_plan: str = ""
    given_plan: str = ""
    calls: int
    commits: int
    # Whether the request that set it to work names no subject, and whether that asks to continue.
    names_no_subject: bool = False
    carries_on: bool = False
    has_work_left: bool = False
    is_cut_off: bool = False
    has_acted: bool = False
    failing: tuple[Failure, ...] = ()
    # The checks that last passed in it.
    passed: tuple[Target, ...] = ()


class SessionSegments(Struct, frozen=True, omit_defaults=True):
    """A session's segments, with what else in it bears on the project's episodes."""

    segments: tuple[Segment, ...] = ()
    passes: tuple[Pass, ...] = ()
    marks: tuple[Mark, ...] = ()


def segments_of(session: Session, log: TurnLog) -> SessionSegments:
    """Return a session's segments. One that holds nothing but a greeting is left out."""
    segments = (_describe(session, log, turns) for turns in _cut(log))
    return SessionSegments(
        tuple(segment for segment in segments if segment.title or segment.calls),
        (*log.commands.passed_checks, *log.commands.passed_others),
        tuple(log.marks),
    )


def _cut(log: TurnLog) -> list[list[Turn]]:
    """Return the turns of each segment."""
    runs: list[list[Turn]] = []
    for request in _requests(log.turns):
        if runs and not _starts_a_subject(request, runs[-1][-_TURNS_COMPARED:], log):
            runs[-1] += request
        else:
            runs.append(request)
    # A question on the side belongs to the work around it.
    kept: list[list[Turn]] = []
    for run in runs:
        if kept and (_only_looks_up(run) or not _starts_a_subject(run, kept[-1][-_TURNS_COMPARED:], log)):
            kept[-1] += run
        else:
            kept.append(run)
    return kept


def _requests(turns: Iterable[Turn]) -> Iterator[list[Turn]]:
    """Yield each turn that names a subject, with the turns after it that name none."""
    request: list[Turn] = []
    for turn in turns:
        if turn.terms and request:
            yield request
            request = []
        request.append(turn)
    if request:
        yield request


def _starts_a_subject(request: Sequence[Turn], before: Sequence[Turn], log: TurnLog) -> bool:
    """Return whether a request is about something other than the turns before it."""
    first = request[0]
    if _follows_on(request, last_eventful(before)):
        return False
    if name_other_tickets(first.terms, (term for turn in before for term in turn.terms)):
        return True
    earlier_files = {path for turn in before for path in turn.changed}
    files = distinctive_files(path for turn in request for path in turn.changed)
    summary = summarise([Work(log, before)])
    if files & earlier_files or (first.commits and earlier_files and not summary.is_committed):
        return False
    is_over = not (summary.has_work_left or summary.unresolved) or _dismisses(first, before)
    if not is_over and not (files and earlier_files and len(first.terms) > 1):
        return False
    return _has_new_words(request, before, summary, is_over=is_over, changes_files=bool(files))


def _dismisses(turn: Turn, before: Sequence[Turn]) -> bool:
    """Return whether a request of some length follows a single look-up. It ends that, whatever the agent asked."""
    return len(before) == 1 and _only_looks_up(before) and len(turn.terms) > 4


def _follows_on(request: Sequence[Turn], last: Turn) -> bool:
    """Return whether a request belongs to the turn before it, whatever it is about."""
    first, text = request[0], request[0].prompt.text
    if first.prompt.is_correction or prose.adds_to_last_request(text) or prose.asks_to_continue(text):
        return True
    # After a long report, a word or two pick something from it.
    if len(first.terms) <= 2 and len(last.reply) > _CHARS_OF_A_REPORT and not (last.changed or last.commits):
        return True
    # Until the agent has taken a step, nothing but its words shows what a request is about.
    has_begun = any(turn.calls or turn.reply for turn in request)
    return not (_is_planned(first) or (last.is_finished and has_begun))


def _has_new_words(
    request: Sequence[Turn], before: Sequence[Turn], summary: Summary, *, is_over: bool, changes_files: bool
) -> bool:
    """Return whether a request has too few terms in common with the turns before it to go on with them."""
    first, last = request[0], last_eventful(before)
    titled = subject_terms(summary.title)
    if titled and len(set(titled).intersection(first.terms)) >= len(titled) / 2:
        return False
    known = {term for turn in before for term in turn.terms} | file_terms(summary.changed)
    said = subject_terms(last.reply, _MAX_REPLY_TERMS)
    # A branch is mostly for one piece of work.
    if (
        is_feature_branch(last.branch)
        and all(turn.branch == last.branch for turn in request)
        and not _is_planned(first)
    ):
        return changes_files and len(first.terms) > 2 and known.union(said).isdisjoint(first.terms)
    # The user may pick up anything that the agent has just said, but after a commit that is a report on the past.
    if not (is_over and summary.is_committed and (changes_files or any(turn.plan for turn in request))):
        known.update(said)
    elif len(first.terms) <= 3:  # A few words may take up what its last line offered.
        known.update(subject_terms(last.reply.rpartition("\n")[2]))
    return len(known.intersection(first.terms)) < _SAME_SUBJECT * len(first.terms)


def _is_planned(turn: Turn) -> bool:
    return turn.prompt_kind is PromptKind.MACHINE and turn.plan is not None


def _only_looks_up(turns: Sequence[Turn]) -> bool:
    """Return whether the turns changed nothing, took few calls, and are answered."""
    if any(turn.changed or turn.plan or turn.steps for turn in turns) or not turns[-1].is_finished:
        return False
    return sum(turn.calls for turn in turns) < _CALLS_OF_AN_INVESTIGATION and sum(bool(t.terms) for t in turns) < 3


def _describe(session: Session, log: TurnLog, turns: Sequence[Turn]) -> Segment:
    summary = summarise([Work(log, turns)])
    opening = next((turn for turn in turns if turn.prompt_kind is not PromptKind.FILLER), turns[0])
    started, last_active = turns[0].started, turns[-1].last_active
    asked = [turn.prompt.text for turn in turns if turn.number <= opening.number]
    return Segment(
        session=session.id,
        agent=session.agent,
        worktree=session.worktree,
        branch=next((turn.branch for turn in reversed(turns) if turn.branch), ""),
        turns=tuple(turn.id for turn in turns),
        is_first=turns[0].number == 0,
        started=started,
        last_active=last_active,
        last_work=max((turn.started for turn in turns if turn.did_work), default=None),
        title=summary.title,
        terms=frozenset(opening.terms),
        other_terms=frozenset([*subject_terms(summary.title), *file_terms(summary.changed[-_MAX_FILES_NAMED:])]),
        files=frozenset(summary.changed[-_MAX_FILES:]),
        folders=_top_folders(summary.changed or summary.read),
        last_plan=summary.plan.title if summary.plan else "",
        given_plan=opening.plan.title if opening.plan and _is_planned(opening) else "",
        calls=sum(turn.calls for turn in turns),
        commits=len(summary.commits),
        names_no_subject=_names_no_subject(turns, opening),
        carries_on=any(map(prose.asks_to_continue, asked)),
        has_work_left=summary.has_work_left,
        has_acted=any(turn.has_acted for turn in turns),
        is_cut_off=summary.stop is not None,
        failing=tuple(summary.unresolved),
        passed=tuple(each.target for each in log.commands.passed_checks if started <= each.time <= last_active),
    )


def _names_no_subject(turns: Sequence[Turn], opening: Turn) -> bool:
    """Return whether no request that set the agent to work, up to its first edit, names a subject."""
    working = next((turn for turn in turns if turn.changed), opening)
    return not (working.terms or any(turn.calls and turn.terms for turn in turns if turn.number < working.number))


def _top_folders(paths: Iterable[str]) -> frozenset[str]:
    return frozenset(path.partition("/")[0] for path in paths if "/" in path and not path.startswith("/"))
