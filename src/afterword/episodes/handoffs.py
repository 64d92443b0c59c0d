"""Handoffs: which one a session is offered, what it is made of, and who gets it."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import chain, islice

from afterword.capture.outside_text import OutsideText
from afterword.episodes.choice import Location, choose_episode, describe_choice, is_parallel_work
from afterword.episodes.conversation import Line, lines_backwards, short_names
from afterword.episodes.dismissals import dismissed_handoffs
from afterword.episodes.episode import Episode
from afterword.episodes.git_checks import check_against_git
from afterword.episodes.grouping import Grouping
from afterword.episodes.index import EpisodeIndex
from afterword.episodes.page_edits import PageEdit, find_page_edits, without_replaced
from afterword.episodes.page_lookup import episode_page
from afterword.model.errors import Conflict
from afterword.model.event import Event
from afterword.model.memory import LIVE, Actor
from afterword.model.session import Claim, Offer, Session
from afterword.model.speaker import apply_amendments
from afterword.sessions.dismissals import dismissed_findings, without_dismissed
from afterword.sessions.summary import Summary, Work, summarise
from afterword.store.protocol import ScopedStore
from afterword.text.packing import MAX_BYTES
from afterword.text.strings import clip

# A handoff is made of an episode's first session and its latest ones.
MAX_SESSIONS = 20
MAX_OTHER_EPISODES = 5
_MAX_EVENTS_QUOTED, _MAX_EVENTS_BEFORE = 400, 30
_MAX_PARALLEL_CHARS = 700
# The transcripts of this many of the latest sessions are checked for what no hook reported.
_SESSIONS_REFRESHED = 3
_LEFT_OUT = Line("", "", "a message that was marked as wrong or useless is left out")


@dataclass(frozen=True)
class Mention:
    """Another episode, with the title that a person's edit of its page gives it, if any."""

    episode: Episode
    edited_title: str = ""
    # Only of one that was cut off while the handoff's own last turn ran. It may be the one that the person means.
    last_words: str = ""


@dataclass(frozen=True)
class Handoff:
    """An episode, as it is told to the session that takes it over."""

    episode: Episode
    # The last session to work on it.
    session: Session
    # The ids of the sessions that it is made of.
    sessions: Sequence[str]
    summary: Summary
    # The last line first. `before` is the turn before the episode began, in case the cut there is wrong.
    conversation: Sequence[Line]
    before: Sequence[Line] = ()
    # What a person changed on the pages of its sessions. `summary` does not reflect that.
    edits: Sequence[PageEdit] = ()
    git_notes: Sequence[str] = ()
    others: Sequence[Mention] = ()
    is_elsewhere: bool = False
    # The whole reply that the current request answers, if that request says too little by itself.
    answered: str = ""
    # None where it may be read but not claimed.
    offer: Offer | None = None
    # Why a session gets this one, for the person.
    why: str = ""


