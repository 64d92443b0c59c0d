"""Copies or writes a journal into another folder."""

from collections.abc import Iterable
from contextlib import closing
from itertools import islice
from pathlib import Path

from afterword.store.backups import link_or_copy
from afterword.store.local.journal import Journal, Position
from afterword.store.sql.entries import Entry


def copy_journal(journal: Journal, end: Position, folder: Path) -> None:
    """Copy the journal up to `end`. It may be appended to meanwhile, but not rewritten."""
    folder.mkdir()
    for path in (journal.path(segment) for segment in journal.segments() if segment < end.segment):
        link_or_copy(path, folder / path.name)
    last = journal.path(end.segment)
    (folder / last.name).write_bytes(last.read_bytes()[: end.offset])


def write_journal(entries: Iterable[Entry], folder: Path) -> None:
    """Write the entries as a journal in `folder`."""
    waiting = iter(entries)
    with closing(Journal(folder)) as journal:
        while batch := list(islice(waiting, 1000)):
            journal.append(batch)
