"""One exchange of a shared project with its upstream server, and the saved progress from which the next one goes on.

The outbox is the store itself: all that has come since a cursor. The cursors are derived data, since an exchange that
is made again adds nothing.
"""

import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from afterword.model.board import RecoverableRecord
from afterword.model.event import now
from afterword.model.memory import LOCAL_USER
from afterword.model.purge import Purge
from afterword.model.sharing import Sharing
from afterword.model.visibility import Visibility
from afterword.sharing import purges
from afterword.sharing.link import link_project, matches_place, set_read_only
from afterword.sharing.protocol import MAX_ITEMS, MAX_PURGES, SyncBatch, SyncReply
from afterword.sharing.remotes import TIMEOUT, Remote
from afterword.sharing.replica import Replica
from afterword.store.protocol import SystemStore
from afterword.store.values import ChangeBatch
from afterword.support.files import write_atomically
from afterword.text.strings import digest

# Seconds. After a purge, the upstream server answers once it has rebuilt its index.
PURGE_TIMEOUT = 1500.0
_MAX_CONFLICTS_KEPT = 20


class SyncProgress(Struct):
    """How far a project's exchanges have come. The field names are the file's format."""

    # Cursors, of this store and of the upstream one.
    sent: str = ""
    received: str = ""
    # Any cursor of this store's, to tell when it has been rebuilt.
    mark: str = ""
    # Whether everything is being offered. Until that has been done once, upstream may lack anything.
    is_whole: bool = True
    # Upstream may have lost part of the board that came from it.
    offers_board: bool = False
    may_write: bool = False
    # The latest use of a memory that upstream has heard of.
    used: datetime = datetime.fromtimestamp(0, UTC)
    conflicts: dict[str, tuple[datetime, str]] = {}
    failures: dict[str, str] = {}
    # The ids of the purges that upstream has had.
    told: list[str] = []

    def restarted(self) -> "SyncProgress":
        """Return the progress from which everything is offered and fetched again."""
        offers_board = self.offers_board or bool(self.received)
        return SyncProgress(may_write=self.may_write, conflicts=self.conflicts, offers_board=offers_board)


class ProgressFiles:
    """The saved progress of each shared project."""

    def __init__(self, system: SystemStore, folder: Path) -> None:
        self._store, self._folder = system.scoped_to(Visibility(LOCAL_USER)), folder

    def load(self, sharing: Sharing) -> SyncProgress:
        """Return the saved progress, or a fresh one if it is missing, damaged or from before a rebuild."""
        with suppress(OSError, ValueError, RecursionError):
            progress = msgspec.json.decode(self._path(sharing).read_bytes(), type=SyncProgress)
            if self._store.is_valid_cursor(progress.mark):
                return progress
        return SyncProgress()

    def save(self, sharing: Sharing, progress: SyncProgress) -> None:
        write_atomically(self._path(sharing), msgspec.json.encode(progress), durable=False)

    def count_unsent(self, sharing: Sharing, progress: SyncProgress) -> int:
        """Return how many events, claims and memories have not gone upstream yet."""
        is_read_only = progress.received and not progress.may_write
        return 0 if is_read_only else self._store.count_project_changes(sharing.id, progress.sent)

    def _path(self, sharing: Sharing) -> Path:
        return self._folder / f"{digest(sharing.id, sharing.home, sharing.user)}.json"


