"""Builds the package from a copy of the source, serves it, and gives installers their settings."""

import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.helpers.machine import git

ROOT = Path(__file__).parents[2]
# pip and uv need their settings and their caches, which are found through the real environment.
PIP_ENV = {
    name: value
    for name, value in os.environ.items()
    if name.startswith(("HF_", "PIP_", "SSL_", "REQUESTS_", "UV_")) or name.upper().endswith("_PROXY")
}
PIP_CONFIG = subprocess.run([sys.executable, "-m", "pip", "config", "list"], capture_output=True, text=True).stdout
REAL_ENV = dict(os.environ)


@pytest.fixture
def env(machine):
    settings = dict(line.partition(".")[2].split("=", 1) for line in PIP_CONFIG.splitlines())
    as_variables = {
        f"PIP_{name.upper().replace('-', '_')}": value.strip("'").replace("\\n", " ")
        for name, value in settings.items()
    }
    no_proxy = f"127.0.0.1,{os.environ.get('no_proxy', '')}"
    return machine.env | as_variables | PIP_ENV | {"PYTHON": sys.executable, "no_proxy": no_proxy}


def with_installer(name, machine, env):
    """Return the environment with uv or pipx on its PATH."""
    (folder := machine.folder / f"{name}-bin").mkdir()
    (folder / name).symlink_to(program := Path(sys.executable).with_name(name))
    if name == "uv":
        cache = run(REAL_ENV, program, "cache", "dir").strip()
        settings = {"UV_CACHE_DIR": cache, "UV_PYTHON": sys.executable, "UV_PYTHON_DOWNLOADS": "never"}
    else:
        settings = {"PIPX_DEFAULT_PYTHON": sys.executable, "PIP_COMPILE": "false"}
    return env | settings | {"PATH": f"{folder}:{env['PATH']}"}


@contextmanager
def serving(folder, cut_off=""):
    """Yield the URL of a loopback server with the folder's files. The one named `cut_off` ends halfway."""

    class Handler(SimpleHTTPRequestHandler):
        def copyfile(self, source, output):
            data = source.read()
            output.write(data[: len(data) // 2] if self.path == f"/{cut_off}" else data)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def source(machine):
    """The working tree, as a repository of its own."""
    folder = machine.folder / "source"
    for name in ("src", "scripts"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "install.sh"):
        shutil.copy(ROOT / name, folder)
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Source"]):
        git(folder, *command)
    return folder


def run(env, *command, **options):
    done = subprocess.run(command, env=env, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
