"""The checks that only the local store needs: a snapshot of its index to verify, its pages, and git."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

from afterword.store.history import GitFailed, History
from afterword.store.local.folder import WikiFolder
from afterword.store.sql.database import Row, Values
from afterword.store.sql.system_queries import SystemQueries
from afterword.text.strings import counted


class IndexSnapshot:
    """An index as it was at the first read."""

    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection

    def read(self, sql: str, values: Values = ()) -> list[Row]:
        return self._connection.execute(sql, values).fetchall()


@contextmanager
def open_snapshot(path: Path) -> Iterator[IndexSnapshot]:
    """Open an index read-only, in one transaction."""
    with closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)) as connection, connection:
        yield IndexSnapshot(connection)


def wiki_problems(root: Path, index: SystemQueries) -> Iterator[str]:
    """Yield a sentence if files differ from the index, and one if the git repository is damaged."""
    folder = WikiFolder(root)
    # In this order, so that a page that is saved meanwhile is known to be waiting.
    known = index.known_files()
    waiting = {state.path for state in index.unsynced_pages()}
    differing = [path for path, file in known.items() if path not in waiting and folder.hash(path) != file.expected]
    if differing:
        what = f"{counted(len(differing), 'page')} in {root} could not be taken in, such as {differing[0]}."
        yield f"{what} `afterword status` says why."
    try:
        if (root / ".git").exists():
            History(root).git("fsck", "--no-dangling", "--no-progress", timeout=None)
    except GitFailed as error:
        fix = "Move its .git away, and a new history begins; `afterword history` has every version still."
        yield f"The git repository in {root} is damaged: {error}. {fix}"