class Handoffs:
    """Chooses, builds and claims handoffs. Each method sees only what the given store shows."""

    def __init__(self, index: EpisodeIndex, lifetime: timedelta, outside_text: OutsideText) -> None:
        self.index = index
        self.lifetime = lifetime
        self.outside_text = outside_text

    def episodes(self, store: ScopedStore, project: str, at: datetime) -> Grouping:
        """Return the project's episodes, once its latest sessions have what only their transcripts hold."""
        for session in store.sessions(project, limit=_SESSIONS_REFRESHED):
            self.index.logs.refresh(session)
        return self.index.of(store, project, at)

    def for_new_session(
        self, store: ScopedStore, project: str, location: Location, at: datetime, reader: str = ""
    ) -> Handoff | None:
        """Return the handoff of the closest recent work that is not the session `reader`'s own."""
        grouping = self.episodes(store, project, at)
        chosen = choose_episode(self._recent(store, project, grouping, at, reader), location, at)
        handoff = self._build(store, project, grouping, chosen, location, at, reader) if chosen else None
        handoff = replace(handoff, why=describe_choice(handoff.episode, location)) if handoff else None
        # Work on another branch in another worktree is somebody's parallel task: worth knowing, not ours to take.
        return _offered(handoff) if handoff and handoff.episode.is_open and not handoff.is_elsewhere else handoff

    def for_named_episode(
        self, store: ScopedStore, project: str, id: str, location: Location, at: datetime
    ) -> Handoff | None:
        """Return the handoff for a new session that the person started in order to go on with this episode."""
        episode = self.episodes(store, project, at).holding(id)
        handoff = self.build(store, project, episode, location, at) if episode else None
        return _offered(replace(handoff, why="You started the session to go on with this work.")) if handoff else None

    def for_session(self, store: ScopedStore, session: Session, location: Location, at: datetime) -> Handoff | None:
        """Return the handoff of the episode that a session was last in, or None if it is in none, or forgotten."""
        self.index.logs.refresh(session)
        episode = self.episodes(store, session.project, at).last_of(session.id)
        return self.build(store, session.project, episode, location, at) if episode else None

    def for_resumed_session(
        self, store: ScopedStore, session: Session, location: Location, at: datetime
    ) -> Handoff | None:
        """Return the handoff that gives a session its own state back, unless that is dismissed."""
        handoff = self.for_session(store, session, location, at)
        dismissed = dismissed_handoffs(store, session.project, self.index.of(store, session.project, at))
        if handoff is None or handoff.episode.id in dismissed:
            return None
        return replace(
            handoff, why="The session was under way, as after a resume or a compaction. This is its own work."
        )

    def build(
        self, store: ScopedStore, project: str, episode: Episode, location: Location, at: datetime
    ) -> Handoff | None:
        """Return an episode's handoff, checked against the checkout at the location. None if it has just gone."""
        return self._build(store, project, self.index.of(store, project, at), episode, location, at, "")

    def _build(
        self,
        store: ScopedStore,
        project: str,
        grouping: Grouping,
        episode: Episode,
        location: Location,
        at: datetime,
        reader: str,
    ) -> Handoff | None:
        last = store.session(project, episode.latest.session)
        if last and self.index.logs.refresh(last).events != last.events:
            grouping = self.index.of(store, project, at)
            episode = grouping.holding(episode.latest.turns[-1]) or episode
        works = [each for each in self.index.works(store, project, episode, MAX_SESSIONS) if each[0].id != reader]
        if not works:
            return None
        if dismissed := dismissed_findings(store, project):
            works = [(session, without_dismissed(store, work, dismissed)) for session, work in works]
        works.sort(key=lambda each: (each[0].id == episode.latest.session, each[1].turns[-1].last_active))
        session, summary = (
            works[-1][0],
            summarise([work for _, work in works], episode.runs.failures_beside(episode.latest)),
        )
        summary.failing = [each for each in summary.failing if not episode.runs.have_outdated(each, episode.latest)]
        edits = find_page_edits(store, works)
        conversation, before = _quote(store, works, edits, short_names(summary.changed), dismissed)
        others = _others(self._recent(store, project, grouping, at, reader), episode)
        return Handoff(
            episode,
            session,
            [each.id for each, _ in works],
            summary,
            conversation,
            before,
            edits,
            check_against_git(
                episode, without_replaced(summary, edits), location.worktree, location.branch, self.outside_text.redact
            ),
            self._mentions(store, project, others, works[-1][1].turns[-1].started),
            is_elsewhere=is_parallel_work(episode, location),
            answered=_answered_reply(store, without_replaced(summary, edits)),
        )

    def _mentions(
        self, store: ScopedStore, project: str, episodes: Sequence[Episode], since: datetime
    ) -> list[Mention]:
        """Return the episodes as mentions. The first has its last words if it was cut off since then."""
        mentions = [Mention(each, edited_title(store, project, each)) for each in episodes]
        for first in mentions[:1]:
            episode = first.episode
            if episode.is_open and episode.latest.is_cut_off and episode.last_active > since and not first.edited_title:
                dismissed = dismissed_findings(store, project)
                works = [
                    without_dismissed(store, work, dismissed)
                    for _, work in self.index.works(store, project, episode, 2)
                ]
                turn = max((work.turns[-1] for work in works), key=lambda each: each.last_active, default=None)
                said = [*(each.text for each in turn.findings[-2:]), turn.reply] if turn else []
                said = [text for text in said[:-1] if text not in said[-1]] + said[-1:]
                mentions[0] = replace(first, last_words=clip(" … ".join(said), _MAX_PARALLEL_CHARS))
        return mentions

    def _recent(self, store: ScopedStore, project: str, grouping: Grouping, at: datetime, reader: str) -> list[Episode]:
        """Return the episodes that a brief may offer, the last active first, without those of the reader alone."""
        recent = grouping.active_since(at - self.lifetime)
        dismissed = dismissed_handoffs(store, project, grouping)
        if not dismissed and reader not in grouping.sessions:
            return recent
        wanted = (each for each in recent if each.id not in dismissed)
        return [each for each in wanted if each.latest.session != reader or each.sessions != [reader]]


