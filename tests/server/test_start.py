"""What a server does, and leaves for later, while a session's start waits for it."""

import gc
import importlib
import json
import pkgutil
import re
import subprocess
import sys
from unittest import mock

import pytest

import afterword
from afterword.agents import AGENTS, RUN_OTHERS_HOOKS
from afterword.agents.agent import Agent
from afterword.hook.spawn import SERVER_LOCK
from afterword.server import run
from afterword.store.local.folder import WikiFolder
from afterword.support.data_dir import DataDir
from afterword.text.lazy_regex import LazyRegex

from tests.helpers.inside import Inside
from tests.helpers.machine import eventually

NOT_BEFORE_THE_FIRST_REPLY = {
    *("asyncio", "uvicorn", "starlette", "httptools", "anyio", "httpx2", "mcp", "watchfiles", "psycopg"),
    *("ssl", "pathspec"),
    *(f"afterword.server.{name}" for name in ("app", "operations", "listeners", "jobs")),
    *(f"afterword.learning.{name}" for name in ("learner", "consolidation", "llm")),
    *(f"afterword.agents.{name}" for name in ("opencode", "cline", "vibe", "hermes")),
    *("afterword.importers.transcripts", "afterword.importers.bootstrap", "afterword.admin"),
}
# `afterword serve`, which waits for a hook before it starts, and prints its modules once the first reply is made.
SERVE = """
import json, sys, time
from afterword.hook.spawn import is_a_hook_waiting
from afterword.main import main
from afterword.server import hooks, run

handle, serve = hooks.HookHandler.handle, run._serve

def handle_and_print(*arguments, **options):
    reply = handle(*arguments, **options)
    print(json.dumps(list(sys.modules)), flush=True)
    return reply

def serve_once_awaited(services, *arguments):
    while not is_a_hook_waiting(str(services.data_dir)):
        time.sleep(0.01)
    return serve(services, *arguments)

hooks.HookHandler.handle, run._serve = handle_and_print, serve_once_awaited
run._CATCH_UP_SECONDS = run._FIRST_HOOKS_SECONDS = 60
sys.exit(main(["serve"]))
"""


def test_the_first_brief_has_an_edit_by_hand_and_waits_for_nothing_that_it_does_not_need(machine):
    inside = Inside(machine.folder, home=machine.home, repo=machine.repo)
    page = inside.page(inside.remember("The port is 5432.", pinned=True))
    inside.session("earlier").leave_a_task()
    inside.settle()
    inside.store.close()
    page.write_text(page.read_text().replace("5432", "6543"))

    with subprocess.Popen([sys.executable, "-c", SERVE], env=machine.env, stdout=subprocess.PIPE) as server:
        lock = machine.home.root / SERVER_LOCK
        eventually(lambda: lock.exists() and lock.read_text())
        brief = machine.hook("SessionStart", source="startup")
        modules = json.loads(server.stdout.readline())
        assert machine.json("status")["pid"] == server.pid
        server.terminate()

    assert "The port is 6543." in brief and "Finish the CSV export" in brief
    assert NOT_BEFORE_THE_FIRST_REPLY.intersection(modules) == set()


def test_the_first_brief_has_a_rule_that_the_last_server_had_yet_to_learn(machine):
    inside = Inside(machine.folder, home=machine.home, repo=machine.repo)
    earlier = inside.session("earlier")
    earlier.prompt("From now on, always use pnpm instead of npm.")
    earlier.send("SessionEnd", reason="other")
    inside.store.close()

    assert "## The user's preferences" in machine.hook("SessionStart", source="startup")


def test_the_command_that_starts_the_server_hears_of_a_missing_wiki(machine):
    inside = Inside(machine.folder, home=machine.home, repo=machine.repo)
    inside.remember("The port is 5432.")
    inside.store.close()
    machine.home.wiki.rename(machine.folder / "unmounted")

    assert "is missing or empty" in machine.json("status")["warnings"][0]


