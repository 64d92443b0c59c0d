"""The `Importable` type: where an agent keeps its past sessions, and how they are recognised."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from afterword.agents.payload import Payload
from afterword.agents.transcript_files import file_records


@dataclass(frozen=True)
class Importable:
    """What `afterword import` needs to find and read an agent's transcripts."""

    # Where the agent keeps its transcripts: below its config folder, or wherever a function says.
    folder: str | Callable[[], Path]
    recognises: Callable[[Payload], bool]
    _: KW_ONLY
    # Which files in that folder they are.
    patterns: tuple[str, ...] = ("**/*.jsonl",)
    # Further places, such as an archive or an older version's, given the config folder: each a folder and a pattern.
    other_places: Callable[[Path], Iterable[tuple[Path, str]]] = lambda _: ()
    # The folders that the agent's config lists as worked in, given the config folder.
    known_folders: Callable[[Path], Iterable[str]] = lambda _: ()
    # It may add a record of what only the file's place tells.
    read: Callable[[Path], Iterator[Payload]] = file_records
    # For a database of all sessions: the records of those that have changed since a time, in seconds since 1970.
    read_changed: Callable[[Path, float], Iterator[Payload]] = lambda _path, _since: iter(())
    # Without it, a tool call that a hook delivered is known by what it did.
    hooks_give_call_ids: bool = True
    # The stop hook delivers all that was said in the turn, as one text.
    hooks_join_replies: bool = False
    # An old session that is resumed is written again in a newer format, with other ids. Its events are known by text.
    rewrites_sessions: bool = False

    def places(self, config_folder: Path) -> list[tuple[Path, str]]:
        """Return each folder that holds transcripts, with the pattern of their paths."""
        folder = config_folder / self.folder if isinstance(self.folder, str) else self.folder()
        return [*((folder, pattern) for pattern in self.patterns), *self.other_places(config_folder)]
