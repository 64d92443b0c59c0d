"""Completes the start of an id to the one whole id that it can stand for."""

from collections.abc import Iterable
from typing import NamedTuple

from afterword.model.errors import ErrorCode, Invalid
from afterword.model.event import Event
from afterword.model.memory import Memory, Origin
from afterword.model.session import Session
from afterword.text.strings import clip

MAX_LISTED = 10
# The most records that a store returns for one prefix.
MAX_MATCHES = 100


class Candidate(NamedTuple):
    """A record whose id may be the one that is meant."""

    id: str
    kind: str
    title: str = ""

    @classmethod
    def of(cls, record: Memory | Event | Session) -> "Candidate":
        if isinstance(record, Memory):
            return cls(record.id, record.type, record.title)
        if isinstance(record, Event):
            return cls(record.id, f"{record.kind} event", record.title or record.text)
        return cls(record.id, "session", f"{record.agent}, {record.last_active.astimezone():%Y-%m-%d %H:%M}")


def complete_id(prefix: str, candidates: Iterable[Candidate], asked_by: Origin) -> str:
    """Return the id of the one candidate that starts with the prefix, or the prefix itself if none does.

    Raises Invalid, with a list of them, if several do and none has the prefix as its whole id.
    """
    found = {each.id: each for each in candidates if prefix and each.id.startswith(prefix)}
    if prefix in found or not found:
        return prefix
    if len(found) == 1:
        return next(iter(found))
    listed = sorted(found.values())[:MAX_LISTED]
    # An agent is given stored text only inside a fence, which an error does not have.
    lines = [f"  {id}  {kind}  {clip(title, 80) if asked_by is Origin.PERSON else ''}" for id, kind, title in listed]
    lines += ["  and more"] if len(found) > len(listed) else []
    cause = f"Several ids start with {clip(prefix, 80)!r}. Give more of the one that you mean:"
    raise Invalid(
        "\n".join([cause, *map(str.rstrip, lines)]),
        code=ErrorCode.AMBIGUOUS_ID,
        candidates=[each.id for each in listed],
    )
