"""A session's running state, and the records that change it."""

from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from afterword.model.event import Event, Kind
from afterword.model.versioned_record import VersionedRecord
from afterword.text.strings import digest


class Offer(Struct, frozen=True, omit_defaults=True):
    """A session's handoff, as it stood after `claims` earlier claims."""

    session: str
    claims: int
    # The id of a turn of the session, which says which of its episodes is meant.
    turn: str = ""


class Briefing(Struct, frozen=True, omit_defaults=True, tag="briefing", tag_field="record"):
    """A record that the session got its brief, or (`owed`) is to get it with its next prompt."""

    project: str
    session: str
    offer: Offer | None = None
    owed: bool = False
    # The memories that it showed.
    shown: tuple[str, ...] = ()
    tokens: int = 0


class Hinting(Struct, frozen=True, tag="hinting", tag_field="record"):
    """A record that the session was shown these memories, or the history of these files."""

    project: str
    session: str
    shown: tuple[str, ...]
    tokens: int = 0


class Claim(Struct, frozen=True, omit_defaults=True, tag="claim", tag_field="record"):
    """A record that the session takes a handoff. It is refused if another claim came since the offer."""

    project: str
    session: str
    offer: Offer
    # When it was made, if on another server.
    at: datetime | None = None
    # The upstream server granted it, so it takes the place of a rival that was made here.
    granted: bool = False


class Consolidation(Struct, frozen=True, omit_defaults=True, tag="consolidation", tag_field="record"):
    """A record that the session's page, and what was learned from it, reflect this many events."""

    project: str
    session: str
    events: int
    # It is to be learned from again, since an earlier session has come in after it.
    relearn: bool = False


class Enrichment(Struct, frozen=True, tag="enrichment", tag_field="record"):
    """A record that an LLM has processed the session, up to this many events."""

    project: str
    session: str
    events: int


class Saving(VersionedRecord, frozen=True, kw_only=True, tag="saving"):
    """A record that the session wrote something with one of Afterword's own calls, which are not captured."""

    session: str
    # A memory's id, or that of a record on the board.
    written: str
    # The memory's version. It is 0 for a board record.
    written_version: int = 0


class Taker(Struct, frozen=True):
    """A session that claimed a handoff, and when."""

    session: str
    at: datetime


class Session(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The state of one agent session, as its events and the records above leave it."""

    project: str
    id: str
    agent: str
    owner: str
    role: str = ""
    # By the events' own times, as they sort.
    started: datetime
    last_active: datetime
    # Of any kind, work or not.
    last_event: datetime | None = None
    # By the store's clock.
    first_stored: datetime
    last_stored: datetime
    worktree: str = ""
    # Where in the worktree it began, if not in the root.
    folder: str = ""
    branch: str = ""
    transcript: str = ""
    events: int = 0
    prompts: int = 0
    used_tools: bool = False
    # Itself, and not only through a subagent.
    used_own_tools: bool = False
    replied: bool = False
    ended: bool = False
    consolidated: int = 0
    relearn: bool = False
    enriched: int = 0
    # Its page's id, if that was made in another project.
    page: str = ""
    briefed: bool = False
    shown: tuple[str, ...] = ()
    offer: Offer | None = None
    continues: str = ""
    continues_turn: str = ""
    takers: tuple[Taker, ...] = ()

    @property
    def page_id(self) -> str:
        return self.page or page_id(self.project, self.id)

    @property
    def is_only_to_relearn(self) -> bool:
        """Return whether the session is to be learned from again, and has no new events."""
        return self.relearn and self.consolidated >= self.events

    def is_page_due(self, at: datetime) -> bool:
        """Return whether the session has ended, or paused long enough for its page to be written.

        A long session waits longer for a pause, so that its page is not rewritten after every step.
        """
        pause = min(max((self.last_stored - self.first_stored) / 10, timedelta(seconds=1)), timedelta(minutes=2))
        return self.ended or abs(at - self.last_stored) >= pause


def page_id(project: str, session: str) -> str:
    """Return the id of the memory that is a session's page."""
    return digest("session", project, session, length=12)


def after_event(session: Session | None, event: Event, *, owner: str, stored: datetime) -> Session:
    """Return the session's state after an event. `session` is None before its first."""
    session = session or _before_its_first(event, owner, stored)
    # Merely opening or closing a session does not make its handoff newer.
    is_work = event.kind in (Kind.PROMPT, Kind.TOOL, Kind.REPLY)
    is_own = not event.subagent
    branch = event.branch if is_own and event.worktree == session.worktree else ""
    transcript = event.transcript if is_own else ""
    is_prompt = event.kind is Kind.PROMPT and is_own
    # Another server makes the page of a relayed session, so its events leave no work here.
    stays_consolidated = event.relayed and session.consolidated == session.events
    stays_enriched = event.relayed and session.enriched == session.events
    return replace(
        session,
        started=min(session.started, event.order),
        last_active=max(session.last_active, event.order) if is_work else session.last_active,
        last_event=max(session.last_event or session.last_active, event.order),
        last_stored=stored,
        branch=branch or session.branch,
        transcript=transcript or session.transcript,
        events=session.events + 1,
        consolidated=session.consolidated + 1 if stays_consolidated else session.consolidated,
        enriched=session.enriched + 1 if stays_enriched else session.enriched,
        prompts=session.prompts + 1 if is_prompt else session.prompts,
        used_tools=session.used_tools or event.kind is Kind.TOOL,
        used_own_tools=session.used_own_tools or (event.kind is Kind.TOOL and is_own),
        replied=session.replied or (event.kind is Kind.REPLY and is_own),
        ended=session.ended if event.kind is Kind.EPISODE else event.kind is Kind.END,
        # Compaction drops the brief from the agent's context.
        briefed=session.briefed and not (event.kind is Kind.COMPACTION and is_own),
    )


def after_briefing(session: Session, briefing: Briefing) -> Session:
    """Return the session's state after it got a brief, or became owed one."""
    shown = () if briefing.owed else tuple(dict.fromkeys(session.shown + briefing.shown))
    return replace(session, briefed=not briefing.owed, offer=briefing.offer, shown=shown)


def after_hinting(session: Session, hinting: Hinting) -> Session:
    """Return the session's state after it was shown hints."""
    return replace(session, shown=session.shown + hinting.shown)


def after_being_claimed(giver: Session, claim: Claim, at: datetime) -> Session:
    """Return the state of a session after its handoff was claimed."""
    place = claim.offer.claims
    new = Taker(claim.session, claim.at or max(at, giver.last_active))
    return replace(giver, takers=(*giver.takers[:place], new, *giver.takers[place + 1 :]))


def after_claiming(taker: Session, claim: Claim) -> Session:
    """Return the state of a session after it claimed a handoff."""
    return replace(taker, continues=claim.offer.session, continues_turn=claim.offer.turn, offer=None)


def _before_its_first(event: Event, owner: str, stored: datetime) -> Session:
    return Session(
        project=event.project,
        id=event.session,
        agent=event.agent,
        owner=owner,
        role=event.role,
        started=event.order,
        last_active=event.order,
        first_stored=stored,
        last_stored=stored,
        worktree=event.worktree,
        folder="" if event.command else event.folder,
    )
