"""The parts of the server's JSON replies that several commands read.

The operations' own types are too slow to import here. A test checks these, and each command's own, against them.
"""

from typing import NotRequired, TypedDict


class Actor(TypedDict):
    user: str
    origin: str
    role: NotRequired[str]


class Edit(TypedDict):
    by: Actor
    at: str
    saved_by: Actor


class Anchor(TypedDict):
    hash: NotRequired[str]


class Link(TypedDict):
    type: str
    to: str


class Memory(TypedDict):
    id: str
    project: str
    type: str
    title: str
    text: str
    status: str
    scope: str
    origin: str
    pinned: bool
    anchors: list[Anchor]
    links: list[Link]
    slot: str | None
    max_length: int | None
    created: str
    author: str
    role: str
    last_edit: Edit | None
    expires: str | None
    path: str
    version: int


class Event(TypedDict):
    id: str
    session: str
    agent: str
    kind: str
    time: str
    title: NotRequired[str]
    text: NotRequired[str]
    command: NotRequired[str]
    outcome: NotRequired[str]
    commit: NotRequired[str]
    by_machine: NotRequired[bool]


class Explanation(TypedDict):
    parts: dict[str, float]
    via: NotRequired[str]


class EpisodeName(TypedDict):
    id: str
    title: str


class Result(TypedDict):
    id: str
    type: str
    title: str
    text: str
    score: float
    warnings: list[str]
    project_name: str
    time: str
    agent: NotRequired[str]
    episode: NotRequired[EpisodeName | None]
    author: NotRequired[str]
    role: NotRequired[str]
    last_edit: NotRequired[Edit | None]
    explanation: NotRequired[Explanation | None]


class Results(TypedDict):
    results: list[Result]


class ContextText(TypedDict):
    context: str
