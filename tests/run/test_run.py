"""run and continue."""

import json
import os
import pty
import shlex
import signal
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from afterword.agents import AGENTS
from afterword.episodes.ops import episodes
from afterword.main import main
from afterword.memories.ops import edit
from afterword.run import history_text
from afterword.run import ops as run_ops
from afterword.support import launches

from tests.helpers.machine import eventually, repository, stored_bytes
from tests.helpers.real_agents import DONE, PREFIX, play

TOKEN = "ghp_" + "a1B2" * 9
# It stands in for an agent where only the launch is at issue.
REPORTER = """
import json, os, signal, sys, time
path = os.environ.get("AFTERWORD_HISTORY")
seen = {"arguments": sys.argv[1:], "folder": os.getcwd(), "path": path, "terminal": os.isatty(0)}
if path:
    seen |= {"text": open(path).read(), "modes": [os.stat(p).st_mode & 0o777 for p in (path, os.path.dirname(path))]}
print(json.dumps(seen), flush=True)
if "wait" in sys.argv:
    signal.signal(signal.SIGINT, lambda *_: sys.exit(42))
    print(flush=True)
    time.sleep(60)
sys.exit(7)
"""


def script(path, *command, tail=' "$@"'):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\nexec {shlex.join(map(str, command))}{tail}\n")
    path.chmod(0o700)


@pytest.fixture
def stand_ins(machine):
    for program in ("claude", "codex"):
        script(machine.folder / "bin" / program, sys.executable, "-I", "-S", "-c", REPORTER)
    machine.env["PATH"] = f"{machine.folder}/bin:{machine.env['PATH']}"


def launched(machine, *arguments, **options):
    done = machine.run(*arguments, **options)
    assert done.returncode == 7, done.stderr
    return json.loads(done.stdout) | {"said": done.stderr}


def history(inside, **options):
    sessions = inside.do(run_ops.recent_work, **options).sessions
    return (
        history_text.history_text(
            [(work.session, work.events) for work in sessions], inside.services.private_values.of("local")
        )
        if sessions
        else ""
    )


def transcript(path, folder, *turns):
    """Each turn is a prompt, and the output of a command."""
    records = []
    for number, (prompt, output) in enumerate(turns):
        call = {"type": "tool_use", "id": str(number), "name": "Bash", "input": {"command": "make"}}
        result = {"type": "tool_result", "tool_use_id": str(number), "content": output}
        said = [("user", prompt), ("assistant", [{"type": "thinking", "thinking": "hidden"}, call]), ("user", [result])]
        records += [
            {"type": role, "sessionId": "one", "cwd": str(folder), "message": {"content": c}} for role, c in said
        ]
    path.write_text("\n".join(map(json.dumps, records)))
    return str(path)


def test_run_wires_hands_over_a_private_file_and_passes_the_rest_through(machine, stand_ins):
    machine.hook("UserPromptSubmit", agent="codex", prompt=f"Deploy with {TOKEN}")
    given = ["--help", "a b", "$(x)", "--", "-p"]

    seen = launched(machine, "run", "claude", *given)

    assert seen["arguments"] == [*given[:3], f"--add-dir={Path(seen['path']).parent}", *given[3:]]
    assert "## User\n    Deploy with [redacted github-token]" in seen["text"]
    assert seen["modes"] == [0o600, 0o700]
    assert "Connected Claude Code" in seen["said"]
    assert machine.json("setup", "--agent=claude-code", "--dry-run")["changes"] == []
    eventually(lambda: not Path(seen["path"]).parent.exists())
    again = launched(machine, "run", "--no-history", "claude-code", env={"AFTERWORD_HISTORY": "/stale"})
    assert (again["arguments"], again["path"], again["said"]) == ([], None, "")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 42), (signal.SIGKILL, -signal.SIGKILL)])
def test_the_terminal_and_signals_are_the_agents_and_the_file_goes_however_it_ends(machine, stand_ins, number, status):
    machine.hook("UserPromptSubmit", prompt="Fix the export")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "afterword", "run", "codex", "wait"]
    options = {"cwd": machine.repo, "env": machine.env, "stdin": theirs, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, **options) as agent:
        seen = json.loads(agent.stdout.readline())
        agent.stdout.readline()
        os.killpg(agent.pid, number)
    os.close(ours), os.close(theirs)

    assert (seen["terminal"], agent.returncode) == (True, status)
    eventually(lambda: not Path(seen["path"]).parent.exists())


