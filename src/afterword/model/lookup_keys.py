"""Lookup keys: the exact strings by which memories are found without a search."""

import posixpath

from afterword.model.episode_status import EpisodeStatus
from afterword.model.memory import LIVE, LinkType, Memory, MemoryType, Origin
from afterword.model.native_memory import native_agent
from afterword.model.statement import statement
from afterword.text.entities import EntityKind, entities, in_phrases

SLOT = "slot"
PREFERENCE = "preference"
ANCHORED = "anchored"
CONTESTED = "contested"
KEYED = "keyed"
LESSON = "lesson"
WORKFLOW = "workflow"
OPEN_EPISODE = "open episode"
_MAX_FILES = 20
_ABOUT_COMMANDS = (MemoryType.LESSON, MemoryType.WORKFLOW, MemoryType.ARCHITECTURE)
_NOT_CLAIMS = (MemoryType.SESSION, MemoryType.EPISODE, MemoryType.TASK, MemoryType.BUG, MemoryType.WORKFLOW)


def of_key(key: str) -> str:
    """Return the lookup key of the memories with this `key`, in any case."""
    return f"key {key.casefold()}"


def of_file(path: str) -> str:
    """Return the lookup key of the memories about a file. It has only the file's name, which a move keeps."""
    return f"file {posixpath.basename(path)}"


def of_program(program: str) -> str:
    """Return the lookup key of the lessons about a program."""
    return f"program {program}"


def of_fix(command: str) -> str:
    """Return the lookup key of the lessons whose fix is this command."""
    return f"fix {command}"


def of_native_memory(agent: str) -> str:
    """Return the lookup key of the memories from an agent's native memory."""
    return f"native {agent}"


def of_episode(turn: str) -> str:
    """Return the lookup key of the episodes' pages that begin with this turn."""
    return f"episode {turn}"


def of_source(event: str) -> str:
    """Return the lookup key of the memories that came from this event alone."""
    return f"source {event}"


def of_gist(gist: str) -> str:
    """Return the lookup key of the memories with this `Statement.gist`."""
    return f"gist {gist}"


def of_frames(memory: Memory) -> list[str]:
    """Return the lookup keys that a memory shares with those that contradict it.

    Tasks and bugs have none, since two of them do not contradict each other.
    """
    if memory.trigger or memory.slot or memory.type in _NOT_CLAIMS:
        return []
    return [f"frame {frame}" for frame in statement(memory.text).frames()]


def named_files(memory: Memory) -> list[str]:
    """Return the files that a memory's text is about. A list of many files is about none of them."""
    if memory.origin is Origin.TOOL and memory.type in _ABOUT_COMMANDS:
        return []
    named = [each.name for each in entities(memory.text[:2000]) if each.kind is EntityKind.FILE]
    return named if len(named) <= 3 else []


def lookup_keys_of(memory: Memory) -> set[str]:
    """Return all the lookup keys under which a memory is indexed. Only an episode's page has any once it is retired."""
    if memory.episode:
        is_open = memory.status in LIVE and memory.episode.status is EpisodeStatus.OPEN
        return {of_episode(memory.episode.id), *([OPEN_EPISODE] if is_open else [])}
    if memory.type is MemoryType.SESSION or memory.status not in LIVE:
        return set()
    if memory.slot:
        return {SLOT}
    files = [
        *(anchor.file for anchor in memory.anchors[:_MAX_FILES]),
        *named_files(memory),
    ]
    found = {of_gist(statement(memory.text).gist), *of_frames(memory), *map(of_file, files)}
    if memory.trigger:
        found |= {of_program(memory.trigger.program), of_fix(memory.trigger.fix)}
    elif memory.type is MemoryType.LESSON:
        found |= {of_program(each.name.split()[0]) for each in in_phrases(memory.text[:2000])}
    if memory.type in (MemoryType.LESSON, MemoryType.WORKFLOW):
        found.add(LESSON if memory.type is MemoryType.LESSON else WORKFLOW)
    if agent := native_agent(memory):
        found.add(of_native_memory(agent))
    if memory.session and len(memory.events) == 1:
        found.add(of_source(memory.events[0]))
    if memory.anchors:
        found.add(ANCHORED)
    if any(link.type is LinkType.CONTRADICTS for link in memory.links):
        found.add(CONTESTED)
    if memory.key:
        found |= {of_key(memory.key), KEYED}
    if memory.type is MemoryType.PREFERENCE and memory.origin is Origin.PERSON:
        found.add(PREFERENCE)
    return found
