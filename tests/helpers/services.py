"""Real PostgreSQL and nginx, from the folder into which scripts/test installs them with Valkey."""

import itertools
import os
import socket
import subprocess
from pathlib import Path

import psycopg
import pytest

from tests.helpers.machine import eventually, free_port

PROGRAMS = Path(__file__).parents[2] / ".services/bin"


def program(name):
    if not (path := PROGRAMS / name).exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"{name} is missing; scripts/test installs it with micromamba"
        )
    return path


class Postgres:
    """A cluster of its own, on loopback. Only the user `guarded` is asked for a password."""

    def __init__(self, folder, *, durable=False, **more):
        self.data, self.port, self._numbers = folder / "postgres", free_port(), itertools.count()
        self._run(
            "initdb",
            "-U",
            "postgres",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
            "--locale-provider=icu",
            "--icu-locale=en",
        )
        settings = (
            f"listen_addresses = '127.0.0.1'\nport = {self.port}\nunix_socket_directories = ''\nfsync = {durable}\n"
        )
        with (self.data / "postgresql.conf").open("a") as file:
            file.write(settings + "".join(f"{name} = '{value}'\n" for name, value in more.items()))
        (self.data / "pg_hba.conf").write_text("host all guarded all scram-sha-256\nhost all all all trust\n")
        self.start()

    def start(self):
        self._run("pg_ctl", "-l", self.data / "log", "-w", "start")

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "-m", mode, "-w", "stop")

    def url(self, database="postgres", user="postgres"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def sql(self, statement, url=None):
        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def database(self, template="template0"):
        """The URL of a new one."""
        self.sql(f"CREATE DATABASE {(name := f'store{next(self._numbers)}')} TEMPLATE {template} STRATEGY file_copy")
        return self.url(name)

    def drop(self, url):
        self.sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _run(self, name, *arguments):
        # It refuses to run as root. In a user namespace it is someone else, and can still reach root's folders.
        disguise = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
        done = subprocess.run([*disguise, program(name), "-D", self.data, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


class Nginx:
    """With deploy/nginx.conf, in front of two ports. Its log says which server answered what."""

    def __init__(self, folder, ports):
        self.port, self._log = free_port(), folder / "access.log"
        self.url = f"http://127.0.0.1:{self.port}"
        text = (Path(__file__).parents[2] / "deploy/nginx.conf").read_text()
        for old, new in {
            "server1:7394": f"127.0.0.1:{ports[0]}",
            "server2:7394": f"127.0.0.1:{ports[1]}",
            "listen 8080": f"listen 127.0.0.1:{self.port}",
            "access_log off": "log_format brief '$upstream_addr $status $uri'; access_log access.log brief",
        }.items():
            assert text.count(old) == 1, old
            text = text.replace(old, new)
        folder.mkdir()
        (folder / "nginx.conf").write_text(text)
        # Started by root, its workers would be nobody, who cannot reach a test's folder.
        own = "daemon off;" + " user root;" * (os.geteuid() == 0)
        command = [program("nginx"), "-p", folder, "-e", "stderr", "-c", folder / "nginx.conf", "-g", own]
        self._process = subprocess.Popen(command)
        eventually(self._listens)

    def answered(self, path):
        """The port of the server, for each request that succeeded."""
        lines = (line.split() for line in self._log.read_text().splitlines())
        return [int(fields[-3].rpartition(":")[2]) for fields in lines if fields[-2:] == ["200", path]]

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def _listens(self):
        assert self._process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
