"""What the commands on memories share: a memory's route, and its description in words."""

import difflib

from afterword.cli.replies import Memory
from afterword.cli.terminal import cyan
from afterword.model.errors import NotFound
from afterword.text.strings import clip

_COMPARED_FIELDS = ("status", "type", "key", "confidence", "importance", "pinned", "expires", "max_length")


def memory_route(id: str) -> str:
    """Return a memory's REST path. An id that could change the path is refused."""
    if not (id.isascii() and id.isalnum()):
        raise NotFound(f"There is no memory {id!r}.", fix="Find its id with a search.")
    return f"/v1/memories/{id}"


def describe_links(memory: Memory) -> list[str]:
    """Return a sentence for each memory that this one supersedes or contradicts."""
    verbs = {"supersedes": "It supersedes {}.", "contradicts": "It contradicts {}."}
    return [verbs[link["type"]].format(link["to"]) for link in memory["links"] if link["type"] in verbs]


def describe_changes(before: Memory | None, after: Memory) -> list[str]:
    """Return the differences between two versions of a memory, as lines. `before` may be None."""
    if before is None:
        return [f"+ {line}" for line in after["text"].splitlines()]
    old, new = dict(before), dict(after)
    fields = [f"{name}: {old[name]} → {new[name]}" for name in _COMPARED_FIELDS if old[name] != new[name]]
    fields += [f"its {name} changed" for name in ("anchors", "links") if old[name] != new[name]]
    lines = list(difflib.unified_diff(before["text"].splitlines(), after["text"].splitlines(), n=0, lineterm=""))[2:]
    return fields + [f"{line[0]} {line[1:]}" for line in lines if not line.startswith("@@")]


def format_memory_line(memory: Memory) -> str:
    """Return a memory's id, status, type and the start of its text."""
    text = memory["title"] if memory["type"] == "session" else clip(memory["text"], 160)
    return f"{cyan(memory['id'])}  {memory['status']} {memory['type']}: {text}"
