"""The cards in an export: the board, access lists, opt-outs and tombstones, each as it stands now."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from msgspec.structs import replace

from afterword.model.access import Access
from afterword.model.board import ReadReceipt
from afterword.model.opt_out import OptOut, Pause
from afterword.model.project import KnownCheckout
from afterword.model.purge import Purge, PurgeKind
from afterword.model.session import Saving
from afterword.model.sharing import Sharing
from afterword.model.versioned_record import VersionedRecord
from afterword.store.protocol import UpstreamRecord
from afterword.store.sql.entries import Entry
from afterword.store.sql.system_queries import SystemQueries

# Users, their tokens, and the ties to other servers belong to one server, and only a backup has them.
ExportedRecord = UpstreamRecord | ReadReceipt | KnownCheckout | Saving | Access | OptOut | Pause | Purge
CardKey = tuple[str, str, str]


def card_key(card: VersionedRecord, merged: Mapping[str, str]) -> CardKey:
    return card.kind(), merged.get(card.project, card.project), card.id


def exported_cards(
    reader: SystemQueries, last_entries: Iterable[Entry], projects: set[str], only: str
) -> Iterator[Entry]:
    """Yield each card of the projects as it stands, with the time and the actor of its last entry."""
    merged = reader.merged_projects()
    for entry in last_entries:
        if not isinstance(old := entry.data, ExportedRecord):
            continue
        card = reader.get_record(type(old), old.id, merged.get(old.project, old.project))
        if isinstance(card, Purge):
            card = replace(card, within=merged.get(card.within, card.within))
            # From an imprint a secret can be guessed, so one project's export has only those that it needs.
            is_wanted = not only or only in (card.within, *(merged.get(id, id) for id in card.found))
        elif isinstance(card, Access):
            is_wanted = card.id in projects
        elif isinstance(card, Pause | OptOut):
            is_wanted = isinstance(card, OptOut) or not only
        else:
            is_wanted = card is not None and card.project in projects
        if is_wanted and isinstance(card, ExportedRecord):
            yield replace(entry, data=card)


def placed_card(
    reader: SystemQueries, card: ExportedRecord, projects: Mapping[str, str], new_projects: set[str]
) -> ExportedRecord | None:
    """Return an export's card as it is to be here, or None if it has no place here."""
    if isinstance(card, Purge):
        return None if reader.get_record(Purge, card.id) else _to_be_carried_out(reader, card, projects)
    if isinstance(card, Access):  # A project that was here keeps who may use it.
        return replace(card, id=projects[card.id]) if projects[card.id] in new_projects else None
    if isinstance(card, OptOut | Pause):
        return card
    card = replace(card, project=projects[card.project])
    # A shared project's board is its home's.
    return None if isinstance(card, UpstreamRecord) and reader.sharing(card.project) else card


def is_outdated(
    card: VersionedRecord, stored: VersionedRecord | None, time: datetime, stored_time: datetime | None
) -> bool:
    """Return whether the card that is here already says the same, or is newer."""
    return stored is not None and (card.after(stored) == stored.revised() or bool(stored_time and stored_time >= time))


def _to_be_carried_out(reader: SystemQueries, purge: Purge, projects: Mapping[str, str]) -> Purge:
    """A secret or a session goes from this store too. A whole project is never deleted by an import."""
    homes = tuple(sharing.id for sharing in reader.list_records(Sharing) if sharing.home)
    return replace(
        purge,
        within=projects.get(purge.within, purge.within),
        only_own=purge.only_own or bool(homes),
        for_homes=homes,
        found={},
        done=purge.what is PurgeKind.PROJECT,
    )
