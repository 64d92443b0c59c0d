"""The server as a process: its lock, port, data dir, upgrades and crashes."""

import os
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from afterword.hook.spawn import is_locked
from afterword.hook.transport import ServerAway, exchange
from afterword.support.data_dir import DataDir

from tests.helpers.machine import FIXTURES, Machine, eventually, git, stored_bytes


def capture_and_count(machine):
    machine.hook("SessionStart", source="startup")
    machine.hook("UserPromptSubmit", prompt="Hello")
    return machine.json("status")


def test_a_port_that_is_taken_gets_nothing_and_is_named(machine, mock_server):
    machine.env["AFTERWORD_PORT"] = str(mock_server.port)

    status = capture_and_count(machine)

    assert status["events"] == 2
    assert f"Port {mock_server.port} is taken" in status["warnings"][0]
    assert machine.rest().send("GET", "/v1/status")[0] == 200
    assert mock_server.requests == []


def test_another_data_dirs_server_is_left_alone(machine, tmp_path):
    theirs = machine.json("status")
    second = Machine(tmp_path / "second")
    second.env["AFTERWORD_PORT"] = theirs["url"].rpartition(":")[2]
    try:
        assert capture_and_count(second)["events"] == 2
    finally:
        second.close()

    assert {name: machine.json("status")[name] for name in ("pid", "events")} == {"pid": theirs["pid"], "events": 0}


def test_proxies_are_ignored(machine, mock_server):
    for name in ("HTTP_PROXY", "ALL_PROXY", "http_proxy", "all_proxy"):
        machine.env[name] = f"http://127.0.0.1:{mock_server.port}"

    assert capture_and_count(machine)["events"] == 2
    assert mock_server.requests == []


def test_serve_runs_in_the_foreground_alone_and_stops_cleanly(machine):
    with subprocess.Popen(
        [sys.executable, "-m", "afterword", "serve"], env=machine.env, stdout=subprocess.PIPE
    ) as server:
        assert b"http://127.0.0.1:" in server.stdout.readline()
        assert machine.json("status")["pid"] == server.pid
        assert "is running" in machine.error("serve")
        machine.json("remember", "A walrus.")
        server.terminate()

    assert server.returncode == 0
    assert "walrus" in git(machine.home.wiki, "ls-files")
    assert machine.json("stop") == {"stopped": False}


def test_two_processes_save_25_notes_each(machine):
    code = "import sys; from afterword.main import main\n"
    code += "for n in range(25): main(['remember', f'Note {sys.argv[1]}{n}'])"
    writers = [subprocess.Popen([sys.executable, "-c", code, name], cwd=machine.repo, env=machine.env) for name in "ab"]

    assert [writer.wait() for writer in writers] == [0, 0]
    assert machine.settle()["memories"] == 50
    assert len(machine.json("search", "note", "--limit=100")["results"]) == 50
    assert len(git(machine.home.wiki, "ls-tree", "-r", "HEAD").splitlines()) == 50


def test_a_kill_after_the_acknowledgement_loses_nothing_and_commits_resume(machine):
    machine.settle()
    rest = machine.rest()
    with ThreadPoolExecutor(8) as pool:
        saved = list(pool.map(lambda n: rest.post("/v1/memories", project="zoo", text=f"Walrus {n}"), range(40)))
    machine.kill_server()
    (machine.home.wiki / ".git/index.lock").touch()

    assert machine.settle()["warnings"] == []
    committed = git(machine.home.wiki, "ls-tree", "-r", "--name-only", "HEAD").split()
    assert sorted(f"wiki/{path}" for path in committed) == sorted(memory["path"] for memory in saved)


def test_the_watcher_picks_up_an_edit(machine):
    memory = machine.json("remember", "The port is 5432.")
    machine.settle()
    page = machine.home.root / memory["path"]
    page.write_text(page.read_text() + "Replicas use 6543.\n")

    assert eventually(lambda: machine.found("replicas")) == ["The port is 5432.\nReplicas use 6543."]
    machine.settle()
    assert "6543" in git(machine.home.wiki, "show", "HEAD")


def test_secrets_reach_no_file_by_any_way_in(machine):
    leak = "postgres://app:Zq7fake91@db/x"
    rest = machine.rest()
    machine.hook("UserPromptSubmit", prompt=f"Use {leak}")
    machine.hook("PostToolUse", tool_name="Bash", tool_input={"command": f"psql {leak}"}, tool_response=leak)
    machine.hook("PostToolUse", tool_name="TodoWrite", tool_input={"todos": [{"content": leak}]})
    machine.hook("Stop", leak, last_assistant_message=leak, agent_id=leak, transcript_path=leak)
    machine.json("remember", leak, "--key", leak)
    rest.post("/v1/memories", project=leak, text=leak, files=[leak])
    rest.post(
        "/v1/events", events=[dict.fromkeys(("id", "project", "session", "agent", "text"), leak) | {"kind": "tool"}]
    )
    rest.post("/v1/search", project="shop", query=leak)
    machine.settle()

    assert b"[redacted password]" in stored_bytes(machine.home)
    assert b"zq7fake91" not in stored_bytes(machine.home).lower()


