"""Says of each item of a handoff what it shows, and why it is there."""

from collections.abc import Sequence

from afterword.episodes.conversation import AGENT
from afterword.episodes.handoffs import Handoff
from afterword.episodes.history import BEFORE_THE_REQUEST
from afterword.model.dismissal import HANDOFF_PREFIX
from afterword.model.page_headings import Heading
from afterword.model.sent_handoff import SentHandoff
from afterword.model.telling import PartKind
from afterword.text.items import Item, Source


def with_sources(items: Sequence[Item], handoff: Handoff) -> list[Item]:
    """Return a handoff's items, each with its source. What an agent said can be dismissed apart from the rest."""
    # An edited page may have words of sessions that the handoff is not made of.
    sessions = tuple(handoff.episode.sessions if handoff.edits else handoff.sessions)
    whole = Source(PartKind.HANDOFF, HANDOFF_PREFIX + handoff.episode.id, handoff.why, sessions=sessions)
    replies = {line.event for line in handoff.conversation if line.event and line.speaker == AGENT}
    summary = handoff.summary
    plan, answered = summary.plan, summary.current.answered if summary.current else None

    def source_of(item: Item) -> Source:
        if item.heading == Heading.FINDINGS and item.event_id:
            id, why = item.event_id, "It ranked high among the work's findings, by substance and recency."
        elif item.heading == Heading.WRITTEN_PLAN and plan and not handoff.edits:
            id, why = plan.event, "It is from the last plan of the handoff's work."
        elif item.heading.startswith(Heading.LAST_WORDS) and not handoff.edits:
            id, why = summary.last_reply_id, "It is the last reply in the handoff's work."
        elif item.heading == Heading.GOAL and answered and item.text.startswith(BEFORE_THE_REQUEST):
            id, why = answered.reply_id, "The latest request answers this reply, and says too little without it."
        elif item.event_id in replies:
            id, why = item.event_id, "It is among the last replies in the handoff's work."
        else:
            return item.source or whole
        return Source(PartKind.FINDING, id, why, sessions=sessions)

    return [item._replace(source=source_of(item)) for item in items]


def with_senders_source(items: Sequence[Item], sent: SentHandoff) -> list[Item]:
    """Return the items of a teammate's handoff, each with its source."""
    source = Source(PartKind.HANDOFF, sent.id, f"{sent.giver} sent it to you, and no other session had taken it.")
    return [item._replace(source=source) for item in items]
