"""The `Importable` type: where an agent keeps its past sessions, and how they are recognised."""

from collections.abc import Callable, Iterator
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
    # It may add a record of what only the file's place tells.
    read: Callable[[Path], Iterator[Payload]] = file_records
    # Without it, a tool call that a hook delivered is known by what it did.
    hooks_give_call_ids: bool = True
    # The stop hook delivers all that was said in the turn, as one text.
    hooks_join_replies: bool = False

    def transcripts_folder(self, config_folder: Path) -> Path:
        """Return the folder that holds the transcripts."""
        return config_folder / self.folder if isinstance(self.folder, str) else self.folder()