def test_nothing_is_open_to_other_users(machine):
    shutil.rmtree(machine.home.root)
    machine.json("remember", "A walrus.")
    machine.settle()

    for path in (machine.home.root, machine.home.token, machine.home.root / "run", *machine.home.journal.iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_a_newer_install_takes_over(machine):
    old = machine.json("status")["pid"]

    with pytest.raises(ServerAway):
        exchange(str(machine.home), "GET", "/v1/status", b"", {"Afterword-Build": "9.0.0+99999999999"}, 30)

    assert machine.json("status")["pid"] != old


def test_a_server_whose_data_dir_is_deleted_acknowledges_nothing_more(machine):
    rest = machine.rest()
    machine.settle()
    shutil.rmtree(machine.home.journal)

    assert rest.send("POST", "/v1/memories", {"project": "shop", "text": "A walrus."})[0] == 503
    assert rest.send("GET", "/health")[0] == 503

    moved = machine.home.root.rename(machine.folder / "moved")
    eventually(lambda: not is_locked(str(moved)))


def test_a_newer_format_is_refused_untouched(machine):
    machine.home.format.write_text("99\n")

    assert "has format 99, and this Afterword reads up to format 2" in machine.error("status")
    assert machine.hook("SessionStart", source="startup") == ""
    assert not machine.home.journal.exists()


def test_a_data_dir_of_format_1_opens_whole(machine):
    shutil.copytree(FIXTURES / "format-1", machine.home.root, dirs_exist_ok=True)
    machine.env["AFTERWORD_HANDOFF_DAYS"] = "36500"
    pages = {path: path.read_bytes() for path in machine.home.wiki.rglob("*.md")}

    status = machine.settle()

    assert [status[name] for name in ("events", "memories", "sessions", "warnings")] == [7, 3, 2, []]
    # A page that links to others gains a list of those links.
    assert {path: path.read_bytes().partition(b"\n<!-- afterword:links")[0] for path in pages} == pages
    brief = machine.json("brief", "--project", "shop")["context"]
    for expected in (
        "## Pinned\n- Money is integer cents.",
        "Finish the CSV export",
        "`pytest` (exit 1)",
        "Written by hand",
    ):
        assert expected in brief
    assert "tabs" not in brief


def test_one_store_from_any_folder_and_by_default_in_the_users_data_folder(machine):
    del machine.env["AFTERWORD_HOME"]
    memory = machine.json("remember", "A walrus.")
    machine.home = DataDir(next(machine.user_home.rglob("journal")).parent)

    assert machine.json("show", memory["id"], cwd="/")["text"] == "A walrus."
    assert machine.home.root.name == "afterword"
    assert "absolute path" in machine.error("status", env={"AFTERWORD_HOME": "data"})


def test_a_data_dir_that_cannot_be_written_is_a_clear_error(machine):
    (machine.folder / "file").touch()

    for command in (["remember", "A walrus."], ["serve"], ["setup", "--agent=codex", "--yes"]):
        error = machine.error(*command, env={"AFTERWORD_HOME": str(machine.folder / "file/data")})
        assert "cannot be used: Not a directory. Make it writable" in error


def test_a_path_too_long_for_a_socket(tmp_path):
    machine = Machine(tmp_path / ("lång 'path' $HOME " * 7))
    try:
        assert capture_and_count(machine)["events"] == 2
    finally:
        machine.close()


@pytest.mark.parametrize(
    ("config", "variables", "cause"),
    [
        ("port = ", {}, "config.toml cannot be read as TOML"),
        ("prot = 1", {}, "`prot` is not a setting"),
        ("brief_tokens = -1", {}, "`brief_tokens` must be a whole number of at least 100"),
        ("", {"AFTERWORD_PORT": "http"}, "AFTERWORD_PORT"),
    ],
)
def test_bad_settings_are_named(machine, config, variables, cause):
    machine.home.config.write_text(config)

    assert cause in machine.error("status", env=variables)


def test_without_git_memories_still_work(machine):
    machine.env["PATH"] = os.devnull
    machine.json("remember", "A walrus.")

    assert machine.found("walrus") == ["A walrus."]
    assert "git could not be run" in eventually(lambda: machine.json("status")["warnings"])[0]
