"""Sends statements to PostgreSQL in batches, so that a whole batch costs one round trip.

It calls libpq's pipeline directly. Psycopg's own costs several times as much CPU for each statement.
"""

import select
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from psycopg import errors
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus, Format, TransactionStatus
from psycopg.pq.abc import PGresult

from afterword.store.postgres.dialect import bind_values, first_value, translate, translate_for_rows
from afterword.store.postgres.pool import Connection
from afterword.store.sql.database import Row, Values

_MAX_QUEUED = 2000
# How many rows a statement may have. Each size is prepared apart, on each connection.
_STATEMENT_SIZES = (32, 8, 7, 6, 5, 4, 3, 2, 1)
# A statement's text, and the types of its parameters.
_Signature = tuple[str, tuple[int, ...]]


class Result:
    """The rows of a queued statement. Asking for them sends the queue."""

    def __init__(self, pipeline: "Pipeline") -> None:
        self._pipeline = pipeline
        # None until the statement has succeeded.
        self.rows: list[Row] | None = None

    @property
    def get(self) -> Any:
        return first_value(self.fetchall())

    def fetchall(self) -> list[Any]:
        if self.rows is None:
            self._pipeline.send()
        assert self.rows is not None, "The statement was rolled back."
        return self.rows


class Answer(NamedTuple):
    """One value of a queued query that was asked for many keys at once. Asking for it sends the queue."""

    result: Result
    position: int

    @property
    def get(self) -> Any:
        return self.result.fetchall()[self.position][0]


class _Statement(NamedTuple):
    signature: _Signature
    values: Sequence[Any]
    formats: Sequence[Format] | None
    result: Result


