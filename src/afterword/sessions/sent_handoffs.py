"""Handoffs that were given to a teammate."""

from datetime import datetime

from afterword.model.memory import Actor
from afterword.model.team import Gift
from afterword.store.protocol import View, retrying


def meant_for(store: View, project: str, at: datetime) -> list[Gift]:
    """The user's, claimed or not, newest first."""
    given = [each for each in store.cards(Gift, project, live_at=at) if each.to == store.sight.name_in(project)]
    return sorted(given, key=lambda each: each.given)[::-1]


def offered(store: View, project: str, session: str, at: datetime) -> Gift | None:
    """The one that the session has claimed, or else the newest that nobody has."""
    given = meant_for(store, project, at)
    return next((each for taker in (session, "") for each in given if each.taker == taker), None)


def claim(store: View, project: str, id: str, session: str, actor: Actor) -> Gift | None:
    """As it then stands, which may be with another session that was faster."""

    def attempt() -> Gift | None:
        gift = store.card(Gift, id, project)
        if gift and not gift.taker and gift.to == store.sight.name_in(project):
            store.commit([gift := gift.revised(taker=session)], actor)
        return gift

    return retrying(attempt)
