"""Reads Codex's notes, as version 0.177 keeps them: one `memories/MEMORY.md` for all projects.

It has a group for each family of tasks, which names the sessions and the working folders that it was drawn from. The
summary beside it names neither.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from afterword.agents.codex import AGENT
from afterword.agents.payload import Payload
from afterword.importers.documents import read_text, sections
from afterword.importers.native.source import NativeNote, NativeSource, Target, list_items, modified
from afterword.importers.upsert import Draft
from afterword.model.errors import Invalid
from afterword.model.memory import MemoryType
from afterword.text.strings import digest

_FILE = "MEMORY.md"
_TYPES = {
    "user preferences": MemoryType.PREFERENCE,
    "reusable knowledge": MemoryType.FACT,
    "failures and how to do differently": MemoryType.LESSON,
}
# Any heading of the top level ends a group, so that nothing is taken for a part of the one before.
_GROUP_START = re.compile(r"(?im)^(?=# |#+ *Task Group\b)")
_GROUP_NAME = re.compile(r"(?i)#+ *Task Group:? *(.*)")
_APPLIES_TO = re.compile(r"^applies_to: *cwd=([^;\n]*)", re.MULTILINE)
_FIELD = re.compile(r"\b(cwd|updated_at|thread_id)=(.*?)(?=, |\) *$|$)")
_SEPARATOR = re.compile(r", *| (?:and|or|\+|\|) ")
_TASK_MARKS = re.compile(r" *\[Task \d[\d, ]*\]")


def _read(folder: Path, target: Target) -> Iterator[NativeNote]:
    with suppress(Invalid):
        for group in _GROUP_START.split(read_text(folder / _FILE).replace("\N{NO-BREAK SPACE}", " ")):
            rollouts = [Payload(dict(_FIELD.findall(line))) for line in group.splitlines() if _is_rollout(line)]
            if _GROUP_NAME.match(group) and _is_about(target, group, rollouts):
                yield from _notes(folder / _FILE, group, rollouts)


def _is_rollout(line: str) -> bool:
    """Return whether the line names a session that its group was drawn from."""
    return "rollout_summaries/" in line and ("cwd=" in line or "thread_id=" in line)


def _is_about(target: Target, group: str, rollouts: list[Payload]) -> bool:
    """Return whether all of a group's sessions were the project's or, if it names none, all of its folders are."""

    def owns(written: str) -> bool:
        folder = os.path.expanduser(written.strip(" `'\""))
        return os.path.isabs(folder) and target.owns(folder)

    def ran_here(rollout: Payload) -> bool:
        # The worktree of a known session may be gone by now.
        project = target.store.project_of_session(AGENT.name, rollout.text("thread_id"))
        return project == target.project if project else owns(rollout.text("cwd"))

    if rollouts:
        return all(map(ran_here, rollouts))
    named = _APPLIES_TO.search(group)
    return named is not None and all(map(owns, _SEPARATOR.split(named[1])))


def _notes(file: Path, group: str, rollouts: list[Payload]) -> Iterator[NativeNote]:
    """Yield a note for each item of a group's preferences, knowledge and failures."""
    name = _GROUP_NAME.findall(group)[0].strip()
    times = tuple(filter(None, (each.time("updated_at") for each in rollouts))) or (modified(file),)
    sessions = tuple(filter(None, (each.text("thread_id") for each in rollouts)))
    for heading, body in sections(group):
        if type := _TYPES.get(heading.casefold().rstrip(": ")):
            for item in list_items(_TASK_MARKS.sub("", body)):
                draft = Draft(id=f"{file}#{digest(item)}", text=f"{item} (On: {name})", type=type, time=max(times))
                yield NativeNote(draft, file, times, sessions, names_all_sessions=0 < len(sessions) == len(rollouts))


SOURCE = NativeSource(
    agent=AGENT,
    folders=lambda _: [f"{AGENT.config_folder()}/memories"],
    files=lambda folder: [folder / _FILE],
    read=_read,
)