class Pipeline:
    """The shared SQL's `Writer` on one connection. Statements wait in a queue until a result is needed.

    So an error comes from a later call than the one that caused it, and only the whole transaction can be rolled back.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        # The names of the statements that it has prepared.
        self._prepared: dict[_Signature, bytes] = {}
        self._transformer = Transformer(connection)
        self._queue: list[_Statement] = []
        self._read_ahead: dict[str, Result] = {}
        # The insert that comes after the queue, and the rows that `insert` has collected for it.
        self._insert_sql = ""
        self._insert_rows: list[Row] = []

    @property
    def connection(self) -> Connection:
        """The connection, with all that was queued sent."""
        self.send()
        return self._connection

    def execute(self, sql: str, values: Values = (), /) -> Result:
        if result := self._read_ahead.get(sql):
            return result
        self._queue_inserts()
        statement, names = translate(sql)
        bound = bind_values(values, names)
        transformer = self._transformer
        dumped = transformer.dump_sequence(bound, [PyFormat.AUTO] * len(bound))
        return self._add((statement, transformer.types or ()), dumped, transformer.formats)

    def executemany(self, sql: str, rows: Iterable[Row], /) -> None:
        """Queue the statement for each row. Inserts share statements, which costs both sides less CPU."""
        if translate_for_rows(sql, 1):
            for part in _in_statement_sizes(list(rows)):
                self._execute_for_rows(sql, part)
        else:
            for row in rows:
                self.execute(sql, row)

    def insert(self, sql: str, row: Row) -> None:
        """Queue an insert. It shares a statement with those like it that follow at once."""
        if sql != self._insert_sql:
            self._queue_inserts()
        self._insert_sql = sql
        self._insert_rows.append(row)

    def look_up(self, expression: str, keys: Sequence[Row]) -> list[Answer]:
        """Queue an expression for each key. It names the key's texts `column1`, `column2` and so on."""
        answers = []
        for part in _in_statement_sizes(keys):
            sql = f"SELECT {expression} FROM (VALUES (?{', ?' * (len(part[0]) - 1)})) AS keys"
            result = self._execute_for_rows(sql, part)
            answers += [Answer(result, position) for position in range(len(part))]
        return answers

    def _queue_inserts(self) -> None:
        if rows := self._insert_rows:
            self._insert_rows = []
            self.executemany(self._insert_sql, rows)

    def _execute_for_rows(self, sql: str, rows: Sequence[Row]) -> Result:
        """Queue one statement for the rows. It names no types, so that a NULL does not make another statement of it."""
        self._queue_inserts()
        statement = translate_for_rows(sql, len(rows))
        assert statement is not None
        bound = bind_values([value for row in rows for value in row], ())
        formats = [PyFormat.BINARY if type(value) is bytes else PyFormat.TEXT for value in bound]
        dumped = self._transformer.dump_sequence(bound, formats)
        return self._add((statement, ()), dumped, self._transformer.formats)

    def _add(self, signature: _Signature, values: Sequence[Any], formats: Sequence[Format] | None) -> Result:
        if len(self._queue) >= _MAX_QUEUED:
            self.send()
        result = Result(self)
        self._queue.append(_Statement(signature, values, formats, result))
        return result

    def read(self, sql: str, values: Values = ()) -> list[Row]:
        return self.execute(sql, values).fetchall()

    def read_ahead(self, sql: str) -> None:
        """Queue a query without parameters. For the rest of the transaction, it is answered with these rows."""
        self._read_ahead[sql] = self.execute(sql)

    def __enter__(self) -> "Pipeline":
        """Do nothing: all is part of the one transaction."""
        return self

    def __exit__(self, kind: Any, error: Any, trace: Any, /) -> None:
        pass

    def roll_back(self) -> None:
        """Drop what is queued, and roll back what was sent."""
        self._queue = []
        self._insert_rows = []
        self._read_ahead = {}
        if self._connection.pgconn.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
            self._connection.rollback()

    def send(self) -> None:
        """Send the queue, and wait for its results. Raise the error of the first statement that fails."""
        self._queue_inserts()
        queue, self._queue = self._queue, []
        if not queue:
            return
        try:
            failure = self._exchange(queue)
        except BaseException:
            self._connection.close()  # It is in the middle of a pipeline.
            raise
        if failure:
            raise errors.error_from_result(failure)

    def _exchange(self, queue: list[_Statement]) -> PGresult | None:
        """Run the statements, and fill in their results. Return the first failure, after which none has run."""
        pgconn = self._connection.pgconn
        pgconn.enter_pipeline_mode()
        new_names: dict[_Signature, bytes] = {}
        # What each reply is for: a statement that is being prepared, or one that is being run.
        awaited: list[_Signature | Result] = []
        for signature, values, formats, result in queue:
            name = self._prepared.get(signature) or new_names.get(signature)
            if name is None:
                name = new_names[signature] = b"pipeline%d" % (len(self._prepared) + len(new_names))
                pgconn.send_prepare(name, signature[0].encode(), signature[1])
                awaited.append(signature)
            pgconn.send_query_prepared(name, values, formats, Format.BINARY)
            awaited.append(result)
        pgconn.pipeline_sync()
        while pgconn.flush():
            self._wait(select.POLLIN | select.POLLOUT)

        failure = None
        for each in awaited:
            reply = self._next_reply()
            pgconn.get_result()  # The None that ends each statement's reply.
            if reply.status == ExecStatus.FATAL_ERROR:
                failure = failure or reply
            elif failure:
                continue
            elif isinstance(each, Result):
                each.rows = self._rows_of(reply)
            else:
                self._prepared[each] = new_names[each]
        self._next_reply()  # The end of the batch.
        pgconn.exit_pipeline_mode()
        return failure

    def _next_reply(self) -> PGresult:
        pgconn = self._connection.pgconn
        while pgconn.is_busy():
            self._wait(select.POLLIN)
        if (reply := pgconn.get_result()) is None:
            raise errors.OperationalError("the connection was lost")
        return reply

    def _wait(self, events: int) -> None:
        """Wait until the socket is ready, and take in what has come."""
        ready = select.poll()
        ready.register(self._connection.pgconn.socket, events)
        ready.poll()
        self._connection.pgconn.consume_input()

    def _rows_of(self, reply: PGresult) -> list[Row]:
        if not reply.ntuples:
            return []
        self._transformer.set_pgresult(reply)
        rows = self._transformer.load_rows(0, reply.ntuples, tuple)
        reply.clear()  # The transformer would keep it until the next.
        return rows


def _in_statement_sizes(rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
    start = 0
    for size in _STATEMENT_SIZES:
        while len(rows) - start >= size:
            yield rows[start : start + size]
            start += size