class Exchange:
    """A series of requests that each send a batch and store the reply. The caller holds the project's exchange lock."""

    def __init__(
        self, system: SystemStore, upstream: Remote, sharing: Sharing, files: ProgressFiles, *, retry: bool
    ) -> None:
        self._system, self._upstream, self._files = system, upstream, files
        self._replica = Replica(system, sharing)
        self.sharing = sharing
        self.progress = files.load(sharing)
        if retry and self.progress.failures:
            self.progress = self.progress.restarted()
        self.sent: Counter[str] = Counter()
        self.conflicts: dict[str, str] = {}
        self.is_more = True
        # Either of these ends the exchange early: purges that must be carried out here first,
        self.missed_purges: list[Purge] = []
        # and the project under the new id that a merger upstream has given it.
        self.moved_to: Sharing | None = None

    @property
    def received(self) -> Counter[str]:
        """Return how many events, memories and board records were stored, by kind."""
        return self._replica.stored_counts

    def run(self, deadline: float) -> None:
        """Make one request, then more until nothing is left, the deadline has passed or the exchange ends early."""
        while True:
            self._make_request()
            if self.missed_purges or self.moved_to or not self.is_more or time.monotonic() > deadline:
                return

    def _make_request(self) -> None:
        progress = self.progress
        saved = msgspec.json.encode(progress)
        changes = self._replica.view.project_changes(self.sharing.id, progress.sent)
        progress.mark = changes.cursor
        unsent_purges = [
            each
            for each in purges.for_upstream(self._system.unrestricted, self.sharing.id)
            if each.id not in progress.told
        ]
        batch = self._build_batch(changes, unsent_purges) if progress.may_write else SyncBatch()

        reply = self._send(batch)
        if reply.purges:
            self.missed_purges = reply.purges
            return
        self._replica.store_answers(reply, batch)
        self._follow_upstream_changes(reply)
        if self.moved_to:
            return
        if progress.may_write and reply.may_write:
            self._record_sent(batch, changes)
        self._receive(reply)
        self._record_problems(reply)
        if msgspec.json.encode(progress) != saved:
            self._files.save(self.sharing, progress)

        has_unsent_purges = any(each.id not in progress.told for each in unsent_purges)
        self.is_more = reply.is_more or (reply.may_write and (has_unsent_purges or self._check_for_unsent()))

    def _build_batch(self, changes: ChangeBatch, unsent_purges: list[Purge]) -> SyncBatch:
        progress = self.progress
        batch = self._replica.build_batch(changes, is_full_sync=progress.is_whole)
        if progress.is_whole and progress.offers_board:
            batch.board = [record for record in changes.records if isinstance(record, RecoverableRecord)]
        uses = self._replica.view.used_since(self.sharing.id, progress.used)
        batch.used = dict(sorted(uses.items(), key=lambda pair: pair[1])[:MAX_ITEMS])
        batch.purges = unsent_purges[:MAX_PURGES]
        return batch

    def _send(self, batch: SyncBatch) -> SyncReply:
        request = {
            "project": self.sharing.id,
            "cursor": self.progress.received,
            "parcel": batch,
            "purges": purges.known_ids(self._system.unrestricted, self.sharing.id),
        }
        timeout = PURGE_TIMEOUT if batch.purges else TIMEOUT
        return self._upstream.call("POST", "/v1/sync", request, SyncReply, timeout=timeout)

    def _follow_upstream_changes(self, reply: SyncReply) -> None:
        """Apply here a rename, a merger or a change of the user's rights upstream."""
        project, store = self.sharing.id, self._system.unrestricted
        if reply.place and not matches_place(self.sharing, reply.place) and store.sharing(project):
            moved = link_project(self._system, store.project(project), reply.place, self.sharing)[0]
            if moved.id != project:
                self.moved_to = moved
                return
            self.sharing = moved
        read_only = not reply.may_write
        if self.sharing.read_only != read_only:
            set_read_only(store, project, read_only=read_only)

    def _record_sent(self, batch: SyncBatch, changes: ChangeBatch) -> None:
        """Move the progress past a batch that upstream has taken."""
        progress = self.progress
        changed = [each for each in batch.memories if each.is_changed]
        self.sent.update(events=len(batch.events), memories=len(changed))
        progress.sent = changes.cursor
        progress.is_whole = progress.is_whole and changes.is_more
        progress.used = max([progress.used, *batch.used.values()])
        progress.told += [each.id for each in batch.purges]

    def _receive(self, reply: SyncReply) -> None:
        """Take in upstream's changes, unless it must first be offered everything."""
        progress = self.progress
        if reply.is_anew and progress.received:  # Upstream was rebuilt, perhaps from a backup.
            progress.sent = progress.received = ""
            progress.is_whole = progress.offers_board = True
            progress.told = []
        progress.may_write = reply.may_write
        # Upstream hears of all that is here first. If it has gone back in time, it must not take this side along.
        if not (progress.is_whole and reply.may_write):
            self._replica.store_changes(reply)
            progress.received = reply.cursor

    def _record_problems(self, reply: SyncReply) -> None:
        progress = self.progress
        self.conflicts |= reply.conflicts
        for answer in reply.answers:
            progress.failures.pop(answer.memory.id, None)
        progress.failures |= reply.refusals | self._replica.failures
        conflicts = progress.conflicts | {id: (now(), text) for id, text in reply.conflicts.items()}
        progress.conflicts = dict(list(conflicts.items())[-_MAX_CONFLICTS_KEPT:])

    def _check_for_unsent(self) -> bool:
        """Return whether there is more to send. If not, move the cursor past what has only come from upstream."""
        progress = self.progress
        changes = self._replica.view.project_changes(self.sharing.id, progress.sent)
        if changes.is_more or progress.is_whole or self._replica.build_batch(changes, is_full_sync=False):
            return True
        if changes.cursor != progress.sent:
            progress.sent = changes.cursor
            self._files.save(self.sharing, progress)
        return False
