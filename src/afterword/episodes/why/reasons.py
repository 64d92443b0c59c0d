"""Chooses what an episode said that bears on some code: requests, findings, a plan and a commit's message."""

import heapq
import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from afterword.episodes.handoffs import edited_title
from afterword.episodes.page_edits import find_page_edits, without_replaced
from afterword.episodes.why.matching import Match
from afterword.episodes.why.origins import OriginEpisode, Quotation
from afterword.episodes.why.records import Moment, ProjectRecords
from afterword.model.event import Kind, Outcome
from afterword.model.session import Session
from afterword.sessions.dismissals import without_dismissed, wrong_findings
from afterword.sessions.outline import NOT_TYPED, last_word_first
from afterword.sessions.subjects import subject_terms
from afterword.sessions.summary import Summary, Work, summarise
from afterword.sessions.turns import PromptKind, Turn
from afterword.text.strings import clip

MAX_QUOTED_CHARS = 500
MAX_FINDINGS, MAX_PLAN_PASSAGES = 3, 2
_MAX_SESSIONS = 10
_MAX_TERMS = 200
# A passage from another turn must name the file, or have two of the code's terms.
_MIN_RELEVANCE = 2
_FINDING_KINDS = {Kind.SUBAGENT: "a subagent's finding", Kind.SUMMARY: "from its own summary"}
_PLAN_KINDS = {Outcome.OK: "approved plan", Outcome.DECLINED: "plan, not approved as it stood"}


class Topic(NamedTuple):
    """The names of some code's files, and the terms in it."""

    names: frozenset[str]
    terms: frozenset[str]

    @classmethod
    def of(cls, paths: Sequence[str], code: str) -> "Topic":
        return cls(frozenset(map(posixpath.basename, paths)), frozenset(subject_terms(code)))

    def relevance(self, text: str) -> int:
        """Return how much a passage has to do with the code."""
        shared = len(self.terms.intersection(subject_terms(text, _MAX_TERMS)))
        return min(shared, 4) + (2 if any(name in text for name in self.names) else 0)


def describe_match(records: ProjectRecords, match: Match, topic: Topic, known_message: str) -> OriginEpisode:
    """Return a match's episode with its reasons. `known_message` is the commit's, and is not quoted again."""
    episode, session, turn, time = match.moment
    wrong = wrong_findings(records.store, records.project)
    works = [(each, without_dismissed(records.store, work, wrong)) for each, work in _works(records, match)]
    turns = sorted((each for _, work in works for each in work.turns), key=lambda each: each.started)
    edits = find_page_edits(records.store, works)
    summary = without_replaced(summarise([work for _, work in works]), edits)
    earlier = [each for each in turns if each.started <= turn.started]
    said = [*_requests(earlier), *_plan_passages(earlier, topic)]
    # What a person took off a session's page is not told.
    quotations = [each for each in said if all(edit.keeps(each.text, "") for edit in edits)]
    quotations += [*_findings(summary, match.moment, topic), *_commit_message(records, match, known_message)]
    return OriginEpisode(
        id=episode.id,
        title=edited_title(records.store, records.project, episode) or episode.title,
        session=session.id,
        agent=session.agent,
        time=time,
        event=match.edit.id if match.edit else turn.id,
        evidence=match.evidence,
        is_guess=match.is_guess,
        quotations=[each for each in quotations if each.id not in wrong],
    )


def _works(records: ProjectRecords, match: Match) -> list[tuple[Session, Work]]:
    """Return the episode's sessions that are nearest to the match, oldest first, each with its turns in the episode."""
    episode, own, _, time = match.moment
    nearest = sorted(episode.segments, key=lambda each: (each.session != own.id, abs(each.started - time)))
    ids = list(dict.fromkeys(each.session for each in nearest))[:_MAX_SESSIONS]
    turns = {id for segment in episode.segments for id in segment.turns}
    works = []
    for session in filter(None, (records.store.session(records.project, id) for id in ids)):
        log = records.logs.of(session)
        if inside := [turn for turn in log.turns if turn.id in turns]:
            works.append((session, Work(log, inside)))
    return sorted(works, key=lambda each: each[1].turns[0].started)


def _requests(turns: Sequence[Turn]) -> Iterator[Quotation]:
    """Yield the first request that names a subject, the last one, and the last turn's prompt unless it is assent.

    Requests from before an earlier commit were for other changes, and count only if no later one says anything.
    """
    start = max((place + 1 for place, each in enumerate(turns[:-1]) if each.commits), default=0)
    named = [each for each in turns[start:] if each.terms] or [each for each in turns if each.terms][:1]
    last = [each for each in turns[-1:] if each.prompt_kind is not PromptKind.FILLER]
    for turn in {each.prompt.text: each for each in [*named[:1], *named[-1:], *last]}.values():
        kind = "correction" if turn.prompt.is_correction else "request"
        note = NOT_TYPED if turn.prompt_kind is PromptKind.MACHINE else turn.prompt.note
        text = clip(turn.prompt.text, MAX_QUOTED_CHARS) + (f" [{note}]" if note else "")
        yield Quotation(kind, text, turn.started, turn.prompt.event)


def _plan_passages(turns: Sequence[Turn], topic: Topic) -> Iterator[Quotation]:
    """Yield the passages of the latest plan that bear most on the code, in the plan's order."""
    if (plan := next((each.plan for each in reversed(turns) if each.plan), None)) is None:
        return
    scores = {text: (topic.relevance(text), weight) for text, weight in plan.passages}
    relevant = [text for text, (relevance, _) in scores.items() if relevance >= _MIN_RELEVANCE]
    best = heapq.nlargest(MAX_PLAN_PASSAGES, relevant, key=scores.__getitem__)
    for text in (each for each in scores if each in best):
        yield Quotation(_PLAN_KINDS.get(plan.outcome, "plan"), clip(text, MAX_QUOTED_CHARS), plan.time, plan.event)


def _findings(summary: Summary, moment: Moment, topic: Topic) -> Iterator[Quotation]:
    """Yield the findings that bear most on the code, the last word first.

    What the agent said last before the change, and the opening of its turn's last reply, need not name the code.
    """
    own = [each for each in moment.turn.findings if each.kind is Kind.REPLY]
    before = [each for each in own if each.time <= moment.time]
    closest = [each for each in before if each.event == before[-1].event][:1]
    closest += [each for each in own if each.event == moment.turn.reply_id][:1]
    scores = {}
    for each in summary.findings:
        relevance = topic.relevance(each.text) + (1 if each in own else 0) + (1 if each in closest else 0)
        if relevance >= _MIN_RELEVANCE and each.kind is not Kind.COMMIT:
            scores[each] = relevance + each.weight / 2
    distinct = {each.text: each for each in scores}.values()
    for each in last_word_first(heapq.nlargest(MAX_FINDINGS, distinct, key=scores.__getitem__)):
        yield Quotation(
            _FINDING_KINDS.get(each.kind, "finding"), clip(each.text, MAX_QUOTED_CHARS), each.time, each.event
        )


def _commit_message(records: ProjectRecords, match: Match, known: str) -> Iterator[Quotation]:
    """Yield the message that the session gave its commit, unless it is known already. A squash may have dropped it."""
    if match.committer is None:
        return
    moment, commit, _ = match.committer
    events = records.store.events_between(records.project, moment.session.id, commit.time, commit.time, limit=20)
    for event in events:
        text = clip(event.text, MAX_QUOTED_CHARS)
        if event.kind is Kind.COMMIT and text.startswith(commit.subject[:40]) and text[:-1] not in known:
            yield Quotation("commit message", text, event.order, event.id)
