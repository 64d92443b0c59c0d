"""The CPU time of one search whose memories are anchored to deleted files, as a multiple of one `git status`.

It counts the server's code and git together, in a repository of many small files.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from afterword.memories.ops.remember import remember
from afterword.model.memory import PERSON
from afterword.redaction.cleaning import clean
from afterword.search.ops import search
from afterword.server.services import Services
from afterword.store.open import open_store
from afterword.support.data_dir import DataDir
from afterword.support.settings import Settings

from harness import table

ANCHORS = 12


def git(repo, *arguments):
    options = ["-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0"]
    subprocess.run(["git", *options, *arguments], cwd=repo, check=True, capture_output=True)


def cpu_seconds(action):
    before = sum(os.times()[:4])
    action()
    return sum(os.times()[:4]) - before


def make_repository(repo, files):
    for number in range(files):
        path = repo / f"part{number // 100}/module{number % 100}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"def function{number % 100}():\n    return 1\n" * 10)
    for number in range(ANCHORS):
        (repo / f"gone{number}.py").write_text(f"def gone{number}():\n    return {number}\n")
    git(repo, "init", "-q")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Start")


def measure(folder, files):
    repo, data_dir, settings = folder / "repo", DataDir(folder / "data"), Settings(embedding="none")
    make_repository(repo, files)
    data_dir.root.mkdir()
    store = open_store(data_dir, settings, clean)
    services = Services(data_dir, settings, store)

    def run(operation, **arguments):
        return operation.run(services, services.context(PERSON, str(repo)), arguments)

    def find():
        results = run(search, query="walrus", limit=ANCHORS).results
        assert sum("no longer there" in " ".join(each.warnings) for each in results) == ANCHORS

    for number in range(ANCHORS):
        run(remember, text=f"The walrus rule of gone{number}.", files=[f"gone{number}.py"], symbol=f"gone{number}")
        git(repo, "rm", "-q", f"gone{number}.py")
    git(repo, "commit", "-qm", "Delete")
    status = min(cpu_seconds(lambda: git(repo, "status")) for _ in range(3))
    times = {"First search after a commit": cpu_seconds(find), "Next search": cpu_seconds(find)}
    table(["", "CPU ms", "Times `git status`"], [[name, time * 1000, time / status] for name, time in times.items()])
    store.close(tidy=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=105_000)
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch).resolve(), parser.parse_args().files)