def _others(recent: Sequence[Episode], episode: Episode) -> list[Episode]:
    """Return the other recent episodes that are worth a line: open ones, and then those last finished."""
    still_open = (each for each in recent if each.is_open and not each.is_slight)
    just_begun = (each for each in recent if each.is_open and each.is_slight)
    finished = (each for each in recent if not (each.is_open or each.is_slight or each.given_status))
    others = (each for each in chain(still_open, just_begun, finished) if each.id != episode.id)
    return list(islice(others, MAX_OTHER_EPISODES))


def _answered_reply(store: ScopedStore, summary: Summary) -> str:
    turn = summary.current.answered if summary.current else None
    return next((each.text for each in store.events_by_id(turn.reply_id)), turn.reply) if turn else ""


def _offered(handoff: Handoff) -> Handoff:
    """Return the handoff as one that its reader may claim."""
    session = handoff.session
    last = next(each for each in reversed(handoff.episode.segments) if each.session == session.id)
    return replace(handoff, offer=Offer(session.id, len(session.takers), last.turns[0]))


def claim_handoff(store: ScopedStore, session: Session, actor: Actor) -> Session | None:
    """Take the handoff that the session was offered. If another session was faster, return that one."""
    if session.offer is None:
        return None
    try:
        store.commit([Claim(session.project, session.id, session.offer)], actor)
    except Conflict:
        giver = store.session(session.project, session.offer.session)
        if giver and giver.takers[-1].session != session.id:
            return store.session(session.project, giver.takers[-1].session)
    return None


def edited_title(store: ScopedStore, project: str, episode: Episode) -> str:
    """Return the title that a person's edit of its page, or of its first session's, gives an episode, if any."""
    own = episode_page(store, project, episode)
    if own and own.edited_by_hand and own.status in LIVE:
        return "" if episode.was_renamed_since(own) else own.title
    session = store.session(project, episode.segments[0].session)
    page = store.memory(session.page_id) if session and not episode.given_title else None
    return page.title if page and page.edited_by_hand and episode.segments[0].is_first else ""


def _quote(
    store: ScopedStore,
    works: Sequence[tuple[Session, Work]],
    edits: Sequence[PageEdit],
    names: Mapping[str, str],
    dismissed: Container[str],
) -> tuple[list[Line], list[Line]]:
    """Return the lines of the episode's latest conversation, and of the turn before it, each with the last first."""
    edited = {session.id: edit.since for session, _ in works for edit in edits if edit.tells_of(session)}
    lines: list[Line] = []
    events_left, chars_left = _MAX_EVENTS_QUOTED, MAX_BYTES
    for session, work in reversed(works):
        is_the_end = not lines
        if lines:
            lines.append(Line("", "", "a later session went on from here"))
        events = _events(store, session, work, events_left)
        since = edited.get(session.id)
        # The page stands for all that was said before a person edited it.
        for line in lines_backwards([e for e in events if not since or e.order > since], names, is_the_end=is_the_end):
            lines.append(_LEFT_OUT if line.event in dismissed else line)
            chars_left -= len(line.text)
            if chars_left < 0:
                return lines, []
        events_left -= len(events)
        if events_left <= 0 or since:
            return lines, []
    session, (log, turns) = works[0]
    if len(works) > 1 or not turns[0].number:
        return lines, []
    earlier = _events(store, session, Work(log, [log.turns[turns[0].number - 1]]), _MAX_EVENTS_BEFORE)
    return lines, [
        line for line in lines_backwards(earlier, {}, is_the_end=False) if line.event and line.event not in dismissed
    ]


def _events(store: ScopedStore, session: Session, work: Work, limit: int) -> list[Event]:
    """Return about the last `limit` events of the turns."""
    stop = work.turns[-1].stop
    start = max(work.turns[0].start, stop - limit)
    if work.log.has_amendments:  # Only from a turn's prompt on can it be told what was taken back.
        start = max(turn.start for turn in work.log.turns if turn.start <= start)
    events = store.events(session.project, session.id, offset=start, limit=stop - start)
    spans = [range(turn.start, turn.stop) for turn in work.turns if turn.stop > start]
    own = {event.id for position, event in enumerate(events, start) if any(position in span for span in spans)}
    return [event for event in apply_amendments(events) if event.id in own]
