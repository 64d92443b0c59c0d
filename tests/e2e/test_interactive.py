"""The main agents as people run them: in a terminal, under their default sandbox and permissions."""

import json
import os
import shlex
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.helpers.machine import eventually, stored_bytes
from tests.helpers.real_agents import PREFIX, WORK, play
from tests.helpers.stories import (
    CAUSE,
    CHOICES,
    CLOSING,
    COPILOT_STORY,
    FEEDBACK,
    GEMINI_STORY,
    GOAL,
    PLAN,
    QUESTION,
    QUEUED,
    SLOW,
    SUMMARY,
    check_handoff,
    story,
)
from tests.helpers.terminal import DOWN, ENTER, ESCAPE, SHIFT_LEFT, Terminal

pytestmark = pytest.mark.agents


@pytest.fixture
def machine(machine):
    if not (PREFIX / "node_modules").is_dir():
        pytest.skip("the agent programs are not installed; scripts/test installs them on Linux with Node")
    (machine.repo / "app.py").write_text("def add(a, b):\n    return a - b\n")
    machine.set_up_patiently("claude-code", "codex", "gemini", "copilot")
    return machine


def tool(name, **args):
    return {"do": "tool", "name": name, "args": args}


def check_story(machine, *expected, optional=()):
    """The session has just these events, in this order, and an import adds none. It may have `optional` ones too."""
    rest = machine.rest()

    def stored():
        rest.post("/v1/context", project="shop")  # A brief first takes from the transcript what no hook reports.
        [session] = rest.post("/v1/sessions/list", project="shop")["sessions"]
        events = rest.post("/v1/sessions/read", project="shop", session=session["id"])["events"]
        return [each for each in story(events) if each not in optional]

    with suppress(AssertionError):  # A slow hook's event comes by the spool. The next check says what is missing.
        eventually(lambda: len(stored()) >= len(expected), 60)
    assert stored() == list(expected)
    assert machine.json("import")["added"] == 0


def test_claude_code_keeps_all_that_is_said_and_who_said_it(machine):
    gate = machine.folder / "gate"
    options = [{"label": label, "description": label} for label in CHOICES]
    question = {"question": QUESTION, "header": "Numbers", "multiSelect": False, "options": options}
    steps = [
        tool("AskUserQuestion", questions=[question]) | {"after_saying": CAUSE},
        {"do": "write_plan", "text": PLAN},
        tool("ExitPlanMode"),
        {"do": "shell", "command": "git push"},
        {"do": "shell", "command": "cat app.py", "gate": str(gate)},
        CLOSING,
        WORK[0],
        {"do": "say", "text": "Too late.", "gate": str(machine.folder / "never")},
        {"do": "refuse", "error": {"type": "rate_limit_error", "message": "Too many requests"}},
    ]

    with Terminal(machine, "claude", steps) as terminal:
        terminal.run("CLAUDE_CODE_MAX_RETRIES=0 claude --permission-mode plan")
        terminal.see("plan mode on")
        terminal.send(GOAL)
        terminal.choose("Decimals")
        terminal.choose("Yes, manually approve edits")
        terminal.choose("No")
        terminal.see("What should Claude do instead?")
        terminal.send("Do not push")
        terminal.wait_for_requests(5)
        terminal.send(QUEUED)
        terminal.see("queued")
        gate.touch()
        terminal.see(CLOSING["text"])
        terminal.wait_until(lambda: "esc to interrupt" not in terminal.text)
        terminal.send("Tidy up")
        terminal.wait_for_requests(8)
        terminal.press(ESCAPE)
        terminal.wait_until(lambda: terminal.text.count("What should Claude do instead?") == 2)
        terminal.send("/compact")
        terminal.see("Compacted")
        terminal.send("Go on")
        terminal.see("Too many requests")
        terminal.send("/exit")
        terminal.wait_for_shell()

    check_story(
        machine,
        ("person", GOAL),
        ("in mid-turn", CAUSE),
        ("question", QUESTION, "ok", "Decimals"),
        ("edit", "ok"),
        ("plan", "ok"),
        ("whole plan", PLAN, "ok"),
        ("git push", "declined"),
        ("interrupt",),
        ("person", "Do not push"),
        ("person", QUEUED),
        ("cat app.py", "ok"),
        ("reply", CLOSING["text"]),
        ("person", "Tidy up"),
        ("read", "ok"),
        ("interrupt",),
        ("compaction",),
        ("summary", SUMMARY),
        ("person", "Go on"),
        ("error", "rate limit"),
        optional=[("whole plan", PLAN, "unknown")],  # If the transcript was read while the dialog was open.
    )
    check_handoff(machine.run("brief").stdout)


