"""What peers.py needs of a memory system, and the running of its processes in a scratch HOME."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import apsw

from systems.calling import McpOverStdio

RESULTS = 10


class System:
    name = version = ""
    # What has happened to a write by the time that it is acknowledged, and how the system differs from its defaults.
    acknowledges = differences = ""
    by_meaning = True
    # Whether its MCP process works without a server. It is then measured alone, which is the least that it needs.
    stands_alone = False

    def __init__(self, installed, home):
        self.installed, self.home, self.processes = installed, home, []
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", "DO_NOT_TRACK": "1"}
        home.mkdir()
        self.prepare()

    @classmethod
    def install(cls, folder):
        raise NotImplementedError

    def prepare(self):
        """Sets `server_command` and `mcp_command`, and adds to `env`."""
        raise NotImplementedError

    def writer(self):
        """A function that saves a numbered note by the fastest documented route, on a connection of its own."""
        raise NotImplementedError

    def settle(self):
        """Returns once what it does in the background is done."""
        while True:
            before = self.cpu_seconds()
            time.sleep(1)
            if self.cpu_seconds() - before < 0.05:
                return

    def count(self):
        """How many notes it holds, read from its files."""
        raise NotImplementedError

    def save(self, mcp, number, text):
        raise NotImplementedError

    def search(self, mcp, query):
        raise NotImplementedError

    def start_server(self):
        server = self._start(self.server_command, stdin=subprocess.DEVNULL)
        while True:
            assert server.poll() is None, (self.home / "output.log").read_text()[-3000:]
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.05)

    def start_mcp(self):
        return McpOverStdio(self._start(self.mcp_command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))

    @contextmanager
    def running(self):
        """Ends all that was started inside."""
        try:
            yield
        finally:
            while self.processes:
                process = self.processes.pop()
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(timeout=60)
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def megabytes(self):
        """Resident, of all its processes."""
        return sum(int(fields[21]) for _, fields in self._statuses()) * os.sysconf("SC_PAGE_SIZE") / 2**20

    def cpu_seconds(self):
        """Of all its processes, and those that they have waited for."""
        total = 0
        for pid, fields in self._statuses():
            with suppress(OSError):
                # A process's own clock, as clock_getcpuclockid names it. /proc counts only in hundredths.
                total += time.clock_gettime(~pid << 3 | 2)
            total += (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
        return total

    def _start(self, command, **streams):
        with (self.home / "output.log").open("ab") as log:
            options = {"stdout": log, "stderr": log, **streams}
            process = subprocess.Popen(command, cwd=self.home, env=self.env, start_new_session=True, **options)
        self.processes.append(process)
        return process

    def _statuses(self):
        """Of each process in the sessions that were started: its id, and the fields of its stat from the state on."""
        sessions = {process.pid for process in self.processes}
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if int((fields := path.read_text().rpartition(")")[2].split())[3]) in sessions:
                    yield int(path.parent.name), fields


def count_rows(database, table):
    return apsw.Connection(str(database)).execute(f"SELECT count(*) FROM {table}").get
