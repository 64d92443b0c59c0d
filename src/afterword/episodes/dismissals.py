"""Finds the episodes whose handoffs a person has dismissed."""

from afterword.episodes.grouping import Grouping
from afterword.model.dismissal import HANDOFF_PREFIX
from afterword.sessions.dismissals import LastWord, last_words
from afterword.store.protocol import ScopedStore


def dismissed_handoffs(store: ScopedStore, project: str, grouping: Grouping) -> dict[str, LastWord]:
    """Return each dismissal that holds, by its episode's id. One ends when the work goes on."""
    found = {}
    for target, last in sorted(last_words(store, project).items(), key=lambda pair: pair[1].time):
        if target.startswith(HANDOFF_PREFIX):
            episode = grouping.holding(target.removeprefix(HANDOFF_PREFIX))
            if episode and episode.last_active <= last.time:
                found[episode.id] = last
    return {id: last for id, last in found.items() if last.reason}
