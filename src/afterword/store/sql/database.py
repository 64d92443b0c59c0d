"""What the shared SQL needs of a database.

The SQL is what SQLite and PostgreSQL have in common, plus these forms, which each database translates as it needs:
the placeholders `?`, `?1` and `:name`; `IN ?` for a list; `VALUES (NULL,` for a row's next number; and, for SQLite's
planner alone, `INDEXED BY` and a `+` before a column.

On PostgreSQL, writers to different projects run at once. So a write reads and changes only its own projects' rows,
takes no number from `max`, and leaves `state` alone. Numbers follow the order of commits only within a project.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

Row = tuple[Any, ...]
Values = Sequence[Any] | dict[str, Any]
# Characters of a path or a name that are indexed. A PostgreSQL index entry holds at most 2,700 bytes.
MAX_KEY_CHARS = 600
# Above every row's number.
NO_END = 2**62


class Database(Protocol):
    """A database that can be read."""

    def read(self, sql: str, values: Values = ()) -> list[Row]: ...


class Rows(Protocol):
    """The result of a statement."""

    @property
    def get(self) -> Any:
        """The one value, or the one row; None if there is none."""

    def fetchall(self) -> list[Any]: ...


class Writer(Protocol):
    """A connection that can write. As a context manager it is a transaction, and those nest."""

    def execute(self, sql: str, values: Any = (), /) -> Rows: ...

    def executemany(self, sql: str, rows: Iterable[Any], /) -> object:
        """Run the statement for each row. With `ON CONFLICT DO UPDATE`, no two rows may have the same key."""

    def __enter__(self) -> object: ...

    def __exit__(self, kind: Any, error: Any, trace: Any, /) -> bool | None: ...


class Words(Protocol):
    """The inverted index. Each project has terms of its own, so its statistics do not depend on the others."""

    def add(self, passages: Sequence[tuple[int, int, str]]) -> None:
        """Index passages, each given as its number, its project's number, and its terms with spaces between."""

    def erase(self, passages: Sequence[int]) -> None: ...
