"""A TCP proxy in front of a test's PostgreSQL. It counts round trips, and can add a delay to each."""

import select
import socket
import threading
import time
from contextlib import suppress


class DatabaseProxy:
    """A round trip begins whenever a client speaks after the database has."""

    def __init__(self, database_port, delay_seconds=0):
        self._database_port, self._delay_seconds = database_port, delay_seconds
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        # Without those of each server's watcher, which polls whether or not there are requests.
        self.round_trips = 0
        # "request" or "reply": a connection breaks in place of passing on the next one that follows these bytes.
        self.breaks_at, self.breaks_after = "", b""
        threading.Thread(target=self._accept, daemon=True).start()

    def url(self, direct_url):
        return direct_url.replace(f":{self._database_port}/", f":{self.port}/")

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=[self._listener.accept()[0]], daemon=True).start()

    def _relay(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._database_port)) as database:
            for each in (client, database):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            last_speaker, is_watcher, is_breaking = database, False, False
            while True:
                speaker = select.select([client, database], [], [])[0][0]
                if not (data := speaker.recv(1 << 16)):
                    return
                is_watcher = is_watcher or b"application_name\0afterword watcher\0" in data
                is_breaking = is_breaking or (self.breaks_at and speaker is client and self.breaks_after in data)
                if is_breaking and (speaker is database or self.breaks_at == "request"):
                    self.breaks_at = ""
                    return
                if speaker is client and last_speaker is database:
                    if not is_watcher:
                        self.round_trips += 1
                    time.sleep(self._delay_seconds)
                (database if speaker is client else client).sendall(data)
                last_speaker = speaker
