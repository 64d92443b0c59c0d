"""A scratch data dir with a real server, and interleaved timing."""

import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

from afterword.agents.config.launchers import write_launchers
from afterword.cli.client import stop_server
from afterword.embeddings.download import DEFAULT_MODEL, download, is_downloaded
from afterword.support.data_dir import DataDir

BARE = [sys.executable, "-I", "-S", "-c", "pass"]
ROOT = Path(__file__).parents[1]


def model_folder():
    """The default model, fetched once into the checkout."""
    if not is_downloaded(folder := ROOT / ".models" / DEFAULT_MODEL):
        download(folder, lambda _: None)
    return folder


def known_words():
    """Ordinary words, commonest first, so that a text costs the model what real text does."""
    known = json.loads((model_folder() / "tokenizer.json").read_text(encoding="utf-8"))["model"]["vocab"]
    return [word for word in known if word.isascii() and word.isalpha() and 2 < len(word) < 9]


class Scratch:
    def __init__(self, folder, **settings):
        self.home = DataDir(folder / "data")
        self.repo = folder / "shop"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "AFTERWORD_HOME": str(self.home),
            "AFTERWORD_PORT": "0",
            **{f"AFTERWORD_{name.upper()}": value for name, value in settings.items()},
        }
        subprocess.run(["git", "init", "-q", self.repo], env=self.env, check=True)
        write_launchers(self.home)
        if not self.home.models.exists():
            self.home.models.symlink_to(model_folder().parent)

    def command(self, *arguments):
        line = [sys.executable, "-m", "afterword", *arguments, "--json"]
        return json.loads(subprocess.run(line, cwd=self.repo, env=self.env, check=True, stdout=subprocess.PIPE).stdout)

    def connect(self):
        status = self.command("status")
        self.connection = http.client.HTTPConnection(status["url"].removeprefix("http://"))
        self.last_used = time.monotonic()
        self.headers = {"Authorization": f"Bearer {Path(status['token_file']).read_text()}"}

    def rest(self, method, path, /, **body):
        if time.monotonic() - self.last_used > 3:  # The server closes idle connections.
            self.connection.close()
        self.connection.request(method, path, json.dumps(body) if body else None, self.headers)
        response = self.connection.getresponse()
        reply = json.load(response)
        self.last_used = time.monotonic()
        assert response.status == 200, reply
        return reply

    def settle(self):
        self.connect()
        while self.rest("GET", "/v1/status")["backlog"]:
            time.sleep(1)

    def timed(self, command, payload):
        """Wall seconds from start to exit, and what it printed."""
        data = json.dumps(payload).encode()
        start = time.perf_counter()
        done = subprocess.run(command, input=data, stdout=subprocess.PIPE, cwd=self.repo, env=self.env, check=True)
        return time.perf_counter() - start, done.stdout.decode()


@contextmanager
def workspace(kept=None):
    """A folder that is removed afterwards, unless one is named."""
    if kept:
        kept.mkdir(parents=True, exist_ok=True)
    with nullcontext(kept) if kept else tempfile.TemporaryDirectory(prefix="afterword-bench-") as folder:
        yield Path(folder).resolve()


@contextmanager
def scratch(kept=None, **settings):
    with workspace(kept) as folder:
        place = Scratch(folder, **settings)
        try:
            place.connect()
            yield place
        finally:
            stop_server(place.home)


def own_cpu_seconds(pid):
    """The CPU time that a process has used, without that of its children. Needs Linux."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row) + " |")
    print(flush=True)


def percentile(values, share):
    return statistics.quantiles(values, n=100, method="inclusive")[share - 1]
