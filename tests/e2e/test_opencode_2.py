"""The real OpenCode 2 under its background service, wired by the real `setup`. Only the model is scripted."""

import os
import sys
from pathlib import Path

import pytest

from tests.helpers.machine import eventually, repository, stored_bytes
from tests.helpers.real_agents import DONE, FAILING, WORK, play
from tests.helpers.real_opencode import PREFIXES, SUMMARY, OpenCodeTerminal, call, check_story, prepare, say

pytestmark = pytest.mark.agents
GOAL = "Make add() return the sum"


@pytest.fixture
def machine(machine):
    return prepare(machine, "claude-code")


def shell(command, **options):
    return call("shell", command=command, **options)


def test_a_handoff_passes_to_claude_code_and_back(machine):
    (machine.repo / "tools").mkdir()
    (machine.repo / "tools/report.py").write_text("import app\n")
    failing, working = shell("python3 -B tools/report.py"), shell("python3 -B -m tools.report")
    remember = call("execute", code="return await tools.afterword.remember({text: 'The walrus audits sums.'})")
    in_private = call("execute", code="return await tools.afterword.remember({text: 'The ocelot is a secret.'})")
    search = call("execute", code="return await tools.afterword.search({query: 'audits'})")
    saving = shell(f"AFTERWORD_HOME='{machine.home}' {Path(sys.executable).with_name('afterword')} remember Narwhal")
    edit = call("edit", path="app.py", oldString="a - b", newString="a * b")
    giving = [failing, working, WORK[0], edit, shell(FAILING), remember, say("Multiplying didn't work. Next I'll add.")]

    with OpenCodeTerminal(machine, 2, [*giving, search, failing, saving, DONE, in_private, DONE]) as terminal:
        terminal.run_to_end(f"opencode run '{GOAL}'")
        eventually(lambda: "Next I'll add." in machine.json("brief")["context"])
        machine.settle()
        fixing = [WORK[0], {**WORK[1], "old": WORK[1]["new"], "new": "    return a + b"}, WORK[2]]
        [in_claude, *_] = play(machine, "claude", "Carry on", [*fixing, say("Next I'll document the pelican case.")])
        machine.settle()
        terminal.run_to_end("opencode run 'Carry on'")
        terminal.run_to_end("AFTERWORD_CAPTURE=off opencode run 'Keep quiet'")
        back, after_search, after_failure, _, _, after_refusal = terminal.requests[len(giving) :]

    for expected in (
        f"## Goal\\n{GOAL}\\n",
        "`app.py`",
        f"## Still failing\\n- `{FAILING}` (exit 1)",
        "Next I'll add.",
    ):
        assert expected in in_claude
    assert "Next I'll document the pelican case." in back
    assert f"`{FAILING}` (exit 1)" not in back
    assert after_search.count("The walrus audits sums.") > back.count("The walrus audits sums.")
    assert "`python3 -B -m tools.report` worked instead." in after_failure.partition("has failed here before")[2]
    assert machine.settle()["sessions"] == 3
    assert [each["origin"] for each in machine.json("search", "narwhal")["results"]] == ["agent"]
    assert "Nothing was done: this session's AFTERWORD_CAPTURE" in after_refusal
    assert not any(text in stored_bytes(machine.home) for text in (b"tools.afterword", b"ocelot"))


def test_each_session_of_the_service_has_its_own_variables_and_folder(machine):
    other = repository(machine.folder / "garden")
    # The variables are read by way of the shell tool, which must work where the model may not use it.
    (other / "opencode.json").write_text('{"permission": {"bash": "deny"}}')
    for folder in (machine.repo, other):
        machine.json("remember", "The walrus audits sums.", cwd=folder)
    animals = ("otter", "heron", "lynx", "ibis", "vole")
    with OpenCodeTerminal(machine, 2, [say(f"The {animal} is fed.") for animal in animals]) as terminal:
        terminal.run_to_end("AFTERWORD_CAPTURE=off opencode run 'Feed the otter'")
        terminal.run_to_end("AFTERWORD_ROLE=keeper opencode run 'Feed the heron'")
        eventually(lambda: b"heron is fed" in stored_bytes(machine.home))
        terminal.run_to_end("AFTERWORD_CAPTURE=off opencode run --continue 'Feed the lynx'")
        terminal.run_to_end(f"(cd {other} && AFTERWORD_BRIEF=off opencode run 'Feed the ibis')")
        eventually(lambda: b"ibis is fed" in stored_bytes(machine.home))
        machine.json("pause")
        terminal.run_to_end("opencode run 'Feed the vole'")
        assert ["walrus" in request for request in terminal.requests[:4]] == [False, True, False, False]
    machine.json("resume")
    machine.json("import")

    stored = stored_bytes(machine.home)
    assert [animal for animal in animals if f"the {animal}".encode() in stored.lower()] == ["heron", "ibis"]
    rest = machine.rest()
    for project, role in (("shop", "keeper"), ("garden", "")):
        [session] = rest.post("/v1/sessions/list", project=project)["sessions"]
        events = rest.post("/v1/sessions/read", project=project, session=session["id"])["events"]
        assert {event.get("role", "") for event in events} == {role}


@pytest.mark.more_agents
def test_calls_keep_their_outcomes_through_a_compaction_and_an_error(machine):
    os.mkfifo(gate := machine.folder / "gate")
    waiting = f"cat {gate}; exit 2"
    steps = [
        {**shell(FAILING), "after_saying": "I run the tests."},
        shell("sleep 60", timeout=100),
        shell("kill -9 $$"),
        {"do": "read", "path": "missing.py"},
        call("subagent", agent="general", description="Find callers", prompt="RIG-SUBAGENT Look."),
        {**shell("true"), "input_tokens": 990_000},
        shell(waiting, background=True),
        say("I wait."),
        {"do": "refuse", "error": {"type": "insufficient_quota", "message": "You exceeded your current quota."}},
    ]
    with OpenCodeTerminal(machine, 2, steps, [say("There are none.")]) as terminal:
        terminal.run(f"opencode run '{GOAL}'")
        terminal.wait_until(lambda: b"I wait." in stored_bytes(machine.home))
        gate.write_text("")
        terminal.wait_for_requests(len(steps))
        assert "Where this session stands" in terminal.requests[-1]
        check_story(
            machine,
            ("prompt", GOAL),
            ("reply", "I run the tests."),
            (f"$ {FAILING}", "failed"),
            ("$ sleep 60", "failed"),
            ("$ kill -9 $$", "failed"),
            ("read missing.py", "failed"),
            ("subagent's prompt", "You are a subagent spawned by another session.\nRIG-SUBAGENT Look."),
            ("subagent's reply", "There are none."),
            ("subagent Find callers", "ok"),
            ("$ true", "ok"),
            ("compaction",),
            ("summary", SUMMARY),
            (f"$ {waiting}", "unknown"),
            ("reply", "I wait."),
            (f"$ {waiting}", "failed"),
            ("error", "rate limit"),
        )


@pytest.mark.more_agents
def test_a_session_of_opencode_1_goes_on_in_2_with_nothing_doubled(machine):
    play(machine, "opencode", GOAL, [WORK[2], say("It subtracts.")])
    play(machine, "opencode2", "Go on", [say("It adds.")], rig=["--prefix", PREFIXES[2]], extra=["--continue"])

    turns = [("prompt", GOAL), (f"$ {FAILING}", "failed"), ("reply", "It subtracts.")]
    check_story(machine, *turns, ("prompt", "Go on"), ("reply", "It adds."))
