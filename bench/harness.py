"""A scratch data dir with a real server, and interleaved timing."""

import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from afterword.cli.client import stop_server
from afterword.cli.launchers import write_launchers
from afterword.home import Home

BARE = [sys.executable, "-I", "-S", "-c", "pass"]


class Scratch:
    def __init__(self, folder):
        self.home = Home(folder / "data")
        self.repo = folder / "shop"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "AFTERWORD_HOME": str(self.home),
            "AFTERWORD_PORT": "0",
        }
        subprocess.run(["git", "init", "-q", self.repo], env=self.env, check=True)
        write_launchers(self.home)

    def command(self, *arguments):
        line = [sys.executable, "-m", "afterword", *arguments, "--json"]
        return json.loads(subprocess.run(line, cwd=self.repo, env=self.env, check=True, stdout=subprocess.PIPE).stdout)

    def connect(self):
        status = self.command("status")
        self.connection = http.client.HTTPConnection(status["url"].removeprefix("http://"))
        self.headers = {"Authorization": f"Bearer {Path(status['token_file']).read_text()}"}

    def rest(self, method, path, **body):
        self.connection.request(method, path, json.dumps(body) if body else None, self.headers)
        response = self.connection.getresponse()
        reply = json.load(response)
        assert response.status == 200, reply
        return reply

    def settle(self):
        while self.rest("GET", "/v1/status")["backlog"]:
            time.sleep(0.5)

    def timed(self, command, payload):
        """Wall seconds from start to exit, and what it printed."""
        data = json.dumps(payload).encode()
        start = time.perf_counter()
        done = subprocess.run(command, input=data, stdout=subprocess.PIPE, cwd=self.repo, env=self.env, check=True)
        return time.perf_counter() - start, done.stdout.decode()


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="afterword-bench-") as folder:
        place = Scratch(Path(folder))
        try:
            place.connect()
            yield place
        finally:
            stop_server(place.home)


def percentile(values, share):
    return statistics.quantiles(values, n=100, method="inclusive")[share - 1]
