"""The other agents' hook calls become the same events: recorded ones where the agent was run, else from its docs."""

import json
import shutil
import subprocess
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from afterword.agents import AGENTS
from afterword.agents.config.entries import Launchers
from afterword.agents.config.launchers import launchers_of
from afterword.importers.ops import import_ as operations
from afterword.model.event import Action, Kind, Outcome

from tests.helpers.machine import FIXTURES
from tests.helpers.other_agents import (
    DOCUMENTED,
    FAILING,
    OUTPUT,
    PROJECT,
    PROMPT,
    RECORDED,
    SAID,
    calls_of,
    check_the_session,
    deliver,
    replay,
    stored,
    texts,
)


def check_the_recorded_session(events, agent):
    check_the_session(events, agent)
    assert [event.text for event in events if event.action is Action.EDIT] == ["return a + b"]
    assert [(e.outcome, e.text) for e in events if e.command == "echo 1 passed"] == [(Outcome.OK, "1 passed")]
    reads = sorted((event.files, event.outcome) for event in events if event.action is Action.READ)
    assert reads == [(("app.py",), Outcome.OK), (("missing.py",), Outcome.FAILED)]
    assert "walrus" not in " ".join(event.text for event in events)


@pytest.mark.parametrize("agent", RECORDED)
def test_recorded_hooks(inside, agent, tmp_path):
    if agent == "droid":
        replay_with_a_growing_transcript(inside, tmp_path / "transcript.jsonl")
    else:
        replay(inside, agent)

    check_the_recorded_session(stored(inside), agent)


def replay_with_a_growing_transcript(inside, transcript):
    """Droid notes each hook in its transcript once that has run."""
    calls, lines = iter(calls_of("droid")), (FIXTURES / "droid/transcript.jsonl").read_text().splitlines(True)
    for number, line in enumerate(lines):
        if '"hookEventName":"' in line:
            transcript.write_text("".join(lines[:number]))
            hook, payload = next(calls)
            deliver(inside, "droid", hook, {**payload, "transcript_path": str(transcript)})


@pytest.mark.parametrize("agent", DOCUMENTED)
def test_documented_hooks(inside, agent):
    replay(inside, agent)

    check_the_session(stored(inside), agent)


@pytest.mark.parametrize(
    ("agent", "hook", "keys"),
    [
        ("cursor", "sessionStart", ["additional_context"]),
        ("cline-vscode", "PostToolUse", ["contextModification"]),
        ("vscode", "SessionStart", ["hookSpecificOutput", "additionalContext"]),
        ("hermes", "pre_llm_call", ["context"]),
        ("kiro", "SessionStart", []),
        ("devin", "SessionStart", ["hookSpecificOutput", "additionalContext"]),
        ("auggie", "PostToolUse", ["hookSpecificOutput", "additionalContext"]),
    ],
)
def test_the_brief_comes_once_in_the_agents_own_shape(inside, agent, hook, keys):
    inside.remember("Tabs, not spaces.", folder=PROJECT)

    [(answered, reply)] = [(hook, printed) for hook, printed in replay(inside, agent) if printed]

    reply = json.loads(reply) if keys else reply
    for key in keys:
        reply = reply[key]
    assert (answered, reply.startswith("<afterword-memory>"), "Tabs, not spaces." in reply) == (hook, True, True)


def test_crush_gets_the_brief_with_its_first_tool_call_only(inside):
    inside.remember("Tabs, not spaces.", folder=PROJECT)
    call = {"event": "PreToolUse", "session_id": "313909e", "cwd": PROJECT, "tool_name": "bash", "tool_input": {}}

    first, second = (deliver(inside, "crush", "PreToolUse", call) for _ in range(2))

    assert (list(json.loads(first)), "Tabs, not spaces." in first, second) == (["context"], True, "")


@pytest.mark.parametrize("has_own_hooks", [True, False])
@pytest.mark.parametrize(
    ("guest", "host"), [("cursor", "claude-code"), ("vscode", "claude-code"), ("vscode", "copilot")]
)
def test_an_agent_that_runs_anothers_hooks_is_named_rightly_and_captured_once(inside, guest, host, has_own_hooks):
    inside.remember("Tabs, not spaces.", folder=PROJECT)
    borrowed = {kind: hook for hook, kind in AGENTS[host].hooks.items()}
    printed = []

    for hook, payload in calls_of(guest):
        printed.append(deliver(inside, host, borrowed[AGENTS[guest].hooks[hook]], payload))
        printed.append(deliver(inside, guest, hook, payload) if has_own_hooks else "")

    check_the_session(stored(inside), guest)
    [brief] = filter(None, printed)
    assert list(json.loads(brief)) == ["additional_context" if guest == "cursor" else "hookSpecificOutput"]


