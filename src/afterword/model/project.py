"""Projects: a minted id, known by its aliases."""

from msgspec import Struct


class Project(Struct, frozen=True, tag="project", tag_field="record"):
    id: str
    name: str


class Alias(Struct, frozen=True, omit_defaults=True, tag="alias", tag_field="record"):
    """Points `key` at a project, provided that it pointed at `previous` until now."""

    key: str
    project: str
    previous: str | None = None


class Renaming(Struct, frozen=True, tag="renaming", tag_field="record"):
    project: str
    name: str


class Merger(Struct, frozen=True, tag="merger", tag_field="record"):
    """All that was the project's is `into`'s from here on."""

    project: str
    into: str


class Checkout(Struct, frozen=True, kw_only=True):
    """What a folder on this machine says about the project it belongs to."""

    root: str
    # The checkout that a linked worktree came from; otherwise the root.
    main_root: str
    branch: str = ""
    remote: str = ""
    # Tells this clone from one made later at the same path, and survives a move.
    clone: str = ""
    declared_name: str = ""