def test_codex_keeps_all_that_is_said_and_who_said_it(machine):
    # Codex stops waiting for a script when the person says something.
    waiting = '// @exec: {"yield_time_ms": 600000}\nawait new Promise(done => setTimeout(done, 600000))'
    pushing = {"cmd": "git push", "sandbox_permissions": "require_escalated", "justification": "May I?"}
    steps = [
        WORK[0] | {"after_saying": CAUSE},
        {"do": "say", "text": f"<proposed_plan>\n{PLAN}\n</proposed_plan>"},
        tool("request_user_input_async", questions=[{"title": QUESTION, "options": CHOICES}]),
        {"do": "tool", "name": "exec", "args": waiting},
        {"do": "tool", "name": "exec", "args": f"text(await tools.exec_command({json.dumps(pushing)}))"},
        WORK[1],
        {"do": "tool", "name": "exec", "args": waiting},
        CLOSING,
        {"do": "say", "text": "Too late.", "gate": str(machine.folder / "never")},
        {"do": "refuse", "error": {"type": "usage_limit_reached"}},
    ]

    with Terminal(machine, "codex", steps) as terminal:
        terminal.run("codex")
        terminal.see("for shortcuts")
        terminal.send("/plan")
        terminal.see("for Plan mode")
        terminal.send(GOAL)
        terminal.choose("Yes, implement this plan")
        terminal.wait_for_requests(4)
        terminal.see("shift+← to answer")
        terminal.press(SHIFT_LEFT)
        terminal.choose("Decimals")
        terminal.choose("No, and tell Codex")
        terminal.see("Conversation interrupted")
        terminal.send("Do not push")
        terminal.wait_for_requests(7)
        terminal.send(QUEUED)
        terminal.see(CLOSING["text"])
        terminal.wait_until(lambda: "esc to interrupt" not in terminal.text)
        terminal.send("Tidy up")
        terminal.wait_for_requests(9)
        terminal.press(ESCAPE)
        terminal.wait_until(lambda: terminal.text.count("Conversation interrupted") == 2)
        terminal.send("/compact")
        terminal.see("Context compacted")
        terminal.wait_until(lambda: "esc to interrupt" not in terminal.text)
        terminal.send("Go on")
        terminal.see("hit your usage limit")
        [transcript] = machine.user_home.glob(".codex/sessions/**/*.jsonl")
        terminal.wait_until(lambda: b"usage_limit_exceeded" in transcript.read_bytes())

    check_story(
        machine,
        ("person", GOAL),
        ("in mid-turn", CAUSE),
        ("cat app.py", "ok"),
        ("whole plan", PLAN, "unknown"),
        ("reply", ""),
        ("program", "Implement the plan."),
        ("whole plan", PLAN, "ok"),
        ("question", QUESTION, "unknown", ""),
        ("question", QUESTION, "ok", "Decimals"),
        ("git push", "declined"),
        ("interrupt",),
        ("person", "Do not push"),
        ("edit", "ok"),
        ("person", QUEUED),
        ("reply", CLOSING["text"]),
        ("person", "Tidy up"),
        ("interrupt",),
        ("compaction",),
        ("summary", f"<summary><state_snapshot>{SUMMARY}</state_snapshot></summary>"),
        ("person", "Go on"),
        ("error", "usage limit"),
    )
    check_handoff(machine.run("brief").stdout)


