"""Renders handoffs as the items of a brief."""

from datetime import datetime

from afterword.model.page_headings import Heading
from afterword.model.sent_handoff import SentHandoff
from afterword.sessions.handoffs import Handoff
from afterword.sessions.outline import other_work_items
from afterword.sessions.pages import byline
from afterword.text.items import Item, Rank
from afterword.text.strings import ago


def handoff_items(handoff: Handoff, at: datetime, *, is_own: bool = False) -> list[Item]:
    """Return a handoff's items. `is_own` means that the reader is the session that it describes."""
    worker = handoff.worker
    heading = "Where this session stands" if is_own else Heading.HANDOFF
    about = f"{byline(worker)}, last active {ago(worker.last_active, at)} (session {worker.id})."
    if not is_own and handoff.offer is None and handoff.session.has_open_handoff and worker.worktree:
        about += f" It worked in {worker.worktree}."
    if is_own and worker.id != handoff.session.id:
        about = f"Another session has worked on this since, and what follows includes that: {about}"
    details = [*handoff.outline(), *other_work_items(handoff.asides, handoff.unfinished)]
    return [Item(heading, about, Rank.ESSENTIAL), *details]


def sent_handoff_items(sent_handoff: SentHandoff, at: datetime, budget_bytes: int) -> list[Item]:
    """Return the items of a teammate's handoff. Its sections rank first for as long as they fit `budget_bytes`."""
    heading = f"Handoff from {sent_handoff.giver}"
    items = [
        Item(
            heading,
            f"{sent_handoff.giver} gave it to the user {ago(sent_handoff.given, at)} (id {sent_handoff.id}).",
            Rank.ESSENTIAL,
        )
    ]
    for section in sent_handoff.text.split("\n\n"):
        budget_bytes -= len(section.encode())
        items.append(Item(heading, section, Rank.ESSENTIAL if budget_bytes > 0 else Rank.USEFUL))
    return items
