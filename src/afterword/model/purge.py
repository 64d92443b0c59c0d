"""Records of purges, the one way to delete something for good. What stays is a tombstone that holds none of it."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from afterword.model.memory import LOCAL_USER
from afterword.model.versioned_record import VersionedRecord
from afterword.text.distinctive_values import is_distinctive
from afterword.text.strings import digest

# What takes the place of a purged secret.
MARK = "[purged]"
# Among the files that a scan names, it stands for PostgreSQL.
DATABASE = "the database"
# A shorter text would be found where it is no secret.
MIN_SECRET_CHARS, MAX_SECRET_CHARS = 6, 4000
MAX_SECRETS = 100
# A secret has one for each way of reading it.
MAX_FINGERPRINTS = 4 * MAX_SECRETS
# Nobody can guess a secret that is this long.
MIN_STRONG_SECRET_BYTES = 32
# Added to the checksum of a fingerprint whose hash is a slow one.
SLOW = 2**32
_Short = Annotated[str, Meta(max_length=200)]


class PurgeKind(StrEnum):
    SECRET = "secret"
    SESSION = "session"
    PROJECT = "project"


class Fingerprint(Struct, frozen=True, omit_defaults=True):
    """Hashes by which a secret can be recognised inside a longer text, and not read."""

    length: Annotated[int, Meta(ge=MIN_SECRET_CHARS, le=6 * MAX_SECRET_CHARS)]
    # With `SLOW` added if the hash is a slow one. A server of format 1 refuses such a number, and so misreads none.
    checksum: Annotated[int, Meta(ge=0, lt=2 * SLOW)]
    salt: _Short
    hash: _Short
    # One bit for each kind of character that a short secret has.
    classes: int = 0

    @property
    def is_slow(self) -> bool:
        return self.checksum >= SLOW


def is_evident_secret(text: str) -> bool:
    """Return whether the text is clearly no ordinary word.

    A fingerprint does not keep its case, so that plays no part.
    """
    return is_distinctive(text.lower())


class Purge(VersionedRecord, frozen=True, kw_only=True, tag="purge"):
    """An order to purge something, which stays as its tombstone."""

    what: PurgeKind
    # A project's id. Only a secret can be purged from all of them.
    within: str = ""
    session: str = ""
    imprints: Annotated[tuple[Fingerprint, ...], Meta(max_length=MAX_FINGERPRINTS)] = ()
    # The ids of the only memories and versioned records from which the secrets go.
    only_in: tuple[str, ...] = ()
    # The ids of the memories that go whole: those that a session saved, and once it is under way, all that it takes.
    memories: tuple[str, ...] = ()
    by: str = LOCAL_USER
    # It leaves alone what is personal to other users, and takes only an evident secret out of what they share.
    only_own: bool = False
    made: datetime
    # The projects whose upstream servers are to purge it too.
    for_homes: tuple[str, ...] = ()
    # By project, the users who had any of it. An empty name stands for all of them.
    found: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    done: bool = False

    @property
    def audit_text(self) -> str:
        subject = f"session {self.session}" if self.session else f"a {self.what}"
        return f"{subject}, done" if self.done else ""

    def reaches(self, owner: str) -> bool:
        """Return whether the purge applies to what this user owns. `owner` is empty for what is shared."""
        return not self.only_own or owner in ("", self.by)

    def for_project(self, project: str) -> "Purge":
        """Return the purge as another server is to get it: for that project alone, and still to be carried out."""
        return Purge(
            id=self.id if self.within else digest(self.id, project, length=12),
            what=self.what,
            within=project,
            session=self.session,
            imprints=self.imprints,
            only_in=self.only_in,
            memories=self.memories if self.what is PurgeKind.SESSION else (),
            by=self.by,
            only_own=self.only_own,
            made=self.made,
        )


class Traces(Struct, kw_only=True):
    """What a purge takes out or changes."""

    projects: list[str] = []
    events: int = 0
    # By id, each with its title as it may be shown.
    memories: dict[str, str] = {}
    board_entries: int = 0
    # The briefs, hints and notices in the record of what agents were told.
    tellings: int = 0
    wiki_files: int = 0
    git_commits: int = 0


class Purged(Struct, kw_only=True):
    """The result of a purge."""

    traces: Traces
    # The files that the byte scan still found it in.
    left: list[str] = []
    # The remotes of the wiki's repository, which keep the old history.
    git_remotes: list[str] = []
