"""Applies commits to the index, which decides each compare-and-set, and builds their journal entries."""

from collections.abc import Mapping

from msgspec.structs import replace

from afterword.model.errors import Conflict
from afterword.model.event import now
from afterword.model.memory import LOCAL_USER, SUMMARY_TYPES, Memory, MemoryType
from afterword.store import page as pages
from afterword.store.sql.commit_queue import QueuedCommit
from afterword.store.sql.entries import Entry, PageChange, PageState
from afterword.store.sql.indexer import Indexer
from afterword.text.strings import slug


def index_commits(group: list[QueuedCommit], indexer: Indexer, *, fatal: type[Exception]) -> list[Entry]:
    """Give each commit its entries or its error, and return the entries for the journal.

    `fatal` is the database's own error, which fails the whole group.
    """
    merged = indexer.projects.merged()
    try:
        # All are tried together first, which costs little more than one.
        with indexer.transaction():
            for commit in group:
                commit.entries, commit.error = _index_commit(commit, indexer, merged), None
    except fatal:
        raise
    except Exception as error:  # One bad commit costs only itself.
        if len(group) > 1:
            return [entry for commit in group for entry in index_commits([commit], indexer, fatal=fatal)]
        group[0].entries, group[0].error = [], error
    return [entry for commit in group for entry in commit.entries]


def _index_commit(commit: QueuedCommit, indexer: Indexer, merged: Mapping[str, str]) -> list[Entry]:
    """Apply a commit's records to the index, and return their entries, less those that repeat earlier ones."""
    moment = now()
    actor_without_folder = replace(commit.actor, folder="")
    entries = []
    for record in commit.records:
        if isinstance(record, Entry):
            if indexer.replay(record):
                entries.append(record)
            continue
        # It was on its way when its project was merged.
        if merged_into := merged.get(getattr(record, "project", "")):
            record = replace(record, project=merged_into)
        data = _page_change(record, indexer) if isinstance(record, Memory) else record
        # The folder is kept only where a split needs it: with a memory's first version.
        actor = commit.actor if isinstance(record, Memory) and record.version == 1 else actor_without_folder
        entry = Entry(moment, actor, data)
        if indexer.apply(entry):
            entries.append(entry)
    return entries


def _page_change(memory: Memory, indexer: Indexer) -> PageChange:
    """Return the journal's record for a memory's next version. Raise Conflict if it is not the next."""
    before = indexer.page(memory.id)
    if memory.version != (before.memory.version if before else 0) + 1:
        raise Conflict(f"Memory {memory.id} was changed meanwhile.", fix="Try again.")
    by_hand = memory.edited_by_hand and not (before and before.memory.edited_by_hand)  # On another server.
    # One that never had a file is not named after what it said while it was personal.
    if before is None or (before.memory.owner not in ("", LOCAL_USER) and not before.expected):
        path = f"{indexer.projects.folder(memory.project)}/{_file_name(memory)}"
    else:
        path = before.path if indexer.has_personal_files else path_once_shared(before, memory)
    # What the page says now, which for a deleted one is not what its memory says.
    page = (
        pages.revise(before.page, pages.parse(before.page, before.memory), memory) if before else pages.render(memory)
    )
    base = before.expected if before else ""
    change = PageChange(id=memory.id, project=memory.project, path=path, page=page, base=base, by_hand=by_hand)
    is_from_elsewhere = memory.last_edit != (before.memory.last_edit if before else None)
    return replace(change, last_edit=memory.last_edit) if is_from_elsewhere else change


def path_once_shared(before: PageState, memory: Memory) -> str:
    """Return the path for a page's next version. One that is being shared is named after its present title."""
    folder, _, name = before.path.rpartition("/")
    is_named_after_a_title = name.endswith(f"-{memory.id}.md")
    if before.memory.owner and not memory.owner and is_named_after_a_title:
        return f"{folder}/{_file_name(memory).partition('/')[2]}"
    return before.path


def _file_name(memory: Memory) -> str:
    day = f"{memory.created:%Y-%m-%d}-" if memory.type in SUMMARY_TYPES else ""
    plural = "" if memory.type is MemoryType.ARCHITECTURE else "s"
    return f"{memory.type}{plural}/{day}{slug(memory.title)}-{memory.id}.md"
