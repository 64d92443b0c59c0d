"""Decides which passages a search may return."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from afterword.model.memory import LIVE, SUMMARY_TYPES, MemoryType, Status
from afterword.model.vectors import Mask, Rows
from afterword.search.file_filter import rows_about
from afterword.store.corpus import NEVER, Corpus

CURATED = tuple(label for label in MemoryType if label not in SUMMARY_TYPES)


@dataclass(frozen=True, kw_only=True)
class Filters:
    """What a search is limited to."""

    # A memory's type, or an event's kind.
    types: tuple[str, ...] = ()
    agent: str = ""
    # The paths that one file or folder may have, the likeliest first.
    file: tuple[str, ...] = ()
    since: datetime | None = None
    until: datetime | None = None
    # Events count as active.
    statuses: tuple[Status, ...] = LIVE
    # What was known then: no later events, and each memory as it stood.
    as_of: datetime | None = None


class RowFilter:
    """Applies filters to the rows of one corpus."""

    def __init__(self, corpus: Corpus, filters: Filters, at: datetime, *, also: tuple[Status, ...] = ()) -> None:
        """Prepare the filters. `also` holds statuses to let through beyond theirs."""
        self._corpus, self._filters = corpus, filters
        versions = corpus.versions
        is_current = (versions["until"] == NEVER) & (versions["since"] != NEVER)
        self._versions = np.isin(versions["status"], [corpus.code(status) for status in filters.statuses + also])
        if filters.as_of:
            moment = filters.as_of.timestamp()
            self._versions &= (versions["since"] <= moment) & (moment < versions["until"])
        else:
            self._versions &= is_current
        if set(filters.statuses) <= set(LIVE):
            self._versions &= versions["expires"] > (filters.as_of or at).timestamp()
        # A session whose page was forgotten takes its events along.
        sessions = versions["page_of"][is_current & (versions["status"] == corpus.code(Status.ARCHIVED))]
        self._forgotten = sessions[sessions > 0]
        self._about_file = rows_about(corpus, filters.file) if filters.file else None

    def everything(self) -> Mask | None:
        """Return a mask over all rows, or None where so few are left out that it is quicker to drop them later."""
        is_narrow = self._filters != Filters() or len(self._forgotten)
        return self.allows(np.arange(len(self._corpus.passages))) if is_narrow else None

    def allows(self, rows: Rows) -> Mask:
        """Return for each row whether it passes the filters, and is visible to the caller."""
        filters, passages, code = self._filters, self._corpus.passages, self._corpus.code
        allowed: Mask = self._versions[passages["version"][rows]] & self._corpus.sees(rows)
        if len(self._forgotten):
            allowed &= (passages["version"][rows] > 0) | ~np.isin(passages["session"][rows], self._forgotten)
        if filters.types:
            allowed &= np.isin(passages["type"][rows], [code(label) for label in filters.types])
        if filters.agent:
            allowed &= passages["agent"][rows] == code(filters.agent)
        if self._about_file is not None:
            allowed &= self._about_file[rows]
        if filters.since:
            allowed &= passages["time"][rows] >= filters.since.timestamp()
        for last in filter(None, (filters.until, filters.as_of)):
            allowed &= passages["time"][rows] <= last.timestamp()
        return allowed
