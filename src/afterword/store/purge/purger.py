"""Runs a purge from its tombstone to its byte scan.

Each step can be repeated, so one that was cut short is finished.
"""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator
from itertools import chain

import msgspec
from msgspec.structs import replace

from afterword.model.errors import AfterwordError, Unavailable
from afterword.model.event import now
from afterword.model.memory import LOCAL_USER, SERVER, Actor
from afterword.model.opt_out import OptOut, OptOutReason, opt_out_id
from afterword.model.purge import DATABASE, Purge, Purged, PurgeKind
from afterword.redaction.eraser import with_base64
from afterword.store.committing import retry_on_conflict
from afterword.store.history import GitFailed
from afterword.store.purge import wiki
from afterword.store.purge.fingerprints import secrets_in
from afterword.store.purge.plan import PurgePlan
from afterword.store.purge.records import erased_file, texts_of
from afterword.store.purge.scan import Scanner, absent
from afterword.store.sql.store import SqlStore
from afterword.support.data_dir import DataDir

_RETRY_SECONDS = 60
log = logging.getLogger(__name__)


class Purger:
    """The part of a store that runs purges, one at a time."""

    def __init__(
        self, store: SqlStore, data_dir: DataDir, erase: Callable[[PurgePlan], None], update_wiki: Callable[[], None]
    ) -> None:
        """Take the store's own steps.

        `erase` takes what a plan covers out of all that the store has written. `update_wiki` brings the wiki up to
        date.
        """
        self._store = store
        self._data_dir = data_dir
        self._erase = erase
        self._update_wiki = update_wiki
        # Held by all that rewrites the journal, or copies it.
        self.lock = threading.RLock()
        self._next_check_at = 0.0
        self.problem = ""

    def purge(self, purge: Purge, actor: Actor, secrets: Collection[str], *, dry_run: bool) -> Purged:
        """Store the tombstone, carry the purge out and scan for leftovers. A dry run only counts."""
        with self.lock:
            self._update_wiki()
            if dry_run:
                return self._dry_run(purge, secrets)
            if self._store.get_record(Purge, purge.id) is None:
                self._store.commit([purge], actor)
            plan = self._carry_out(purge, actor, secrets)
            return Purged(
                traces=plan.traces, left=self._scan_for_leftovers(plan), git_remotes=wiki.remotes(self._data_dir.wiki)
            )

    def finish_pending(self) -> None:
        """Finish the purges that were cut short. It is called often, and checks once a minute."""
        if time.monotonic() < self._next_check_at or not self.lock.acquire(blocking=False):
            return
        try:
            self._next_check_at = time.monotonic() + _RETRY_SECONDS
            for purge in (each for each in self._store.list_records(Purge) if not each.done):
                self._carry_out(purge, replace(SERVER, user=purge.by), ())
            if not all(each.is_slow for purge in self._store.list_records(Purge) for each in purge.imprints):
                # Any plan puts slow hashes in the place of format 1's, so this one erases nothing else.
                self._erase(self._plan(Purge(id="", what=PurgeKind.SECRET, made=now()), ()))
        except (AfterwordError, OSError) as error:
            log.warning("%s", error)
        finally:
            self.lock.release()

    def _dry_run(self, purge: Purge, secrets: Collection[str]) -> Purged:
        try:
            plan = self._plan(purge, secrets)
            wiki.count_traces(self._data_dir.wiki, plan)
            return Purged(traces=plan.traces, git_remotes=wiki.remotes(self._data_dir.wiki))
        except OSError as error:
            raise Unavailable(f"A purge would fail: {str(error).rstrip('.')}.", fix=self._fix_for(error)) from error

    def _carry_out(self, purge: Purge, actor: Actor, secrets: Collection[str]) -> PurgePlan:
        """Erase what the purge covers, and mark it as done. A failure is noted in `problem`."""
        try:
            plan = self._plan(purge, secrets)
            plan.purge = self._store_progress(plan, actor, done=False)
            self._opt_out_sessions(plan)
            self._erase_from_logs(plan)
            self._erase(plan)
            self._store.corpus_files.delete_outdated()
            self._store_progress(plan, actor, done=True)
            self._update_wiki()
        except (OSError, Unavailable) as error:
            cause = f"A purge is not finished: {str(error).rstrip('.')}. It is tried again each minute."
            self.problem = f"{cause} {self._fix_for(error)}".rstrip()
            raise Unavailable(self.problem) from error
        self.problem = ""
        return plan

    def _fix_for(self, error: Exception) -> str:
        if isinstance(error, GitFailed):
            return f"Run `git fsck` in {self._data_dir.wiki}, and repair or delete its .git."
        return "Free some space, or check the data dir's permissions." if isinstance(error, OSError) else ""

    def _plan(self, purge: Purge, secrets: Collection[str]) -> PurgePlan:
        """Return the surveyed plan. Secrets that are not given are found by their fingerprints."""
        if purge.imprints and not secrets:
            secrets = {secret for text in self._texts() for secret in secrets_in(text, purge.imprints)}
        plan = PurgePlan(purge, self._store.queries, secrets)
        plan.survey(self._store.entries)
        return plan

    def _texts(self) -> Iterator[bytes]:
        """Yield every text of the journal and the wiki, as JSON.

        A file may hold what its page in the journal does not.
        """
        yield from (msgspec.json.encode(texts_of(entry.data)) for entry in self._store.entries())
        for path in wiki.files(self._data_dir.wiki):
            yield msgspec.json.encode((self._data_dir.wiki / path).read_bytes().decode(errors="replace"))

    def _store_progress(self, plan: PurgePlan, actor: Actor, *, done: bool) -> Purge:
        """Store the tombstone's next version, and return it.

        Who had any of it is stored before it goes, since afterwards nothing tells.
        """

        def attempt() -> Purge:
            old = self._store.get_record(Purge, plan.purge.id) or plan.purge
            found = {id: tuple(sorted({*users, *old.found.get(id, ())})) for id, users in plan.found.items()}
            gone = set() if old.what is PurgeKind.SECRET else plan.memories - set(old.memories)
            new = old.revised(found=old.found | found, memories=(*old.memories, *sorted(gone)), done=done or old.done)
            self._store.commit([] if new == old.revised() else [new], actor)
            return new

        return retry_on_conflict(attempt)

    def _opt_out_sessions(self, plan: PurgePlan) -> None:
        """Note a purged project's sessions, which the next import would bring back from their transcripts."""
        project = self._store.project(plan.purge.within) if plan.purge.what is PurgeKind.PROJECT else None
        sessions = self._store.newest_sessions(project.id, after="", limit=2**31) if project else []
        ids = {opt_out_id(each.id) for each in sessions if each.owner == LOCAL_USER}
        ids -= {each.id for each in self._store.list_records(OptOut)}
        self._store.commit([OptOut(id=id, reason=OptOutReason.PURGE, time=now(), is_off=False) for id in ids], SERVER)

    def _erase_from_logs(self, plan: PurgePlan) -> None:
        """Erase the secrets from the logs, failed spool files and notes of conflicts.

        It writes in place, since the server has its log open.
        """
        data_dir = self._data_dir
        paths = chain(data_dir.log.parent.glob("*"), data_dir.spool.glob("failed/*"), data_dir.index.glob("relay/*"))
        for path in (each for each in paths if plan.purge.what is PurgeKind.SECRET and each.is_file()):
            old = path.read_bytes()
            new = erased_file(path.name, old, plan.eraser)
            if new != old:
                path.write_bytes(new)

    def _scan_for_leftovers(self, plan: PurgePlan) -> list[str]:
        """Return the places in which the byte scan still finds what was purged."""
        journal = map(msgspec.json.encode, self._store.entries())
        is_secret = plan.purge.what is PurgeKind.SECRET and not plan.purge.only_in
        # Other sessions and projects may well say the same.
        scanner = Scanner(with_base64(plan.samples) if is_secret else absent(plan.samples, journal))
        left = [str(path) for path in scanner.places(self._data_dir)]
        if is_secret and self._data_dir.mirror_mark.exists() and any(map(scanner.finds, journal)):
            left.append(DATABASE)
        return left