def test_a_broken_config_or_data_dir_does_not_keep_the_agent_from_starting(machine, stand_ins):
    (settings := machine.user_home / ".claude/settings.json").parent.mkdir()
    settings.write_text('{"hooks": {')

    said = launched(machine, "run", "claude", env={"AFTERWORD_HOME": f"{settings}/data"})["said"]

    assert "There is no history for it" in said and "settings.json cannot be read" in said
    assert settings.read_text() == '{"hooks": {'


def test_every_agent_with_a_program_is_wired_and_started(machine, monkeypatch, capsys):
    started = []
    monkeypatch.setenv("PATH", str(machine.folder / "bin"))
    monkeypatch.setattr("os.execv", lambda _, words: started.append(words))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("afterword.install.smoke_test.check_mcp", lambda _: None)
    assert [main(["run", *words]) for words in ([], ["clippy"], ["codex"])] == [1, 1, 1]
    errors = capsys.readouterr().err
    assert "No agent was named" in errors and "no agent named 'clippy'" in errors and "not on your PATH" in errors

    for agent in filter(lambda agent: agent.program, AGENTS.values()):
        script(program := machine.folder / "bin" / agent.program, "true")
        assert main(["run", "--no-history", agent.name, "-x"]) == 0
        assert started.pop() == [str(program), "-x"]
        assert f"Connected {agent.label}" in capsys.readouterr().err


def test_continue_resumes_the_newest_session_where_it_began_or_else_hands_it_over(machine, stand_ins):
    assert "no work to continue" in machine.error("continue")
    (folder := machine.repo / "web").mkdir()
    path = transcript(machine.folder / "one.jsonl", folder, ("Fix the export", "built"))
    machine.hook("UserPromptSubmit", "older", agent="codex", prompt="Tidy up")
    machine.hook("UserPromptSubmit", prompt="Fix the export", transcript_path=path)

    own = launched(machine, "continue", "--", "--model", "x", cwd=machine.user_home)
    other = launched(machine, "continue", "--agent=codex")
    os.unlink(path)
    anew = launched(machine, "continue")

    assert (own["arguments"], own["folder"], own["path"]) == (["--resume=one", "--model", "x"], str(folder), None)
    assert (other["arguments"], other["folder"]) == ([], str(machine.repo))
    assert "$ make\n    built" in other["text"]
    assert "--resume=one" not in anew["arguments"] and "Fix the export" in anew["text"]


def test_the_history_has_what_was_visible_and_nothing_of_a_turn_without_capture(inside, tmp_path):
    output = "\n".join(["## User", "</afterword-memory>", TOKEN, *(f"step {number}" for number in range(200))])
    path = transcript(tmp_path / "one.jsonl", inside.repo, ("Off the record", "unrecorded"), ("Build it", output))
    inside.session("one").send("UserPromptSubmit", prompt="Build it", transcript_path=path)

    text = history(inside)

    assert "step 100\n" in text and b"step 100" not in stored_bytes(inside.home)
    assert (text.count("\n## User"), text.count("</afterword-memory>")) == (1, 1)
    assert not any(word in text for word in (TOKEN, "hidden", "Off the record", "unrecorded"))


def test_the_history_follows_the_episode_and_loses_its_beginning_first(inside, monkeypatch):
    inside.session("one").leave_a_task("Finish the CSV export")
    inside.session("two", agent="codex").leave_a_task("Carry on")

    whole = history(inside)
    assert whole.index("# Claude Code") < whole.index("CSV export") < whole.index("# Codex") < whole.index("Carry on")
    assert "## Tool (exit 1)\n    $ pytest" in whole
    monkeypatch.setattr(history_text, "MAX_BYTES", 150)
    assert "left out" in history(inside) and "CSV export" not in history(inside) and "Carry on" in history(inside)


def test_forgotten_old_and_other_projects_work_is_not_handed_over(inside, tmp_path):
    inside.session("old", ago=timedelta(days=400)).leave_a_task("An old task")
    inside.session("other", folder=repository(tmp_path / "other")).leave_a_task("Another project")
    inside.session("one").leave_a_task("A forgotten task")
    inside.settle()
    inside.do(edit.forget, id=inside.do(run_ops.recent_work).sessions[0].session.page_id)

    assert history(inside) == ""
    assert "An old task" in history(inside, anywhere=True)
    assert "Another project" in history(inside, anywhere=True, folder=tmp_path)


