"""Keeps what was purged from coming back: by an import, from a server unaware of the purge, or said again."""

from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from afterword.model.event import now
from afterword.model.memory import Actor, Memory, Scope
from afterword.model.project import Project
from afterword.model.purge import MARK, Purge, PurgeKind, is_evident_secret
from afterword.model.telling import Part, Telling
from afterword.redaction.eraser import Eraser
from afterword.store import page as pages
from afterword.store.purge.fingerprints import secrets_in
from afterword.store.purge.plan import project_of, without_session
from afterword.store.purge.records import erased, texts_of
from afterword.store.records import UpstreamRecord
from afterword.store.sql.commit_queue import QueuedCommit
from afterword.store.sql.database import Writer
from afterword.store.sql.entries import Entry, PageChange
from afterword.store.sql.project_rows import MERGED_PROJECTS

TOMBSTONES = "SELECT data FROM cards WHERE kind = 'purge' AND project = ''"
_decode = lru_cache(maxsize=1024)(msgspec.json.Decoder(Purge).decode)


def filter_purged(group: list[QueuedCommit], writer: Writer) -> None:
    """Take what was purged out of the commits. Call it in their transaction, so that no purge comes in between."""
    rows = writer.execute(TOMBSTONES).fetchall()
    if not rows:
        return
    purges = [_decode(bytes(data)) for (data,) in rows]
    merged_into = dict(writer.execute(MERGED_PROJECTS).fetchall())
    for commit in group:
        records = [_unwrap_entry(each) for each in commit.records]
        projects = {merged_into.get(project, project) for project in map(project_of, records)}
        projects |= {part.project for record in records if isinstance(record, Telling) for part in record.parts}
        started = {record.id for record in records if isinstance(record, Project)}
        for purge in purges:
            within = merged_into.get(purge.within, purge.within)
            if within and within not in projects:
                continue
            # A project may be imported or joined again, under the id that it had.
            if (
                purge.what is PurgeKind.PROJECT
                and purge.done
                and (within in started or _project_exists(within, writer))
            ):
                continue
            filtered = (
                _filtered(each, commit.actor, replace(purge, within=within), merged_into) for each in commit.records
            )
            commit.records = [each for each in filtered if each is not None]


def _unwrap_entry(given: object) -> object:
    return given.data if isinstance(given, Entry) else given


def _project_exists(project: str, writer: Writer) -> bool:
    return bool(writer.execute("SELECT 1 FROM projects WHERE id = ?", (project,)).get)


def _filtered(record: Any, actor: Actor, purge: Purge, merged_into: dict[str, str]) -> Any:
    """Return a record without what one purge took, or None if it goes altogether."""
    if isinstance(record, Entry):
        data = _filtered(record.data, record.actor, purge, merged_into)
        return None if data is None else replace(record, data=data)
    if purge.what is PurgeKind.SESSION and _is_purged_memory(record, purge):
        return None
    if isinstance(record, Telling) and (not purge.done or record.time < purge.made):
        record = _without_quotes(record, purge)
    project = project_of(record)
    if purge.within not in ("", merged_into.get(project, project)):
        return record
    if purge.what is PurgeKind.PROJECT:
        return None
    if purge.what is PurgeKind.SECRET:
        return _without_secrets(record, actor, purge)
    if isinstance(record, PageChange):
        return None if _as_memory(record).session == purge.session else record
    return without_session(record, purge.session)


def _without_quotes(telling: Telling, purge: Purge) -> Telling:
    """Return what an agent was told before the purge was done, without what that takes from the things it quotes."""

    def is_purged(part: Part) -> bool:
        return part.id in purge.memories or purge.session in part.sources

    if purge.what is PurgeKind.SECRET:
        return erased(telling, Eraser(secrets_in(msgspec.json.encode(texts_of(telling)), purge.imprints)))
    return telling.without(is_purged, MARK)


def _is_purged_memory(record: object, purge: Purge) -> bool:
    """Return whether it is a memory that the purge took. The same text, saved anew, has the same id and may stay."""
    if not isinstance(record, Memory | PageChange) or record.id not in purge.memories:
        return False
    return _as_memory(record).created < purge.made


def _without_secrets(record: Any, actor: Actor, purge: Purge) -> Any:
    """Return a record without the secrets that the purge's fingerprints find in it, as far as the purge reaches."""
    if purge.only_in and getattr(record, "id", "") not in purge.only_in:
        return record
    texts = texts_of(record)
    secrets = secrets_in(msgspec.json.encode(texts), purge.imprints) if texts else set()
    if not secrets:
        return record
    writers = {record.author, record.saved_by.user, actor.user} if isinstance(record, Memory) else {actor.user}
    if purge.only_own and writers != {purge.by}:
        secrets = set(filter(is_evident_secret, secrets))
    if isinstance(record, Memory | PageChange):
        is_shared = _as_memory(record).scope is not Scope.PERSONAL
    else:
        is_shared = isinstance(record, UpstreamRecord)
    if not purge.reaches("" if is_shared else actor.user):
        return record
    new = erased(record, Eraser(secrets))
    if isinstance(record, PageChange) and record.found:  # Its file stays as it is, and so out of git.
        return replace(new, path=record.path, redacted=record.redacted or new.page != record.page)
    return new


def _as_memory(record: Memory | PageChange) -> Memory:
    if isinstance(record, Memory):
        return record
    return pages.parse(record.page, Memory(id=record.id, project=record.project, title="", text="", created=now()))
