"""One lasting connection: it notices other servers' commits, and holds the jobs that this server leads."""

import threading
import time

import psycopg

from afterword.model.errors import Unavailable
from afterword.store.postgres.database import PgConnection, PgDatabase
from afterword.store.postgres.pool import Connection
from afterword.store.postgres.sequences import ENTRY_NUMBERS

_TICK_SECONDS = 0.1
_BID_SECONDS = 1.0
# A server that freezes keeps its connection. After this long without a word, the database takes its jobs away.
_SILENT_SECONDS = 30.0
_LIMIT_SILENCE = "SELECT set_config(name, $1, false) FROM pg_settings WHERE name = 'idle_session_timeout'"
_BID = """SELECT job FROM unnest($1::text[]) AS job
          WHERE pg_try_advisory_lock(hashtextextended('afterword job ' || job, 0))"""


class Watcher:
    """Polls for commits and bids for jobs.

    Writers send no NOTIFY, since PostgreSQL lets only one transaction with a NOTIFY commit at a time.
    A job is led by whoever holds its advisory lock, which ends with their connection.
    """

    def __init__(self, database: PgDatabase) -> None:
        self._database = database
        # It rises after any commit, and whenever one may have been missed.
        self.commits = 0
        # The journal's last number, and what was announced by the commits that were under way.
        self._last_number = -1
        self._announced: list[int] = []
        self._wanted: set[str] = set()
        self._led: set[str] = set()
        self._bid_at = self._led_until = 0.0
        # Both threads use the connection, under this lock.
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._connection: Connection | None = None
        self._thread = threading.Thread(target=self._run, name="database watcher", daemon=True)
        self._thread.start()

    def leads(self, job: str) -> bool:
        """Return whether this server leads the job, bidding for it from the first call on."""
        if job not in self._wanted:
            with self._lock:
                self._wanted.add(job)
                self._bid_at = 0
            self._poll()
        return job in self._led and time.monotonic() < self._led_until

    def close(self) -> None:
        self._closing.set()
        with self._lock:
            self._disconnect()

    def _run(self) -> None:
        while not self._closing.is_set():
            self._poll()
            self._closing.wait(_TICK_SECONDS if self._connection else _BID_SECONDS)

    def _poll(self) -> None:
        with self._lock:
            try:
                if not self._closing.is_set():
                    connection = self._connection or self._connect()
                    self._bid(connection)
                    self._look_for_commits(PgConnection(connection))
            except (Unavailable, psycopg.Error):
                self._disconnect()

    def _connect(self) -> Connection:
        self._connection = self._database.connect("watcher")
        self._connection.execute(_LIMIT_SILENCE, [f"{_SILENT_SECONDS}s"])
        self.commits += 1
        return self._connection

    def _bid(self, connection: Connection) -> None:
        """Bid for the wanted jobs, if that is due."""
        if (asked := time.monotonic()) >= self._bid_at:
            self._led |= {job for (job,) in connection.execute(_BID, [list(self._wanted - self._led)])}
            self._bid_at, self._led_until = asked + _BID_SECONDS, asked + _SILENT_SECONDS

    def _look_for_commits(self, db: PgConnection) -> None:
        last_number = ENTRY_NUMBERS.last(db)
        if last_number == self._last_number and not self._announced:
            return
        announced = ENTRY_NUMBERS.announced(db)
        if (last_number, announced) != (self._last_number, self._announced):
            self.commits += 1
        self._last_number, self._announced = last_number, announced

    def _disconnect(self) -> None:
        self._led = set()
        if self._connection:
            self._connection.close()
        self._connection = None
