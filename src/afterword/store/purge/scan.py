"""The byte scan that ends a purge: every file of the data dir, and every object of each git repository in it."""

import gzip
import os
import subprocess
import zlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import IO

from afterword.model.purge import MAX_SECRET_CHARS
from afterword.redaction.eraser import pattern_for_any
from afterword.store.backups import GZIP_MAGIC
from afterword.store.history import git_command
from afterword.support.data_dir import DataDir

_CHUNK_BYTES = 8 * 1024 * 1024
# Enough for a secret in its longest spelling, across two chunks.
_OVERLAP_BYTES = 16 * MAX_SECRET_CHARS


class Scanner:
    """A search for any of some texts in raw bytes."""

    def __init__(self, texts: Collection[str]) -> None:
        self._pattern = pattern_for_any(texts) if texts else None

    def finds(self, data: bytes) -> bool:
        """Return whether the data holds any of the texts, in UTF-16 too."""
        return bool(self._pattern and self._pattern.search(data.replace(b"\0", b"")))

    def places(self, data_dir: DataDir) -> Iterator[Path]:
        """Yield the files and git repositories of the data dir that hold any of the texts, or cannot be read."""
        tops = [path for path in sorted(data_dir.root.iterdir()) if path != data_dir.models] if self._pattern else []
        yield from (path for path in tops if self._finds_in_file(path))
        # A folder of the data dir may be a link to another disk.
        for folder, folders, names in (each for top in tops for each in os.walk(top)):
            if ".git" in (*folders, *names) and self.finds_in_history(Path(folder)):
                yield Path(folder, ".git")
            paths = (Path(folder, name) for name in sorted(names))
            yield from (path for path in paths if self.finds(os.fsencode(path.name)) or self._finds_in_file(path))

    def finds_in_history(self, repository: Path) -> bool:
        """Return whether any object of a git repository holds any of the texts, or cannot be read."""
        if not (self._pattern and (repository / ".git").exists()):
            return False
        command, environment = git_command("cat-file", "--batch", "--batch-all-objects", "--unordered")
        with subprocess.Popen(command, cwd=repository, env=environment, stdout=subprocess.PIPE) as git:
            assert git.stdout
            # Objects that git cannot read are not known to be clean.
            return self._finds_in(git.stdout) or git.wait() != 0

    def _finds_in_file(self, path: Path) -> bool:
        try:
            if not path.is_file() or path.is_symlink():
                return False
            with path.open("rb") as file:
                is_packed = file.peek().startswith(GZIP_MAGIC)  # As a backup is.
                return self._finds_in(gzip.GzipFile(fileobj=file) if is_packed else file)
        except FileNotFoundError:
            return False
        except (OSError, EOFError, zlib.error):  # What cannot be read is not known to be clean.
            return True

    def _finds_in(self, stream: IO[bytes] | gzip.GzipFile) -> bool:
        data = b""
        while chunk := stream.read(_CHUNK_BYTES):
            data = data[-_OVERLAP_BYTES:] + chunk
            if self.finds(data):
                return True
        return False


def absent(texts: Collection[str], lines: Iterable[bytes]) -> set[str]:
    """Return the texts that are in none of the lines."""
    left = {text: Scanner([text]) for text in texts}
    any_left = Scanner(texts)
    for line in lines:
        if any_left.finds(line):
            left = {text: scanner for text, scanner in left.items() if not scanner.finds(line)}
            any_left = Scanner(left)
    return set(left)
