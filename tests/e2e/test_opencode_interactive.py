"""OpenCode 1 and 2 as people run them: in a terminal, with dialogs, and under their default permissions."""

import os

import pytest

from tests.helpers.machine import stored_bytes
from tests.helpers.real_opencode import SUMMARY, OpenCodeTerminal, call, check_story, prepare, say
from tests.helpers.terminal import ESCAPE

pytestmark = [pytest.mark.agents, pytest.mark.more_agents, pytest.mark.parametrize("version", [1, 2])]
GOAL = "Make add() return the sum"
PLAN = "The plan is to swap the sign."
QUESTION = "Which numbers must it take?"
QUEUED = "Leave the tests alone"
SHELL_TOOL = {1: "bash", 2: "shell"}
PATH_KEY = {1: "filePath", 2: "path"}
NEXT_AGENT = {1: "\t", 2: "\x1b[Z"}


@pytest.fixture
def machine(machine):
    return prepare(machine)


def shell(version, command):
    return call(SHELL_TOOL[version], command=command)


def start(terminal):
    terminal.run("opencode")
    terminal.see("Build")
    terminal.see("mock")


def wait_for_record(terminal, machine, text):
    terminal.wait_until(lambda: text.encode() in stored_bytes(machine.home))


def wait_until_idle(terminal):
    terminal.wait_until(lambda: "interrupt" not in terminal.text.rpartition("Build")[2])


def test_a_plan_a_question_a_declined_call_a_queued_message_and_an_interrupt(machine, version):
    os.mkfifo(gate := machine.folder / "gate")
    (machine.repo / "wait.sh").write_text(f"touch started; cat {gate}")
    (outside := machine.folder / "notes.txt").write_text("Notes")
    asking, asked = call("read", filePath=str(outside)), f"read {outside}"
    if version == 2:  # By default it asks only about .env files, of which nothing is recorded.
        (machine.repo / "opencode.json").write_text('{"permission": {"bash": {"rm *": "ask"}}}')
        asking, asked = shell(version, "rm test_app.py"), "$ rm test_app.py"
    edit = call("edit", **{PATH_KEY[version]: str(machine.repo / "app.py")}, oldString="a - b", newString="a + b")
    options = [{"label": label, "description": "These"} for label in ("Integers", "Decimals")]
    steps = [
        call("question", questions=[{"question": QUESTION, "header": "Numbers", "options": options}]),
        edit,
        say(PLAN),
        edit,
        asking,
        shell(version, "sh wait.sh"),
        shell(version, "touch sleeping; sleep 600"),
    ]
    with OpenCodeTerminal(machine, version, steps) as terminal:
        start(terminal)
        terminal.press(NEXT_AGENT[version])
        terminal.see("Plan")
        terminal.send(GOAL)
        terminal.see("Decimals")
        terminal.press("2")
        terminal.see(PLAN)
        terminal.press(NEXT_AGENT[version])
        terminal.see("Build")
        terminal.send("Go ahead")
        terminal.see("Reject")
        terminal.press(ESCAPE)
        terminal.wait_until(lambda: "Reject" not in terminal.text)
        wait_until_idle(terminal)
        terminal.send("Do without the notes")
        terminal.wait_until((machine.repo / "started").exists)
        terminal.send(QUEUED)
        terminal.wait_until(lambda: QUEUED not in terminal.text.rpartition("\n\n")[2])
        gate.write_text("")
        terminal.wait_until((machine.repo / "sleeping").exists)
        terminal.press(ESCAPE)
        terminal.see("again to interrupt")
        terminal.press(ESCAPE)
        wait_until_idle(terminal)
        # OpenCode 1 stores a message as it is typed, and OpenCode 2 as the model is given it.
        waited = [("$ sh wait.sh", "ok"), ("prompt", QUEUED)]
        check_story(
            machine,
            ("prompt", GOAL),
            (QUESTION, "ok", "Decimals"),
            ("edit app.py", "blocked"),
            ("reply", PLAN),
            ("prompt", "Go ahead"),
            ("edit app.py", "ok"),
            (asked, "declined"),
            ("prompt", "Do without the notes"),
            *(waited if version == 2 else reversed(waited)),
            ("$ touch sleeping; sleep 600", "declined"),
            ("interrupt",),
        )


def test_a_command_an_undone_prompt_and_a_compaction(machine, version):
    steps = [
        say("It subtracts."),
        say("Nothing to object to."),
        say("I will multiply."),
        say("I will add."),
        say("Done."),
    ]
    with OpenCodeTerminal(machine, version, steps) as terminal:
        start(terminal)
        terminal.send(GOAL)
        terminal.see("It subtracts.")
        wait_until_idle(terminal)
        terminal.send("/init the sums")
        terminal.see("Nothing to object to.")
        wait_until_idle(terminal)
        terminal.send("Multiply instead")
        terminal.see("I will multiply.")
        wait_until_idle(terminal)
        terminal.press("\x18u")
        terminal.wait_until(lambda: "reverted" in terminal.text and terminal.text.count("Multiply instead") == 1)
        terminal.press("\x15")  # Clears the prompt, which has come back for editing.
        terminal.wait_until(lambda: "Multiply instead" not in terminal.text)
        terminal.send("Add instead")
        terminal.see("I will add.")
        wait_until_idle(terminal)
        terminal.press("\x18c")
        wait_for_record(terminal, machine, "Fix add() in app.py")
        wait_until_idle(terminal)
        terminal.press("!")
        terminal.see("Shell")
        terminal.send("echo $((6 * 7))")
        wait_for_record(terminal, machine, "echo $((6 * 7))")
        wait_until_idle(terminal)
        terminal.send("Finish")
        terminal.see("Done.")
        assert "Where this session stands" in terminal.requests[-1]
        assert "Multiply instead" not in terminal.requests[-1]
        compacted = [("compaction",), ("summary", SUMMARY)]
        check_story(
            machine,
            ("prompt", GOAL),
            ("reply", "It subtracts."),
            ("prompt", "/init the sums"),
            ("reply", "Nothing to object to."),
            ("prompt", "Multiply instead"),
            ("reply", "I will multiply."),
            ("taken back",),
            ("prompt", "Add instead"),
            ("reply", "I will add."),
            *(compacted if version == 2 else reversed(compacted)),
            ("$ echo $((6 * 7))", "by user"),
            ("prompt", "Finish"),
            ("reply", "Done."),
        )