def test_clines_cli_is_not_captured_again_through_the_extensions_hook_files(inside):
    hook, payload = calls_of("cline-vscode")[1]

    deliver(inside, "cline-vscode", hook, {**payload, "hookName": "prompt_submit"})

    assert inside.store.counts().sessions == 0


@pytest.mark.parametrize("agent", ["goose", "kiro"])
def test_a_command_that_was_run_twice_is_kept_twice(inside, agent):
    [call] = [(hook, payload) for hook, payload in calls_of(agent) if FAILING in str(payload)]

    for _ in range(2):
        deliver(inside, agent, *call)

    assert [event.command for event in inside.events(call[1]["session_id"])] == [FAILING, FAILING]


@pytest.mark.parametrize("capture", ["on", "off"])
def test_cursor_gets_an_answer_even_when_there_is_nothing_to_say(machine, capture):
    command = launchers_of(machine.home).plain_command("cursor", "beforeSubmitPrompt", '{"continue":true}')
    assert json.dumps(command) in AGENTS["cursor"].config_edits(Path(), launchers_of(machine.home))[0].add("")
    env = machine.env | {"AFTERWORD_CAPTURE": capture}

    done = subprocess.run(["sh", "-c", command], input=b"{}", env=env, capture_output=True)

    assert done.stdout == b'{"continue":true}'


def test_a_payload_without_a_folder_belongs_where_the_hook_ran(machine):
    payload = json.dumps({"trajectory_id": "t", "tool_info": {"user_prompt": "Paint the walrus"}}).encode()
    machine.json("status")

    subprocess.run(
        machine.hook_command("pre_user_prompt", "windsurf"), input=payload, cwd=machine.repo, env=machine.env
    )

    assert machine.found("walrus") == ["Paint the walrus"]


DRIVE_AMP = """
const handlers = {}
const system = { workspaceRoot: "file:///home/dev/project" }
const helpers = { filePathFromURI: (uri) => new URL(uri).pathname }
;(await import(process.argv[1])).default({ on: (name, handler) => (handlers[name] = handler), system, helpers })
const results = []
for (const [name, event] of JSON.parse(process.argv[2])) results.push(await handlers[name](event))
console.log(JSON.stringify(results))
"""


def test_amps_plugin_with_the_events_of_its_api(inside, tmp_path):
    if not shutil.which("node"):
        pytest.skip("Node is not installed")
    hook, log, plugin = tmp_path / "afterword-hook", tmp_path / "calls", tmp_path / "plugin.mjs"
    hook.write_text(f'#!/bin/sh\n{{ printf \'["%s",\' "$2"; cat; echo "]"; }} >> "{log}"\nprintf "%s" "$2"\n')
    hook.chmod(0o700)
    plugin.write_text(AGENTS["amp"].config_edits(tmp_path, Launchers(hook, hook))[0].add(""))
    edit = {"toolUseID": "1", "tool": "edit_file", "input": {"path": f"{PROJECT}/app.py"}}
    command = {"toolUseID": "2", "tool": "Bash", "input": {"cmd": FAILING}, "output": {"output": OUTPUT, "exitCode": 3}}
    said = {"role": "assistant", "content": [{"type": "thinking"}, {"type": "text", "text": SAID}]}
    events = [("agent.start", {"message": PROMPT}), ("tool.result", edit), ("tool.result", command)]
    events.append(("agent.end", {"messages": [said]}))
    fired = json.dumps([(name, {"thread": {"id": "T-1"}, "status": "done", **event}) for name, event in events])

    results = subprocess.check_output(["node", "--input-type=module", "-e", DRIVE_AMP, plugin, fired])

    assert json.loads(results) == [{"message": {"content": "sessionStart\nprompt", "display": False}}, None, None, None]
    for name, payload in map(json.loads, log.read_text().splitlines()):
        deliver(inside, "amp", name, payload)
    check_the_session(stored(inside), "amp")


def import_file(inside, path):
    return inside.do(operations.import_file, path=str(path))


def test_pis_transcript(inside):
    assert import_file(inside, FIXTURES / "pi/transcript.jsonl").agent == "pi"

    check_the_recorded_session(stored(inside), "pi")


def test_pis_transcript_adds_nothing_to_what_its_extension_captured(inside):
    replay(inside, "pi")

    assert import_file(inside, FIXTURES / "pi/transcript.jsonl").added == 0


