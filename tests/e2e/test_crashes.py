"""Real servers that are killed, replaced, or refused by their disk. bench/crashes.py is the long run."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import afterword
from afterword.hook.spawn import START_LOCK, try_lock

from tests.helpers.crashing import Crashes, Load, Server
from tests.helpers.machine import Machine, eventually, git

pytestmark = pytest.mark.durability


def test_kills_under_load_lose_and_double_nothing(machine):
    with Crashes(machine, seed=1) as crashes:
        crashes.round("committing to git", again="recovering")
        crashes.round("reindexing", again="rebuilding a lost index")

    assert crashes.kills.total() == 4


def test_so_does_one_on_postgres(machine, postgres, empty_store):
    with Crashes(machine, seed=2, database=(postgres, empty_store)) as crashes:
        crashes.round("writing")

    assert crashes.kills.total() == 1


def test_a_newer_install_takes_over_under_load(machine):
    older = shutil.copytree(Path(afterword.__file__).parent, machine.folder / "older/afterword")
    os.utime(older / "web", (0, 0))
    load = Load(server := Server(machine), seed=3)
    newcomer = load.clients.pop(load.clients.index(load.agents[1]))
    server.start(PYTHONPATH=str(older.parent))

    with server.process, load.running():
        eventually(lambda: all(client.counts for client in load.clients))
        for _ in range(3):
            newcomer.step()
        assert server.process.wait(60) == 0
        assert machine.json("status")["pid"] != server.process.pid

    load.clients.append(newcomer)
    load.check()


def in_a_mount_namespace(scenario, folder):
    """There it may mount what it likes, and all of that ends with its processes."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("It needs Linux's user and mount namespaces")
    code = f"import sys, pathlib, {__name__} as tests; tests.{scenario.__name__}(pathlib.Path(sys.argv[1]))"
    command = ["unshare", "-rm", sys.executable, "-c", code, folder]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def mount(*arguments):
    subprocess.run(["mount", *arguments], check=True)


@contextmanager
def read_only(folder):
    """Permissions mean nothing to root."""
    mount("--bind", "-o", "ro", folder, folder)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def full(folder):
    with suppress(OSError), (folder / "ballast").open("wb", buffering=0) as ballast:
        for _ in range(4096):
            ballast.write(bytes(4096))
    assert shutil.disk_usage(folder).free == 0
    try:
        yield
    finally:
        (folder / "ballast").unlink()


def a_full_disk(folder):
    (folder / "data dir").mkdir()
    mount("-t", "tmpfs", "-o", "size=8m", "tmpfs", folder / "data dir")
    machine = Machine(folder)
    try:
        machine.hook("SessionStart", "first", source="startup")
        machine.hook("UserPromptSubmit", "first", prompt="Finish the CSV export")
        rest, saved = machine.rest(), []

        def save(text):
            status, reply = rest.send("POST", "/v1/memories", {"project": "shop", "text": text})
            assert status == 200 or (status == 503 and "Free some space" in reply["detail"]), reply
            saved.extend([text] * (status == 200))
            return status == 200

        assert save("Walrus 0.")
        with full(machine.home.root):
            refused = next(text for number in range(1, 200) if not save(text := f"Walrus {number}."))
            for number in range(30):  # The first may still fit into the journal's last block.
                machine.hook("UserPromptSubmit", prompt=f"Count narwhal {number}. " * 20)
            started = json.loads(machine.hook("SessionStart", "second", source="startup"))
            assert "Walrus 0." in started["hookSpecificOutput"]["additionalContext"]
            assert "Free some space" in started["systemMessage"]
            assert "will be lost if the server stops" in machine.run("status").stdout
            assert "Free some space" in machine.error("reindex")
            assert rest.post("/v1/search", project="shop", query="walrus")["results"]
            assert rest.send("GET", "/health")[0] == 503
        assert save(refused) and rest.send("GET", "/health")[0] == 200

        eventually(lambda: machine.json("status")["events"] == 33)

        machine.run("stop")
        with full(machine.home.root):
            assert "Walrus 0." in machine.hook("SessionStart", "third", source="startup")

        machine.settle()
        machine.kill_server()
        shutil.rmtree(machine.home.index)
        (machine.home.log.parent / "start.log").write_bytes(b"")
        with full(machine.home.root):
            machine.hook("UserPromptSubmit", prompt="This one is lost")
            assert "Free some space" in machine.error("status")

        [warning] = machine.settle()["warnings"]
        assert warning.startswith("Lost, since the disk or the spool was full: 1 prompt and 0 other events")
        assert sorted(machine.found("walrus")) == sorted(saved)
        assert len(git(machine.home.wiki, "ls-tree", "-r", "HEAD", "shop/facts").splitlines()) == len(saved)
        git(machine.home.wiki, "fsck", "--strict")
    finally:
        machine.close()


def test_a_full_disk_refuses_clearly_and_all_is_well_once_it_is_freed(tmp_path):
    in_a_mount_namespace(a_full_disk, tmp_path)


def read_only_folders(folder):
    machine = Machine(folder)
    home = machine.home
    try:
        memory = machine.json("remember", "A walrus.")
        machine.settle()
        machine.close()
        with read_only(home.root):
            assert machine.hook("SessionStart", source="startup") == ""
            assert "Read-only file system. Make it writable" in machine.error("status")
        for part, named in ((home.journal, str(home.journal)), (home.index, "the index")):
            with read_only(part):
                error = machine.error("status")
                assert named in error and "check the folder's permissions" in error, error

        turn = try_lock(str(home), START_LOCK)
        machine.hook("UserPromptSubmit", prompt="A spooled otter")
        eventually(lambda: list(home.spool.glob("*.json")))
        os.close(turn)
        with read_only(home.spool), read_only(home.wiki):
            rest = machine.rest()
            machine.hook("UserPromptSubmit", prompt="A later otter")
            for text in ("A grey walrus.", "A brown walrus."):
                rest.post(f"/v1/memories/{memory['id']}/edit", text=text)
            assert "Read-only file system" in eventually(lambda: rest.send("GET", "/v1/status")[1]["warnings"])[0]

        assert [machine.settle()[name] for name in ("events", "warnings")] == [2, []]
        assert (home.root / memory["path"]).read_text().endswith("A brown walrus.\n")
    finally:
        machine.close()


def test_a_read_only_folder_is_named_and_costs_no_write(tmp_path):
    in_a_mount_namespace(read_only_folders, tmp_path)
