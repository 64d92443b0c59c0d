"""The hook never breaks or stalls an agent, and keeps its events when the server is away."""

import ast
import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import afterword
from afterword.capture import spool
from afterword.capture.delivery import Delivery
from afterword.hook import client
from afterword.hook.spawn import SERVER_LOCK, is_listening, try_lock
from afterword.hook.transport import HOOK_SOCKET, connect_or_bind
from afterword.model.event import Event, Kind, now
from afterword.model.project import Checkout

from tests.helpers.machine import eventually, stored_bytes

# Far beyond the hook's deadlines: this tells a hook that ends by itself from one that hangs, and measures nothing.
HANG = 60
PACKAGES = Path(afterword.__file__).parent.parent
FAILURE = {
    "tool_name": "Bash",
    "tool_input": {"command": "migrate"},
    "error": "Exit code 1\ncannot reach postgres://app:Zq7fake91@db/x <private>walrus</private>",
}


def launch(machine, *arguments, stdin=b""):
    command = [machine.home.hook_launcher, *arguments]
    done = subprocess.run(command, input=stdin, env=machine.env, capture_output=True, timeout=HANG)
    return done.returncode, done.stdout, done.stderr


@pytest.fixture
def mute_server(machine):
    """It holds the lock and accepts connections, but never replies."""
    lock = try_lock(str(machine.home), SERVER_LOCK)
    listener = socket.socket(socket.AF_UNIX)
    connect_or_bind(listener, str(machine.home), HOOK_SOCKET, bind=True)
    listener.listen()
    yield lambda: (listener.close(), os.close(lock))


@pytest.mark.parametrize("is_running", [True, False])
def test_whatever_it_is_fed_it_exits_0_and_says_nothing(machine, is_running):
    if is_running:
        machine.json("status")
    in_place = json.dumps({"session_id": "one", "cwd": str(machine.repo), "prompt": "A walrus"}).encode()
    inputs = [
        b"",
        b'{"cwd":',
        b"null",
        b"[]",
        b"\xff\xfe\0",
        b"[" * 100_000,
        b'{"cwd": 5}',
        b" " * (client.MAX_PAYLOAD_BYTES + 9),
    ]
    calls = [
        *((("claude-code", "UserPromptSubmit"), stdin) for stdin in inputs),
        *(
            (arguments, in_place)
            for arguments in [(), ("--unknown",), ("--help", "-x"), ("codex", "Nö\r\nHook"), ("x", "Stop")]
        ),
        (("claude-code", "SessionStart"), b'{"cwd":'),
    ]

    assert {launch(machine, *arguments, stdin=stdin) for arguments, stdin in calls} == {(0, b"", b"")}
    assert machine.settle()["events"] == 0
    assert "Traceback" not in machine.home.log.read_text()


def test_input_that_never_ends_does_not_hold_it(machine):
    with subprocess.Popen(machine.hook_command("Stop"), stdin=subprocess.PIPE, env=machine.env) as hook:
        assert hook.wait(HANG) == 0


@pytest.mark.parametrize("gone", ["package", "interpreter", "data dir"])
def test_it_exits_0_when_afterword_is_gone(machine, gone):
    launcher = machine.home.hook_launcher
    if gone == "data dir":
        shutil.rmtree(machine.home.root)
    else:
        missing = str(PACKAGES) if gone == "package" else sys.executable
        launcher.write_text(launcher.read_text().replace(missing, "/no/longer/there"))

    done = subprocess.run(machine.hook_command("SessionStart"), input=b"{}", capture_output=True, timeout=HANG)

    assert (done.returncode, done.stdout) == (0, b"")
    assert gone == "data dir" or launch(machine, "codex", "Stop", stdin=b"{}") == (0, b"", b"")


def test_a_server_that_never_replies_costs_no_event_and_leaks_no_secret(machine, mute_server):
    assert machine.hook("PostToolUseFailure", **FAILURE) == ""
    [spooled] = eventually(lambda: list(machine.home.spool.glob("*.json")))
    assert b"postgres://app:[redacted password]@db/x [private]" in spooled.read_bytes()
    shutil.copy(spooled, spooled.with_name("again.json"))
    mute_server()

    assert machine.settle()["events"] == 1
    assert b"Zq7fake91" not in stored_bytes(machine.home)
    assert b"walrus" not in stored_bytes(machine.home)


def test_capture_rules_hold_for_the_spool(machine, mute_server):
    machine.hook("PostToolUse", tool_name="Read", tool_input={"file_path": ".env"}, tool_response="walrus")
    machine.hook("UserPromptSubmit", prompt="Hello")
    eventually(lambda: list(machine.home.spool.glob("*.json")))
    mute_server()

    assert machine.settle()["events"] == 1


def test_a_start_that_got_no_answer_is_made_up_for_with_the_prompt(machine, mute_server):
    assert machine.hook("SessionStart", source="startup") == ""
    eventually(lambda: list(machine.home.spool.glob("*.json")))
    mute_server()
    machine.json("remember", "The walrus audits sums.")

    assert "The walrus audits sums." in machine.hook("UserPromptSubmit", prompt="Hello")