@pytest.mark.more_agents
def test_gemini_keeps_all_that_is_said_and_who_said_it(machine):
    gate = machine.folder / "gate"
    options = [{"label": label, "description": label} for label in CHOICES]
    question = {"question": QUESTION, "header": "Numbers", "type": "choice", "options": options}
    steps = [
        tool("ask_user", questions=[question]) | {"after_saying": CAUSE},
        {"do": "write_plan", "text": PLAN},
        *[tool("exit_plan_mode", plan_filename="plan.md")] * 2,
        *[{"do": "shell", "command": "git push"}] * 2,
        CLOSING | {"gate": str(gate)},
        {"do": "say", "text": "They stay as they are."},
        WORK[0],
        {"do": "say", "text": "Too late.", "gate": str(machine.folder / "never")},
        {"do": "shell", "command": SLOW},
        {"do": "say", "text": "It adds now.", "input_tokens": 50_000},  # A short history is not compacted.
        {"do": "say", "text": "Nothing is left."},
    ]

    def say(text):
        terminal.wait_until(lambda: "esc to cancel" not in terminal.text and "Executing Hook" not in terminal.text)
        terminal.send(text)

    with Terminal(machine, "gemini", steps) as terminal:
        terminal.run("gemini --approval-mode plan")
        terminal.see("Type your message")
        terminal.send(GOAL)
        terminal.choose("Decimals")
        terminal.choose_and_type("Type your feedback", FEEDBACK)
        terminal.see(f"Feedback: {FEEDBACK}")
        terminal.choose("Yes, manually accept edits")
        terminal.choose("No, suggest changes")
        terminal.see("Request cancelled")
        say("Do not push")
        terminal.choose("Allow once")
        terminal.wait_for_requests(7)
        terminal.send(QUEUED)
        terminal.see("Queued")
        gate.touch()
        terminal.see("They stay as they are.")
        say("Tidy up")
        terminal.wait_for_requests(10)
        terminal.press(ESCAPE)
        terminal.wait_until(lambda: terminal.text.count("Request cancelled") == 2)
        say("Run the slow check")
        terminal.choose("Allow once")
        terminal.wait_until((machine.repo / "started").exists)
        terminal.press(ESCAPE)
        terminal.wait_until(lambda: terminal.text.count("Request cancelled") == 3)
        say("Sum it up")
        terminal.see("It adds now.")
        say("/compress")
        terminal.see("Chat history compressed")
        say("Go on")
        terminal.see("Nothing is left.")
        say("/quit")
        terminal.wait_for_shell()

    check_story(machine, *GEMINI_STORY)
    check_handoff(machine.run("brief").stdout)


@pytest.mark.more_agents
def test_copilot_keeps_all_that_is_said_and_who_said_it(machine):
    gate = machine.folder / "gate"
    form = {"properties": {"numbers": {"type": "string", "enum": CHOICES}}}
    steps = [
        tool("ask_user", message=QUESTION, requestedSchema=form) | {"after_saying": CAUSE},
        {"do": "write_plan", "text": PLAN},
        *[tool("exit_plan_mode", summary="Swap the sign")] * 2,
        *[{"do": "shell", "command": "git push"}] * 2,
        WORK[0] | {"gate": str(gate)},
        CLOSING,
        WORK[0],
        {"do": "say", "text": "Too late.", "gate": str(machine.folder / "never")},
        {"do": "shell", "command": SLOW},
        {"do": "say", "text": "Nothing is left."},
    ]

    def say(text):
        terminal.see("? help")  # Only while it is idle.
        terminal.send(text)

    def interrupt():
        """Escape counts only if it is pressed twice within a moment, which a busy machine can miss."""
        before = terminal.text.count("Operation cancelled")

        def is_done():
            return terminal.text.count("Operation cancelled") > before

        while not is_done():
            terminal.press(ESCAPE)
            terminal.wait_until(lambda: "esc again" in terminal.text or is_done())
            if not is_done():
                terminal.press(ESCAPE)
                terminal.wait_until(lambda: "esc again" not in terminal.text)

    with Terminal(machine, "copilot", steps) as terminal:
        terminal.run("copilot --plan")
        say(GOAL)
        terminal.see("❯ Integers")
        terminal.press(DOWN)
        terminal.see("❯ Decimals")
        terminal.press(ENTER)
        terminal.choose_and_type("Suggest changes", FEEDBACK)
        terminal.see("Plan not approved")
        terminal.choose("Accept plan and continue in Interactive")
        terminal.choose_and_type("No, and tell Copilot", "Do not push")
        terminal.see("The user rejected")
        terminal.choose("Yes")
        terminal.wait_for_requests(7)
        terminal.send(QUEUED)
        terminal.see("pending")
        gate.touch()
        terminal.see(CLOSING["text"])
        say("Tidy up")
        terminal.wait_for_requests(10)
        interrupt()
        say("Run the slow check")
        terminal.choose("Yes")
        terminal.wait_until((machine.repo / "started").exists)
        interrupt()
        say("/compact")
        terminal.see("Compaction completed")
        say("Go on")
        terminal.see("Nothing is left.")
        say("/exit")
        terminal.wait_for_shell()

    check_story(machine, *COPILOT_STORY)
    check_handoff(machine.run("brief").stdout)


