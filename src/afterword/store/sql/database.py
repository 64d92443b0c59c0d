"""What the shared SQL needs of a database.

It is written in what SQLite and PostgreSQL have in common, and in these words, which each database puts in its own:
the placeholders `?`, `?1` and `:name`; `IN ?` for a list; `VALUES (NULL,` for a row's next number; and, for SQLite's
planner alone, `INDEXED BY` and a `+` before a column.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

Row = tuple[Any, ...]
Values = Sequence[Any] | dict[str, Any]
# Characters of a path or a name that are indexed. A PostgreSQL index entry has room for 2,700 bytes.
LONGEST_KEY = 600


class Database(Protocol):
    def read(self, sql: str, values: Values = ()) -> list[Row]: ...


class Rows(Protocol):
    @property
    def get(self) -> Any:
        """The one value, or the one row; None if there is none."""

    def fetchall(self) -> list[Any]: ...


class Writer(Protocol):
    """As a context manager it is a transaction. They nest."""

    def execute(self, sql: str, values: Any = (), /) -> Rows: ...

    def executemany(self, sql: str, rows: Iterable[Any], /) -> object: ...

    def __enter__(self) -> object: ...

    def __exit__(self, kind: Any, error: Any, trace: Any, /) -> bool | None: ...


class Words(Protocol):
    """The inverted index. Each project has terms of its own, so its statistics owe nothing to the others."""

    def add(self, passages: Sequence[tuple[int, int, str]]) -> None:
        """Each a passage's number, its project's, and its terms, with spaces between."""

    def erase(self, passages: Sequence[int]) -> None: ...
