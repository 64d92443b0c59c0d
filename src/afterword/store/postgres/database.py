"""Connects to PostgreSQL, and turns its errors into Afterword's."""

import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import Int8BinaryDumper

from afterword.model.errors import Invalid, Unavailable
from afterword.store.postgres.dialect import bind_values, first_value, translate
from afterword.store.postgres.pipeline import Pipeline
from afterword.store.postgres.pool import Connection, Pool
from afterword.store.sql.database import Row, Values

_READ_CONNECTIONS = 8
_LOCK_CONNECTIONS = 12
_WRITE_CONNECTIONS = 20
# For vectors, and for long reads.
_OTHER_CONNECTIONS = 8
_DEFAULTS = {
    "application_name": "afterword",
    "connect_timeout": 5,
    # Without these, a call to a machine that has vanished waits for a quarter of an hour.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
_CONNECTION_SETUP = """
SELECT set_config('search_path', 'afterword_index, afterword, ' || coalesce(
    (SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'), 'public'), false);
-- Each query is written for an index, and statistics lag behind a project that has just grown.
SET enable_seqscan = off;
SET jit = off;
-- A server that vanishes or freezes must let go of its locks.
SET tcp_keepalives_idle = 10;
SET tcp_keepalives_interval = 5;
SET tcp_keepalives_count = 3;
SET idle_in_transaction_session_timeout = '30s';
SET default_transaction_isolation = 'read committed';
SET client_encoding = 'UTF8';
-- An acknowledged write must be on disk, whatever the cluster's default.
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
"""
_URL_FIX = "Write it like postgresql://user:password@host:5432/database, with any @, / or % in the password %-encoded."
_FIXES_BY_CAUSE = {
    "lock timeout": "Another server may be reindexing, or merging projects. Try again.",
    "resolve host": "Correct the host in `database_url`.",
    "refused": "Check that it runs, and the host and port in `database_url`.",
    "password": "Correct the user and the password in `database_url`.",
    "pg_hba": "Let this machine in, in the database's pg_hba.conf.",
    'role "': "Create that role, or correct the user in `database_url`.",
    "does not exist": "Create it with `createdb`, or correct its name in `database_url`.",
    "too many": "Raise its `max_connections`, or run fewer servers.",
}
_UNWRITABLE = (errors.ReadOnlySqlTransaction, errors.InsufficientPrivilege, errors.IdleInTransactionSessionTimeout)


class PgDatabase:
    """One database, and its pools of connections."""

    def __init__(self, url: str) -> None:
        self._parameters: dict[str, Any] = _DEFAULTS | _parse_url(url)
        host, port, name = (self._parameters.get(key) for key in ("host", "port", "dbname"))
        # Without the password.
        self.label = f"{host or 'localhost'}{f':{port}' if port else ''}/{name or ''}"
        # A wrong URL is reported here, and not in a pool's thread.
        self.connect().close()
        # Apart, so that those who wait for a lock cannot take the connections that its holder needs.
        self._reads = Pool(self._connect_for_pipeline, _READ_CONNECTIONS, self.label)
        self._locks = Pool(self.connect, _LOCK_CONNECTIONS, self.label)
        self._writes = Pool(self._connect_for_writes, _WRITE_CONNECTIONS, self.label)
        self._others = Pool(self.connect, _OTHER_CONNECTIONS, self.label)
        self._pipelines: dict[Connection, Pipeline] = {}

    def connect(self, purpose: str = "") -> Connection:
        """Open a connection outside the pools. Its purpose is added to its `application_name`."""
        parameters = dict(self._parameters)
        parameters["application_name"] += f" {purpose}".rstrip()
        with self.translate_errors():
            try:
                connection = psycopg.connect(**parameters, autocommit=True, cursor_factory=psycopg.RawCursor)
            except (psycopg.ProgrammingError, UnicodeError):
                raise Invalid("`database_url` has a host or an option that is malformed.", fix=_URL_FIX) from None
            # Otherwise each size of number would make a statement of its own.
            connection.adapters.register_dumper(int, Int8BinaryDumper)
            connection.execute(_CONNECTION_SETUP)
        return connection

    def _connect_for_pipeline(self) -> Connection:
        connection = self.connect()
        # When psycopg drops the statements that it has prepared, it drops all others too.
        connection.prepare_threshold = None
        for closed in [each for each in list(self._pipelines) if each.closed]:
            self._pipelines.pop(closed, None)
        self._pipelines[connection] = Pipeline(connection)
        return connection

    def _connect_for_writes(self) -> Connection:
        connection = self._connect_for_pipeline()
        with self.translate_errors():
            connection.execute("SET plan_cache_mode = force_generic_plan")
        return connection

    def read(self, sql: str, values: Values = (), *, planned_anew: bool = False) -> list[Row]:
        """Run a query on a pooled connection. With `planned_anew`, no prepared statement is used."""
        with self.translate_errors(), self._reads.connection() as connection:
            if planned_anew:
                return PgConnection(connection).execute(sql, values, prepare=False).fetchall()
            return self._pipelines[connection].read(sql, values)

    @contextmanager
    def transaction(self) -> Iterator["PgConnection"]:
        """Lend a connection inside a transaction."""
        with self.connection() as connection, PgConnection(connection) as db:
            yield db

    @contextmanager
    def pipeline(self) -> Iterator[Pipeline]:
        """Lend a connection for writing. What is queued is sent at the end, and after an error rolled back."""
        with self.translate_errors(), self._writes.connection() as connection:
            pipeline = self._pipelines[connection]
            try:
                yield pipeline
                pipeline.send()
            finally:
                pipeline.roll_back()

    @contextmanager
    def snapshot(self) -> Iterator["PgConnection"]:
        """Open a snapshot for a long read, which holds up no writer."""
        with self.transaction() as db:
            db.connection.execute(
                """SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
                   SET LOCAL idle_in_transaction_session_timeout = '10min'"""
            )
            yield db

    @contextmanager
    def for_locks(self) -> Iterator[Connection]:
        """Lend a connection on which to wait for locks, and hold them."""
        with self.translate_errors(), self._locks.connection() as connection:
            yield connection

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """Lend a connection for vectors or a long read."""
        with self.translate_errors(), self._others.connection() as connection:
            yield connection

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Turn psycopg's errors into ours, each with its fix."""
        try:
            yield
        except (psycopg.DataError, errors.ProgramLimitExceeded) as error:
            raise _invalid_data_error(error) from error
        except (errors.UndefinedTable, errors.UndefinedColumn) as error:
            fix = "If a newer Afterword has upgraded it, upgrade this server too. If not, run `afterword reindex`."
            raise Unavailable(f"The database at {self.label} lacks a table or column.", fix=fix) from error
        except (psycopg.OperationalError, psycopg.InterfaceError, *_UNWRITABLE) as error:
            cause = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip().rstrip(".")
            fix = next(
                (fix for sign, fix in _FIXES_BY_CAUSE.items() if sign in cause),
                "Check that it runs, and `database_url`.",
            )
            raise Unavailable(f"The database at {self.label} cannot be used: {cause}.", fix=fix) from error

    def close(self) -> None:
        for pool in (self._reads, self._locks, self._writes, self._others):
            pool.close()


class PgConnection:
    """One connection, as the shared SQL's `Writer`."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._transactions: list[AbstractContextManager[object]] = []

    def execute(self, sql: str, values: Values = (), /, *, prepare: bool = True) -> "_Rows":
        statement, names = translate(sql)
        try:
            cursor = self.connection.execute(statement, bind_values(values, names), prepare=prepare, binary=True)
        except (psycopg.DataError, errors.ProgramLimitExceeded) as error:
            raise _invalid_data_error(error) from error
        return _Rows(cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else [])

    def read(self, sql: str, values: Values = ()) -> list[Row]:
        return self.execute(sql, values).fetchall()

    def executemany(self, sql: str, rows: Iterable[Values], /) -> None:
        statement, names = translate(sql)
        rows = list(rows)
        if len(rows) == 1:
            self.execute(sql, rows[0])
        elif rows:
            try:
                self.connection.cursor().executemany(statement, [bind_values(row, names) for row in rows])
            except (psycopg.DataError, errors.ProgramLimitExceeded) as error:
                raise _invalid_data_error(error) from error

    def __enter__(self) -> "PgConnection":
        transaction = self.connection.transaction()
        transaction.__enter__()
        self._transactions.append(transaction)
        return self

    def __exit__(self, kind: Any, error: Any, trace: Any, /) -> bool | None:
        return self._transactions.pop().__exit__(kind, error, trace)


class _Rows:
    """The rows of a statement, as the shared SQL's `Rows`."""

    def __init__(self, rows: list[Row]) -> None:
        self._rows = rows

    @property
    def get(self) -> Any:
        return first_value(self._rows)

    def fetchall(self) -> list[Any]:
        return self._rows


def _parse_url(url: str) -> dict[str, Any]:
    """Return a URL's connection parameters.

    No message repeats the URL, nor libpq's words about it, since it may hold a password.
    """
    scheme, _, rest = url.strip().partition("://")
    if scheme not in ("postgresql", "postgres") or rest.count("@") > 1:
        raise Invalid("`database_url` is not a PostgreSQL URL.", fix=_URL_FIX)
    try:
        parameters = conninfo_to_dict(url.strip())
    except (psycopg.Error, UnicodeError):
        raise Invalid("`database_url` cannot be understood.", fix=_URL_FIX) from None
    ports = str(parameters.get("port", "")).split(",")
    are_ports = all(re.fullmatch("[0-9]{0,5}", port) and 0 < int(port or 1) < 2**16 for port in ports)
    if not are_ports or "@" in str(parameters.get("dbname", "")):
        raise Invalid("`database_url` has no usable port or database.", fix=_URL_FIX)
    return parameters


def _invalid_data_error(error: psycopg.Error) -> Invalid:
    cause = error.diag.message_primary or type(error).__name__
    return Invalid(f"The database cannot hold that: {cause[:200]}.", fix="Shorten its names and paths.")
