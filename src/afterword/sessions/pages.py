"""Writes a session's page, the memory that holds its summary."""

import logging

from afterword import agents
from afterword.model.errors import Invalid
from afterword.model.memory import LIVE, MAX_TEXT, Actor, Memory, MemoryType, Origin, Scope, Status
from afterword.model.page_headings import Heading
from afterword.model.session import Session
from afterword.sessions.dismissals import without_dismissed, wrong_findings
from afterword.sessions.outline import CORRECTION, describe_stop, page_outline
from afterword.sessions.segments import Segment
from afterword.sessions.summary import Summary, Work, summarise
from afterword.sessions.turn_log import TurnLog
from afterword.store.committing import retry_on_conflict
from afterword.store.protocol import ScopedStore
from afterword.text.items import render
from afterword.text.strings import counted, keep_ends

_DURABLE_HEADINGS = (
    Heading.SUMMARY,
    Heading.GOAL,
    Heading.USER_SENT,
    Heading.USER_SAID,
    Heading.FILES_CHANGED,
    Heading.COMMITS,
    Heading.DEAD_ENDS,
    Heading.FINDINGS,
    Heading.LAST_WORDS,
)
logger = logging.getLogger(__name__)


def write_page(store: ScopedStore, session: Session, log: TurnLog) -> None:
    """Store a session's page, without what is marked as wrong.

    A page that a person edited, archived or deleted is theirs, and is not written again.
    """
    actor = Actor(session.owner, Origin.TOOL, session.role)
    summary = summarise([without_dismissed(store, Work(log, log.turns), wrong_findings(store, session.project))])

    def attempt() -> None:
        old = store.memory(session.page_id)
        new = generated_page(session, summary)
        if old is None:
            store.commit([new], actor)
        elif old.is_shared_summary:
            return
        elif old.author == session.owner and not old.edited_by_hand and old.status in LIVE and old.text != new.text:
            store.commit([old.revised(title=new.title, text=new.text, status=Status.ACTIVE)], actor)

    if summary.title:
        try:
            retry_on_conflict(attempt)
        except Invalid as error:
            logger.warning("A session page was left as it is: %s", error)


def compacted_page(page: str) -> str:
    """Return a session's page with only what is still worth knowing long after it."""
    opening, *sections = page.split("\n\n## ")
    kept = [section for section in sections if section.startswith(_DURABLE_HEADINGS)]
    for index, section in enumerate(kept):
        if section.startswith(Heading.USER_SAID):
            kept[index] = "\n".join(
                [Heading.USER_SAID, *(line for line in section.splitlines() if line.startswith(f"- {CORRECTION}"))]
            )
        elif section.startswith(Heading.LAST_WORDS):
            kept[index] = "\n".join(section.splitlines()[:4])
    return "\n\n## ".join([opening, *(section for section in kept if section != Heading.USER_SAID)])


def byline(session: Session | Segment) -> str:
    """Return the work's agent and branch, as in "Codex on branch main"."""
    branch = f" on branch {session.branch}" if session.branch else ""
    return f"{agents.agent_label(session.agent)}{branch}"


def generated_page(session: Session, summary: Summary) -> Memory:
    """Return the page for a session's summary, without storing it."""
    minutes = round((session.last_active - session.started).total_seconds() / 60)
    length = counted(minutes, "minute") if minutes < 120 else counted(round(minutes / 60), "hour")
    facts = [
        f"{session.started:%Y-%m-%d %H:%M} UTC",
        counted(session.prompts, "prompt"),
        *([length] if minutes else []),
    ]
    body = render(page_outline(summary), level=2)
    stop = f" {describe_stop(summary.stop)}" if summary.stop else ""
    return Memory(
        id=session.page_id,
        project=session.project,
        type=MemoryType.SESSION,
        title=summary.title,
        text=keep_ends(f"{byline(session)}, {', '.join(facts)}.{stop}\n\n{body}", MAX_TEXT),
        scope=Scope.PERSONAL,
        # It quotes tools' output, and derived text takes its least trusted source.
        origin=Origin.TOOL,
        importance=0.3,
        session=session.id,
        created=session.started,
    )
