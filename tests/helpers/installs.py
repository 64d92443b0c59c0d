"""Builds the package from a copy of the source."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers.machine import git

ROOT = Path(__file__).parents[2]
# pip needs its settings and its cache, which are found through the real environment.
PIP_ENV = {
    name: value
    for name, value in os.environ.items()
    if name.startswith(("HF_", "PIP_", "SSL_", "REQUESTS_")) or name.upper().endswith("_PROXY")
}
PIP_CONFIG = subprocess.run([sys.executable, "-m", "pip", "config", "list"], capture_output=True, text=True).stdout


@pytest.fixture
def env(machine):
    settings = dict(line.partition(".")[2].split("=", 1) for line in PIP_CONFIG.splitlines())
    as_variables = {
        f"PIP_{name.upper().replace('-', '_')}": value.strip("'").replace("\\n", " ")
        for name, value in settings.items()
    }
    return machine.env | as_variables | PIP_ENV | {"PYTHON": sys.executable}


@pytest.fixture
def source(machine):
    """The working tree, as a repository of its own."""
    folder = machine.folder / "source"
    for name in ("src", "scripts"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Source"]):
        git(folder, *command)
    return folder


def run(env, *command, **options):
    done = subprocess.run(command, env=env, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