def test_a_fork_in_pi_does_not_repeat_its_parent(inside, tmp_path):
    header, *copied = (FIXTURES / "pi/transcript.jsonl").read_text().splitlines()
    fork = {**json.loads(header), "parentSession": "parent.jsonl", "timestamp": "2030-01-01T00:00:00Z"}
    ran = {"role": "bashExecution", "command": "make", "output": "no rule", "exitCode": 2}
    own = [{"role": "user", "content": "Try floats"}, ran, {**ran, "command": "env", "excludeFromContext": True}]
    later = [{"type": "message", "timestamp": "2030-01-01T00:01:00Z", "message": message} for message in own]
    (path := tmp_path / "fork.jsonl").write_text("\n".join([json.dumps(fork), *copied, *map(json.dumps, later)]))

    import_file(inside, path)

    assert [(e.text, e.exit_code, e.by_user) for e in stored(inside)] == [
        ("Try floats", None, False),
        ("no rule", 2, True),
    ]


def test_a_chat_from_real_use_of_cursor(inside, real_transcripts):
    result = import_file(inside, real_transcripts / "cursor/toolpath/convo.json")

    events = stored(inside)
    assert (result.agent, result.projects, events[0].time.date()) == ("cursor", {"cursortest2"}, date(2026, 6, 1))
    assert [event.text for event in events if event.command == "bash count.sh"] == ["1\n2\n3\n4\n5"]
    assert [event.files for event in events if event.outcome is Outcome.FAILED] == [("does-not-exist.txt",)]
    assert {event.files for event in events if event.action is Action.EDIT} == {("notes.md",), ("count.sh",)}


def test_a_transcript_from_real_use_of_pi(inside, real_transcripts):
    result = import_file(inside, real_transcripts / "pi/toolpath/convo.jsonl")

    assert (result.agent, result.damaged_lines) == ("pi", 0)
    assert ("notes.md",) in [event.files for event in stored(inside) if event.action is Action.EDIT]


def cursor_transcript(folder, workspace, name="c0ffee/c0ffee.jsonl"):
    slug = "-".join("".join(char if char.isalnum() else " " for char in str(workspace)).split())
    (path := folder / "projects" / slug / "agent-transcripts" / name).parent.mkdir(parents=True)
    path.write_text((FIXTURES / "cursor/transcript-from-docs.jsonl").read_text().replace(PROJECT, str(workspace)))
    return path


def test_cursors_transcript_is_placed_and_timed(inside, tmp_path):
    (workspace := inside.repo / "my.app - two").mkdir()
    (inside.repo / "my").mkdir()
    path = cursor_transcript(tmp_path, workspace)

    result = import_file(inside, path)

    assert (result.agent, result.projects, result.sessions) == ("cursor", {"shop"}, {"c0ffee"})
    events = stored(inside)
    assert (texts(events, Kind.PROMPT), texts(events, Kind.REPLY)) == ([PROMPT], ["Reading it first.", SAID])
    assert events[0].time.replace(microsecond=0) == datetime(2026, 7, 21, 7, 41, tzinfo=UTC)
    assert [event.files for event in events if event.action is Action.EDIT] == [("my.app - two/app.py",)]
    assert [(event.command, event.outcome) for event in events if event.command] == [(FAILING, Outcome.UNKNOWN)]
    assert "add() lives" not in " ".join(event.title for event in events)
    assert import_file(inside, path).added == 0


def test_cursors_subagent_folds_into_its_parent_even_when_the_workspace_is_gone(inside, tmp_path):
    import_file(inside, cursor_transcript(tmp_path, "/gone/away", "c0ffee/subagents/worker.jsonl"))

    assert {(event.session, event.subagent) for event in inside.events("c0ffee")} == {("c0ffee", "worker")}


def test_cursors_transcript_does_not_repeat_what_hooks_captured(inside, tmp_path):
    for hook, payload in calls_of("cursor"):
        deliver(inside, "cursor", hook, json.loads(json.dumps(payload).replace(PROJECT, str(inside.repo))))

    import_file(inside, cursor_transcript(tmp_path, inside.repo))

    events = stored(inside)
    assert (texts(events, Kind.PROMPT), sorted(texts(events, Kind.REPLY))) == ([PROMPT], [SAID, "Reading it first."])
    assert [event.action for event in events if event.files == ("app.py",)].count(Action.EDIT) == 1
    assert [event.outcome for event in events if event.command] == [Outcome.FAILED]


@pytest.mark.parametrize("agent", ["goose", "windsurf"])
def test_an_agent_that_can_be_told_nothing_takes_no_handoff(inside, agent):
    inside.session("earlier", folder=Path(PROJECT)).leave_a_task("Finish the CSV export")

    deliver(inside, agent, *calls_of(agent)[0])

    [project] = inside.store.projects()
    assert [session.id for session in inside.store.sessions(project.id, limit=9) if session.briefed] == ["earlier"]
