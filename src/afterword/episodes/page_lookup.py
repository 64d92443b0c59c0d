"""Finds the pages of an episode. A page names one turn, so it stays with that turn however episodes are regrouped."""

from collections.abc import Sequence

from afterword.episodes.episode import Episode
from afterword.model import lookup_keys
from afterword.model.event import now
from afterword.model.memory import LIVE, Memory
from afterword.store.protocol import ScopedStore

_MAX_PAGES = 50


def episode_page(store: ScopedStore, project: str, episode: Episode) -> Memory | None:
    """Return the episode's live page, if it has one. It takes one query, and writes nothing.

    Episodes that grew together may have several. Then one that a person edited or shared comes first.
    """
    live = (page for page in pages_of(store, project, episode) if page.status in LIVE)
    return max(live, key=lambda page: (page.edited_by_hand, not page.owner, begins(page, episode)), default=None)


def pages_of(store: ScopedStore, project: str, episode: Episode) -> list[Memory]:
    """Return the user's pages of an episode, whatever their status."""
    return pages_beginning_in(store, project, [turn for segment in episode.segments for turn in segment.turns])


def pages_beginning_in(store: ScopedStore, project: str, turns: Sequence[str]) -> list[Memory]:
    """Return the user's episode pages that begin with any of these turns, whatever their status."""
    pages = store.memories_by_key(project, [lookup_keys.of_episode(turn) for turn in turns], now(), _MAX_PAGES)
    return [page for page in pages if store.visibility.user in (None, page.author)]


def begins(page: Memory, episode: Episode) -> bool:
    """Return whether the page begins where the episode now does."""
    return page.episode is not None and page.episode.id == episode.id
