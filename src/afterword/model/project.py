"""Records of projects: their ids, aliases, checkouts, renamings, mergers and splits."""

from datetime import datetime

from msgspec import Struct

from afterword.model.versioned_record import VersionedRecord

MAX_NAME = 200


class Project(Struct, frozen=True, tag="project", tag_field="record"):
    """A project. Its id never changes, and its name may."""

    id: str
    name: str


class Alias(Struct, frozen=True, omit_defaults=True, tag="alias", tag_field="record"):
    """A key, such as a path or a remote, by which a project is found.

    Points `key` at a project, or with an empty one at none, provided that it pointed at `previous` until now.
    """

    key: str
    project: str
    previous: str | None = None


class Renaming(Struct, frozen=True, tag="renaming", tag_field="record"):
    """A record that a project got a new name."""

    project: str
    name: str


class Merger(Struct, frozen=True, tag="merger", tag_field="record"):
    """A record that one project was merged into another. All that was the project's is `into`'s from here on."""

    project: str
    into: str


class Split(Struct, frozen=True, kw_only=True, tag="split", tag_field="record"):
    """A record that these sessions and memories of the project are `into`'s from here on.

    Copies of the sessions' events come just before it. So either project can be purged, and the other stays whole.
    """

    project: str
    into: str
    # Each session's id, with that of its page. Where that is empty, the page is to be written anew.
    sessions: dict[str, str]
    memories: tuple[str, ...]


class KnownCheckout(VersionedRecord, frozen=True, kw_only=True, tag="checkout"):
    """A checkout of the project as it was last seen, by which a change of remote or of repository is noticed."""

    path: str
    is_repository: bool
    remote: str = ""
    # The folder's inode, and when it was first seen.
    inode: int = 0
    seen: datetime | None = None
    # One of its commits. A repository without a remote is known by that after it has been copied or restored.
    commit: str = ""
    # The project that had the path before this repository was made there.
    replaced: str = ""
    # The project that it left by getting a remote of its own, and whether its sessions are still there.
    parted_from: str = ""
    is_move_owed: bool = False
    # When it replaced or left that project.
    since: datetime | None = None
    # The person gave it a project of its own, whatever its remote.
    was_split: bool = False


class Checkout(Struct, frozen=True, kw_only=True):
    """What a folder on this machine says about the project it belongs to."""

    root: str
    # The checkout that a linked worktree came from; otherwise the root.
    main_root: str
    branch: str = ""
    # The folder at its top that holds the one which was examined; empty for the root itself.
    top_folder: str = ""
    remote: str = ""
    # The remote before aliases were resolved, by which format 1 knew it.
    written_remote: str = ""
    # Git could not be asked, which is not to be taken for a remote that was removed.
    is_remote_unknown: bool = False
    # The checkout's file or folder that this process was not allowed to read, if any.
    denied: str = ""
    # Tells this clone from one made later at the same path, and survives a move.
    clone: str = ""
    is_repository: bool = False
    # When the repository was made or cloned, in seconds since 1970. It is 0 if that is not known.
    created: float = 0
    # The project that `.afterword.toml` names, when that file was written, and whether it is below the root.
    declared_name: str = ""
    declared_at: float = 0
    declares_subfolder: bool = False
