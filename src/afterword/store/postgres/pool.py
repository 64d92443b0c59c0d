"""A pool of PostgreSQL connections that fails at once when the database is away."""

import logging
import select
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg_pool import ConnectionPool, PoolTimeout

from afterword.model.errors import Unavailable
from afterword.store.sql.database import Row

Connection = psycopg.Connection[Row]
_TIMEOUT_SECONDS = 10
_POLL_SECONDS = 0.02
_MAX_RECENT = 2
# It would log each loan of a connection, and each failure that the caller reports anyway.
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)


class Pool:
    """A wrapper of psycopg's pool, which connects in the background and would let a caller wait without the cause."""

    def __init__(self, connect: Callable[[], Connection], size: int, label: str) -> None:
        self._label = label
        self._last_failure: Unavailable | None = None
        # Lent first. Psycopg's pool goes round all of its connections, and each would prepare every statement anew.
        self._recent: list[Connection] = []
        pool = self

        class Connector(psycopg.Connection[Row]):
            @classmethod
            def connect(cls, *_: Any, **__: Any) -> Any:
                try:
                    return connect()
                except Unavailable as error:
                    pool._last_failure = error
                    raise

        # Without a back-off, so that the first request after an outage connects.
        self._pool = ConnectionPool[Connection](
            connection_class=Connector, min_size=0, max_size=size, reconnect_timeout=0, num_workers=1, open=True
        )

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """Lend a connection. Raise Unavailable if the database is away, or if none comes free in time."""
        connection = self._take()
        try:
            yield connection
        finally:
            if self._may_keep(connection):
                self._recent.append(connection)
            else:
                self._pool.putconn(connection)

    def close(self) -> None:
        self._pool.close(timeout=1)
        while connection := self._take_recent():
            connection.close()

    def _may_keep(self, connection: Connection) -> bool:
        """Return whether a returned connection may join the recent ones. A thread that waits would not be woken."""
        if len(self._recent) >= _MAX_RECENT or self._pool.closed or self._pool.get_stats()["requests_waiting"]:
            return False
        return connection.pgconn.transaction_status == TransactionStatus.IDLE

    def _take_recent(self) -> Connection | None:
        with suppress(IndexError):
            return self._recent.pop()
        return None

    def _take(self) -> Connection:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        earlier_failure = self._last_failure
        while time.monotonic() < deadline:
            try:
                connection = self._take_recent() or self._pool.getconn(timeout=_POLL_SECONDS)
            except PoolTimeout:
                failure = self._last_failure
                if failure and failure is not earlier_failure:
                    raise failure from None
                continue
            # The pool's own check would sleep for seconds between the connections that a restart has broken.
            if _is_alive(connection):
                return connection
            connection.close()
            self._pool.putconn(connection)
        raise Unavailable(f"The database at {self._label} is too busy to answer.", fix="Try again.")


def _is_alive(connection: Connection) -> bool:
    """Check an idle connection without a round trip: it has something to read only if the server has said goodbye."""
    if connection.closed:
        return False
    waiting = select.poll()
    waiting.register(connection.fileno(), select.POLLIN)
    return not waiting.poll(0)