@pytest.mark.more_agents
@pytest.mark.parametrize("agent", ["gemini", "copilot"])
def test_a_call_that_the_agents_own_rules_deny_is_stored_once_as_blocked(machine, agent):
    policy = machine.user_home / ".gemini/policies/push.toml"
    policy.parent.mkdir()
    policy.write_text(
        '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "git push"\ndecision = "deny"\npriority = 999\n'
    )
    extra = ["--deny-tool=shell(git push)"] if agent == "copilot" else []

    play(machine, agent, GOAL, [{"do": "shell", "command": "git push"}, CLOSING], extra=extra)

    expected = [("person", GOAL), ("git push", "blocked"), ("reply", CLOSING["text"])]
    check_story(machine, *expected, optional=[("reply", "")])


def test_each_codex_session_has_its_own_switch_and_a_pause_needs_none(machine):
    pause = shlex.join(["env", f"AFTERWORD_HOME={machine.home}", sys.executable, "-m", "afterword", "pause"])
    commands = [
        "AFTERWORD_CAPTURE=off codex 'Count the walrus'",  # It starts the background server.
        "codex 'Count the narwhal'",
        f"{pause} > /dev/null && codex 'Count the orca'",
    ]

    screens = []
    with Terminal(machine, "codex") as terminal:
        for command in commands:
            terminal.run(command)
            terminal.see("Worked for")
            screens.append(terminal.text)
            terminal.send("/quit")
    machine.run("resume")
    imported = machine.json("import")

    first, second, third = screens
    assert "AFTERWORD_CAPTURE is off" in first and "Afterword" not in second and "Afterword is paused" in third
    assert imported["opted_out"] == 2 and "Count the narwhal" in machine.found("narwhal")
    assert not [word for word in (b"walrus", b"orca") if word in stored_bytes(machine.home)]


def test_in_codexs_sandbox_a_command_fails_at_once_with_the_true_cause(machine):
    codex = [PREFIX / "node_modules/.bin/codex", "sandbox", "-c", 'sandbox_mode="workspace-write"', "--"]
    env = machine.env | {"PATH": os.environ["PATH"]}

    done = subprocess.run(
        [*codex, sys.executable, "-m", "afterword", "status"], cwd=machine.repo, env=env, capture_output=True, text=True
    )

    assert done.returncode == 1 and "outside the sandbox" in done.stderr and "AFTERWORD_HOME" not in done.stderr


@pytest.mark.more_agents
def test_the_mcp_tools_work_in_codexs_sandbox_where_a_command_does_not(machine):
    status = shlex.join(["env", f"AFTERWORD_HOME={machine.home}", sys.executable, "-m", "afterword", "status"])
    saving = {"do": "mcp", "tool": "remember", "args": {"text": "Sums are audited."}}

    with Terminal(machine, "codex", [{"do": "shell", "command": status}, saving, CLOSING]) as terminal:
        terminal.run("codex 'Note that sums are audited'")
        terminal.see(CLOSING["text"])

    assert "outside the sandbox" in (machine.folder / "requests.jsonl").read_text()
    assert "Sums are audited." in machine.found("audited")