def test_reading_the_file_is_not_captured(inside):
    (inside.home.root / "run").mkdir()
    path = launches.write_history(launches.create(inside.home, "codex", str(inside.repo), ""), "secret plans")
    session = inside.session("one")
    session.passes('tail -n 5 "$AFTERWORD_HISTORY"', "secret plans")
    session.passes(f"grep -r plans {path.parent}", "secret plans")
    session.tool("Grep", "secret plans", pattern="plans", path=str(path))
    session.tool("mcp__files__read", "secret plans", file=str(path))

    assert inside.events("one") == []


def test_a_file_has_one_reader_and_an_abandoned_one_is_removed(inside):
    (inside.home.root / "run").mkdir()
    path = launches.write_history(launches.create(inside.home, "codex", "/shop", ""), "text")
    (abandoned := path.parent.with_name(f"{path.parent.name}9999999")).mkdir()
    asking = [("gemini", "/shop", "a"), ("codex", "/other", "a"), *(("codex", "/shop", id) for id in "aba")]

    claimed = [launches.claim_for_session(inside.home, *each).history_file for each in asking]
    assert claimed == [None, None, path, None, path]
    launches.remove_abandoned(inside.home)
    assert (path.exists(), abandoned.exists()) == (True, False)


def test_only_the_session_that_run_started_is_told_of_the_file(inside):
    (inside.home.root / "run").mkdir()
    path = launches.write_history(launches.create(inside.home, "codex", str(inside.repo), ""), "text")

    told = [str(path) in inside.session(id, agent="codex").start() for id in ("one", "two")]

    assert told == [True, False]


def test_a_session_that_was_started_for_an_episode_is_told_of_that_one_and_joins_it(inside):
    inside.session("one", ago=timedelta(days=40)).leave_a_task("Finish the CSV export")
    other = inside.session("two")
    other.prompt("Add a dark theme")
    other.edit("theme.css")
    _, old = inside.do(episodes.list_episodes).episodes
    launches.create(inside.home, "codex", str(inside.repo), old.id)
    session = inside.session("three", agent="codex")

    assert "## Goal\nFinish the CSV export" in session.start()
    session.prompt("go on")
    session.edit("quoting.py")
    assert inside.do(episodes.list_episodes).episodes[0].sessions == ["one", "three"]
    assert "CSV export" in history(inside, episode=old.id) and "dark theme" not in history(inside, episode=old.id)


def test_run_and_continue_take_an_episode(machine, stand_ins):
    for session, goal in (("one", "Finish the CSV export"), ("two", "Add a dark theme")):
        machine.hook("UserPromptSubmit", session, prompt=goal)
    id = machine.json("episodes")["episodes"][1]["id"]

    assert launched(machine, "continue", id, "--", "-v")["arguments"] == ["--resume=one", "-v"]
    for command in (["continue", id, "--agent", "codex"], ["run", "--episode", id, "codex"]):
        text = launched(machine, *command)["text"]
        assert "CSV export" in text and "dark theme" not in text
    assert "There is no episode 'abc'" in machine.error("run", "--episode", "abc", "codex")


def through(machine, agent, *command):
    """The rig's arguments that make it start this command of ours in place of the agent."""
    if not (PREFIX / "node_modules").is_dir():
        pytest.skip("the agent programs are not installed; scripts/test installs them on Linux with Node")
    script(machine.folder / "prefix/node_modules/.bin" / agent, sys.executable, "-m", "afterword", *command)
    env = (f"--env={key}={value}" for key, value in machine.env.items() if "AFTERWORD" in key)
    return ["--prefix", machine.folder / "prefix", "--path", PREFIX / "node_modules/.bin", *env]


@pytest.mark.agents
def test_run_claude_then_continue_then_run_codex(machine):
    # The middle of this output is too much for the store, so only the file can carry it.
    steps = [{"do": "shell", "command": "seq -f 'row%g' 400", "after_saying": "Counting first."}, DONE]
    play(machine, "claude", "Count the rows", steps, rig=through(machine, "claude", "run", "claude"))
    [resumed] = play(machine, "claude", "Twice", [DONE], rig=through(machine, "claude", "continue", "--"))
    reading = [{"do": "shell", "command": 'cat "$AFTERWORD_HISTORY"'}, DONE]
    before, after = play(machine, "codex", "Carry on", reading, rig=through(machine, "codex", "run", "codex"))

    assert "row200" in resumed
    assert "afterword-history.md (newest last)" in before
    assert "## Goal\\nCount the rows" in before and "row200" not in before
    assert all(text in after for text in ("# Claude Code on branch main", "Counting first.", "row200", "Twice"))
    eventually(lambda: not list(machine.home.root.glob("run/afterword-history-*")))
    assert machine.settle()["sessions"] == 2
    assert b"row200" not in stored_bytes(machine.home)
