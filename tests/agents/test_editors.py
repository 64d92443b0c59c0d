"""Cline on its SDK, Kiro's limit and VS Code's Copilot harness, with payloads from their source and docs."""

import json

from afterword.model.event import Action, Kind, Outcome
from afterword.text.fence import fenced

LOST = "[object Object]"


class ClineTask:
    def __init__(self, inside):
        self.inside = inside

    def send(self, hook, **fields):
        stamp = str(next(self.inside.numbers))
        payload = {"hookName": hook, "taskId": "t", "timestamp": stamp, "workspaceRoots": [str(self.inside.repo)]}
        printed = self.inside.hook("cline-vscode", hook, payload | fields)
        return json.loads(printed or "{}").get("contextModification", "")

    def prompt(self, text):
        wrapped = f'<user_input mode="act">{text}</user_input>'
        return self.send("TaskStart") + self.send("UserPromptSubmit", userPromptSubmit={"prompt": wrapped})

    def call(self, name, result, **arguments):
        strings = {key: value if isinstance(value, str) else json.dumps(value) for key, value in arguments.items()}
        call = {"toolName": name, "parameters": strings, "result": result, "success": True}
        return self.send("PostToolUse", postToolUse=call)


def test_clines_sdk_tools_are_read_and_a_command_without_a_result_has_not_passed(inside):
    task = ClineTask(inside)
    task.prompt("Fix the sums")
    task.call("read_files", f"{LOST},{LOST}", files=[{"path": "a.py"}, {"path": "b.py"}])
    task.call("editor", LOST, path="a.py", old_text="a - b", new_text="a + b")
    task.call("run_commands", f"{LOST},{LOST}", commands=["pytest -q", {"command": "ruff", "args": ["check", "a b"]}])
    task.prompt("And the totals")

    events = inside.events("t")
    assert [each.text for each in events if each.kind is Kind.PROMPT] == ["Fix the sums", "And the totals"]
    assert [each.kind for each in events].count(Kind.START) == 1
    assert [each.files for each in events if each.action is Action.READ] == [("a.py",), ("b.py",)]
    assert [(each.files, each.text) for each in events if each.action is Action.EDIT] == [(("a.py",), "a + b")]
    commands = [(each.command, each.outcome) for each in events if each.action is Action.COMMAND]
    assert commands == [("pytest -q", Outcome.UNKNOWN), ("ruff check 'a b'", Outcome.UNKNOWN)]


def test_cline_gets_and_claims_the_handoff_with_its_first_tool_call(inside):
    inside.session("earlier").leave_a_task("Finish the CSV export")
    task = ClineTask(inside)

    assert task.prompt("go on") == ""
    assert "Finish the CSV export" in task.call("read_files", LOST, files=[{"path": "a.py"}])
    assert "## Goal" not in task.call("read_files", LOST, files=[{"path": "b.py"}])
    assert inside.store.session(inside.events("t")[0].project, "t").continues == "earlier"


def test_kiro_gets_a_whole_brief_within_what_it_shows_its_model(inside):
    for number in range(60):
        inside.remember(f"Rule {number}: " + f"shelf{number} holds crate{number} and " * 5, pinned=number < 20)
    inside.session("earlier").leave_a_task("Finish the CSV export")

    brief = inside.hook("kiro", "SessionStart", {"session_id": "k", "cwd": str(inside.repo)})

    assert len(brief) < 3000 < len(inside.brief())
    assert "Finish the CSV export" in brief and fenced("").splitlines()[-1] in brief


def test_setting_up_vs_code_wires_its_copilot_harness(machine):
    changes = machine.json("setup", "--dry-run", "--agent", "VS Code")["changes"]

    paths = {each["path"].removeprefix(f"{machine.user_home}/") for each in changes}
    assert {".copilot/mcp-config.json", ".copilot/hooks/afterword.json", ".vscode/afterword-hooks.json"} <= paths
