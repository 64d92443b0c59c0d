"""What only the local store has to verify: SQLite's own file, the pages, and git."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

from afterword.store.history import GitFailed, History
from afterword.store.local.folder import WikiFolder
from afterword.store.sql.database import Row, Values
from afterword.store.sql.system_queries import SystemQueries
from afterword.text.strings import counted


class Frozen:
    """An index as it was at the first read."""

    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection

    def read(self, sql: str, values: Values = ()) -> list[Row]:
        return self._connection.execute(sql, values).fetchall()


@contextmanager
def frozen(path: Path) -> Iterator[Frozen]:
    with closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)) as connection, connection:
        yield Frozen(connection)


def wiki_problems(root: Path, index: SystemQueries) -> Iterator[str]:
    folder = WikiFolder(root)
    # In this order, so that a page that is saved meanwhile is known to be waiting.
    known, waiting = index.known_files(), {state.path for state in index.unsynced_pages()}
    if differing := [
        path for path, file in known.items() if path not in waiting and folder.hash(path) != file.expected
    ]:
        what = f"{counted(len(differing), 'page')} in {root} could not be taken in, such as {differing[0]}."
        yield f"{what} `afterword status` says why."
    try:
        if (root / ".git").exists():
            History(root).git("fsck", "--no-dangling", "--no-progress", timeout=None)
    except GitFailed as error:
        fix = "Move its .git away, and a new history begins; `afterword history` has every version still."
        yield f"The git repository in {root} is damaged: {error}. {fix}"
