"""Real PostgreSQL, from the folder into which scripts/test installs it with Valkey and nginx."""

import itertools
import os
import subprocess
from pathlib import Path

import psycopg
import pytest

from machine import free_port

PROGRAMS = Path(__file__).parents[1] / ".services/bin"


def program(name):
    if not (path := PROGRAMS / name).exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"{name} is missing; scripts/test installs it with micromamba"
        )
    return path


class Postgres:
    """A cluster of its own, on loopback."""

    def __init__(self, folder, *, durable=False):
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
            file.write(settings)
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
