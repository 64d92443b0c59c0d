"""Renders a project's index and the wiki's front page. Nothing in them changes with the time of writing."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter

from afterword.model.episode_status import EpisodeStatus
from afterword.model.memory import Memory, MemoryType, Scope, Status
from afterword.store import page as pages
from afterword.store.navigation.generated import INDEX, PERSONAL_INDEX, relative_link, with_checksum
from afterword.store.sql.entries import WIKI
from afterword.store.sql.system_queries import SystemQueries
from afterword.text.markdown import escape

MAX_LISTED = 30
_OPEN_WORK, _PINNED, _RECENT = "Open work", "Pinned", "Recent episodes"
_SECTIONS = {
    "Rules": (MemoryType.PREFERENCE, MemoryType.WORKFLOW, MemoryType.PATTERN),
    "Decisions": (MemoryType.DECISION,),
    "Lessons": (MemoryType.LESSON, MemoryType.BUG),
    "Architecture": (MemoryType.ARCHITECTURE,),
    "Facts and notes": (MemoryType.FACT, MemoryType.BELIEF, MemoryType.TASK, MemoryType.NOTE),
}
_NOTE = "Afterword keeps this page current until you edit it. To hand it back, delete it."
_PERSONAL_NOTE = "It names personal pages, so it stays out of git."
_SHARED_NOTE = f"It names only what is shared: `{PERSONAL_INDEX}`, which stays out of git, has your own work too."
# By heading: its memories, and one more if there are more than are listed.
Sections = Mapping[str, Sequence[Memory]]


def read_sections(reader: SystemQueries, project: str, user: str) -> Sections:
    """Return what a project's index lists: what is shared and, if a user is named, what is personal to them."""
    limit = MAX_LISTED + 1
    open_work = reader.open_episodes(project, user, limit)
    episodes = reader.newest_pages(project, user, MemoryType.EPISODE, len(open_work) + limit)
    pinned = reader.pinned_pages(project, user, limit)
    sections = {_OPEN_WORK: _last_active_first(open_work), _PINNED: pinned}
    for heading, types in _SECTIONS.items():
        found = (each for type in types for each in reader.newest_pages(project, user, type, len(pinned) + limit))
        unpinned = (each for each in found if not each.pinned)
        sections[heading] = sorted(unpinned, key=attrgetter("created", "id"), reverse=True)
    ended = (each for each in episodes if each.episode and each.episode.status is not EpisodeStatus.OPEN)
    sections[_RECENT] = _last_active_first(ended)
    return {heading: memories[:limit] for heading, memories in sections.items() if memories}


def project_index(name: str, path: str, sections: Sections, scope: Scope, *, has_personal_twin: bool = False) -> bytes:
    """Return the index that goes at a path in the wiki."""
    blocks = []
    for heading, memories in sections.items():
        blocks += [f"## {heading}", "\n".join(_line(memory, path) for memory in memories[:MAX_LISTED])]
        if len(memories) > MAX_LISTED:
            blocks.append(f"These are the {MAX_LISTED} newest. The rest are in the folders beside this page.")
    note = _PERSONAL_NOTE if scope is Scope.PERSONAL else _SHARED_NOTE if has_personal_twin else ""
    return _index(name, scope, blocks, note)


def front_page(folders: Mapping[str, str], scope: Scope) -> bytes:
    """Return the wiki's own index, given each project's folder by its name."""
    lines = (f"- {relative_link(name, f'{folders[name]}/{INDEX}', INDEX)}" for name in sorted(folders, key=str.lower))
    return _index("Projects", scope, ["\n".join(lines)], "")


def _index(title: str, scope: Scope, blocks: Sequence[str], note: str) -> bytes:
    front = pages.dump({"type": "index", "title": title, "status": "active", "scope": scope.value, "origin": "tool"})
    body = "\n\n".join([f"# {escape(title)}", *blocks, "---", f"{_NOTE} {note}".strip()])
    return with_checksum(f"---\n{front}checksum: ''\n---\n\n{body}\n".encode())


def _last_active_first(episodes: Iterable[Memory]) -> list[Memory]:
    return sorted(episodes, key=lambda each: (each.episode and each.episode.last_active, each.created), reverse=True)


def _line(memory: Memory, index: str) -> str:
    """Return a list item that links to the memory, with what a reader should know before trusting its title."""
    notes = [
        str(memory.episode.last_active) if memory.episode else "",
        "dropped" if memory.episode and memory.episode.status is EpisodeStatus.DROPPED else "",
        "stale" if memory.status is Status.STALE else "",
        f"until {memory.expires:%Y-%m-%d}" if memory.expires else "",
    ]
    line = f"- {relative_link(memory.title, memory.path.removeprefix(f'{WIKI}/'), index)}"
    return f"{line} ({', '.join(filter(None, notes))})" if any(notes) else line