def test_an_event_is_kept_though_the_hooks_time_runs_out_before_the_spooler_has_started(machine):
    code = """
import os, time
from afterword.hook import client, spawn

def start_late(data_dir, *arguments, start=spawn.start_detached, **options):
    while not os.path.exists(f"{data_dir}/go"):
        time.sleep(0.02)
    return start(data_dir, *arguments, **options)

spawn.start_detached = start_late
client.main()
"""
    payload = json.dumps({"session_id": "one", "cwd": str(machine.repo), "prompt": "Feed the walrus"})
    command = [sys.executable, "-c", code, str(machine.home), "claude-code", "UserPromptSubmit"]
    try:
        subprocess.run(command, input=payload.encode(), env=machine.env, capture_output=True, check=True, timeout=60)
    finally:
        (machine.home.root / "go").touch()

    eventually(lambda: machine.home.log.exists())
    assert machine.found("walrus") == ["Feed the walrus"]


def test_twelve_hooks_at_once_start_one_server(machine):
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda number: machine.hook("UserPromptSubmit", prompt=f"Task {number}"), range(12)))

    eventually(lambda: machine.home.log.exists() and "serves" in machine.home.log.read_text())
    eventually(lambda: machine.json("status")["events"] == 12)
    assert machine.home.log.read_text().count("serves") == 1


def test_the_first_brief_after_a_reboot_arrives_with_what_was_still_spooled(machine, mute_server):
    machine.hook("UserPromptSubmit", prompt="Finish the CSV export")
    eventually(lambda: list(machine.home.spool.glob("*.json")))
    mute_server()  # Its socket file stays behind, as after a power cut.

    assert "Finish the CSV export" in machine.hook("SessionStart", "two", agent="codex", source="startup")


def test_a_session_can_be_left_out_and_then_takes_no_handoff(machine):
    machine.hook("SessionStart", source="startup")
    machine.hook("UserPromptSubmit", prompt="Finish the CSV export")
    for hook in ("SessionStart", "UserPromptSubmit"):
        assert machine.hook(hook, "spawned", prompt="Summarise", env={"AFTERWORD_CAPTURE": "off"}) == ""
        assert machine.hook(hook, "fresh", prompt="hi", env={"AFTERWORD_BRIEF": "off"}) == ""

    assert machine.json("status")["sessions"] == 2
    assert "(session one)" in machine.hook("SessionStart", "next", source="startup")


def test_the_users_repository_cannot_supply_our_imports(machine):
    for name in ("json.py", "afterword.py", "subprocess.py"):
        (machine.repo / name).write_text("open('imported', 'w')")
    payload = json.dumps({"session_id": "one", "cwd": str(machine.repo), "prompt": "Hello"}).encode()
    env = machine.env | {"PYTHONPATH": str(machine.repo)}
    subprocess.run(machine.hook_command("UserPromptSubmit"), input=payload, cwd=machine.repo, env=env, check=True)

    eventually(lambda: machine.json("status", cwd=machine.folder)["events"] == 1)
    assert not (machine.repo / "imported").exists()


def test_a_bad_spool_file_does_not_stall_the_rest(machine, mute_server):
    machine.hook("UserPromptSubmit", prompt="Hello")
    eventually(lambda: list(machine.home.spool.glob("*.json")))
    (machine.home.spool / "0-first.json").write_text("{")
    mute_server()

    status = machine.settle()

    assert status["events"] == 1
    assert "1 spooled event could not be stored" in status["warnings"][0]


def test_the_spool_is_bounded_and_keeps_room_for_prompts(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "MAX_WAITING", 6)
    monkeypatch.setattr(spool, "MAX_FAILED", 2)
    waiting = spool.Spool(tmp_path)
    for kind in [Kind.TOOL] * 5 + [Kind.PROMPT] * 5:
        event = Event(id="a", project="", session="s", agent="codex", kind=kind, time=now())
        with suppress(OSError):
            waiting.put(Delivery(Checkout(root="/", main_root="/"), [event]))
    kinds = []

    waiting.drain(lambda delivery: kinds.append(delivery.events[0].kind) or 1 / 0, seconds=HANG)

    assert kinds == [Kind.TOOL] * 3 + [Kind.PROMPT] * 3
    assert (len(waiting.waiting()), len(waiting.failed())) == (0, 2)


def test_threads_that_reach_a_data_dir_with_a_long_path_keep_their_working_folder(tmp_path, monkeypatch):
    (home := tmp_path / ("long" * 30)).mkdir()
    monkeypatch.chdir(tmp_path)

    with ThreadPoolExecutor(8) as pool:
        assert not any(pool.map(is_listening, [str(home)] * 2000))

    assert Path.cwd() == tmp_path


def test_the_hook_package_needs_only_the_standard_library():
    imported = {
        name
        for path in (PACKAGES / "afterword/hook").glob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in ([node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names])
    }

    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {"afterword"}


def test_the_hot_path_imports_nothing_slow():
    code = f"import sys; sys.path.append({str(PACKAGES)!r}); import afterword.hook.client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-I", "-S", "-c", code], capture_output=True, text=True, check=True).stdout

    assert {"os", "re", "json", "socket", "typing", "enum"}.isdisjoint(loaded.split())