def test_a_start_reads_only_the_pages_that_have_changed(inside, monkeypatch):
    monkeypatch.setattr("afterword.store.local.folder.TIMESTAMP_TICK_SECONDS", 0)
    edited, _ = (inside.remember(text) for text in ("The port is 5432.", "Money is integer cents."))
    inside.rescan()
    inside.reopen()
    inside.page(edited).write_text(inside.page(edited).read_text().replace("5432", "6543"))
    read, paths = WikiFolder.read, set()
    monkeypatch.setattr(WikiFolder, "read", lambda folder, path: paths.add(f"wiki/{path}") or read(folder, path))

    inside.store.catch_up()

    assert {path for path in paths if not path.endswith("index.md")} == {edited.path}
    assert inside.fresh(edited).text == "The port is 6543."


def test_an_edit_within_the_tick_of_a_coarse_file_system_is_seen(tmp_path, monkeypatch):
    page, hashes = tmp_path / "page.md", tmp_path / "hashes"
    page.write_text("The port is 5432.")
    unchanged = page.stat()
    monkeypatch.setattr("afterword.store.local.folder.os", mock.Mock(stat=lambda path: unchanged))
    folder = WikiFolder(tmp_path, hashes)
    before = folder.hash(page.name)
    folder.save_hashes()

    page.write_text("The port is 6543.")

    assert before not in (folder.hash(page.name), WikiFolder(tmp_path, hashes).hash(page.name))


@pytest.mark.parametrize("mishap", ["it is looked for", "the hashes are cut short", "the disk is full"])
def test_the_hashes_lose_the_name_of_a_page_that_is_gone(tmp_path, monkeypatch, mishap):
    monkeypatch.setattr("afterword.store.local.folder.TIMESTAMP_TICK_SECONDS", 0)
    page, hashes = tmp_path / "the-password-is-walrus.md", tmp_path / "hashes"
    page.touch()
    folder = WikiFolder(tmp_path, hashes)
    folder.hash(page.name)
    folder.save_hashes()
    assert b"walrus" in hashes.read_bytes()
    page.unlink()

    if mishap == "it is looked for":
        folder.hash(page.name)
    elif mishap == "the hashes are cut short":
        hashes.write_bytes(hashes.read_bytes()[:-3])
        folder = WikiFolder(tmp_path, hashes)
    else:
        monkeypatch.setattr("afterword.store.local.folder.write_atomically", mock.Mock(side_effect=OSError))
    folder.keep_hashes(set())
    folder.save_hashes()

    assert not any(b"walrus" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_damaged_note_of_the_last_toolsets_does_not_stop_a_start(tmp_path):
    (tmp_path / "run/mcp").mkdir(parents=True)
    (tmp_path / "run/toolsets").write_bytes(b"\xff\x00")

    run._drop_answers_for_other_toolsets(DataDir(tmp_path), "")

    assert not (tmp_path / "run/mcp").exists()


def test_damaged_hashes_only_cost_time(inside):
    memory = inside.remember("The port is 5432.")
    inside.rescan()
    inside.store.close()
    (inside.home.index / "wiki-hashes").write_bytes(b"\xff\x00")
    inside.page(memory).write_text(inside.page(memory).read_text().replace("5432", "6543"))

    inside.open()
    inside.store.catch_up()

    assert inside.fresh(memory).text == "The port is 6543."


def test_the_lists_of_agents_match_their_files():
    assert [agent.name for agent in AGENTS.values()] == list(AGENTS)
    assert {name for name in AGENTS if AGENTS[name].is_own_payload is not Agent.is_own_payload} == {*RUN_OTHERS_HOOKS}


def test_every_lazy_regular_expression_compiles():
    for module in pkgutil.walk_packages(afterword.__path__, "afterword."):
        if not module.name.endswith(("__main__", "sdk_server")):
            importlib.import_module(module.name)
    patterns = [each for each in gc.get_objects() if type(each) is LazyRegex]

    assert len(patterns) > 100
    assert all(isinstance(each.match.__self__, re.Pattern) for each in patterns)


def test_status_as_json_imports_only_the_connected_agents(machine):
    machine.hook("SessionStart", source="startup")
    code = "import sys; from afterword.main import main\n"
    code += "main(['status', '--json']); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", code], env=machine.env, capture_output=True, text=True, check=True)

    adapters = {f"afterword.agents.{name.replace('-', '_')}" for name in AGENTS}
    assert adapters.intersection(done.stderr.split()) == {"afterword.agents.claude_code"}
