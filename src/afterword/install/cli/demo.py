"""The `demo` command. A script plays the agents; the hook, the server, the edits and the commands are real."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from afterword.agents import AGENTS
from afterword.agents.config.launchers import write_launchers
from afterword.cli.arguments import Arguments
from afterword.cli.client import call, stop_server
from afterword.cli.command import Commands
from afterword.hook import origin
from afterword.hook.bridge import Bridge
from afterword.install.smoke_test import run_hook
from afterword.model.errors import AfterwordError
from afterword.support.data_dir import DataDir

commands = Commands()
_CODE = """def refund(price, share):
    return price * share
"""
_TEST = """import unittest

from refunds import refund


class Refunds(unittest.TestCase):
    def test_half_cents_go_to_the_customer(self):
        self.assertEqual(refund(1001, 0.5), 501)
"""


class _Session:
    """One scripted session of an agent."""

    def __init__(self, data_dir: DataDir, repository: Path, agent: str, suffix: str = "") -> None:
        self._id = f"demo-{agent}{suffix}"
        self._data_dir, self._repository, self._agent = data_dir, repository, AGENTS[agent]
        self._calls = 0

    def call_hook(self, hook: str, **fields: object) -> str:
        """Run one hook with these payload fields, and return what it prints."""
        self._calls += 1
        session = {
            "session_id": self._id,
            "cwd": str(self._repository),
            "tool_use_id": str(self._calls),
        }
        # Only what is needed to run, so that the user's own settings play no part.
        env = {"PATH": os.environ.get("PATH", ""), "AFTERWORD_PORT": "0"}
        return run_hook(self._data_dir, self._agent, hook, {**session, **fields}, env)

    def prompt(self, text: str) -> None:
        """Print the user's prompt, and report it to the hook."""
        print(f"  you     {text}", flush=True)
        self.call_hook("UserPromptSubmit", prompt=text)

    def reply(self, text: str) -> None:
        """Print the agent's reply, and report it to the hook."""
        print(f"  claude  {text}", flush=True)
        self.call_hook("Stop", last_assistant_message=text)

    def edit(self, line: str) -> None:
        """Replace the body of refund() with this line, and report the edit to the hook."""
        print(f"  edit    refunds.py: {line}", flush=True)
        path = self._repository / "refunds.py"
        path.write_text(f"{_CODE.splitlines()[0]}\n    {line}\n")
        self.call_hook("PostToolUse", tool_name="Edit", tool_input={"file_path": str(path), "new_string": line})

    def run_python(self, *arguments: str) -> str:
        """Run Python as the agent would, and return what the hook prints."""
        done = subprocess.run([sys.executable, "-B", *arguments], cwd=self._repository, capture_output=True, text=True)
        command = " ".join(["python", *arguments])
        print(f"  run     {command}: exit {done.returncode}", flush=True)
        ran: dict[str, Any] = {"tool_name": "Bash", "tool_input": {"command": command}}
        if done.returncode:
            return self.call_hook("PostToolUseFailure", **ran, error=f"Exit code {done.returncode}\n{done.stderr}")
        return self.call_hook("PostToolUse", **ran, tool_response={"stdout": done.stdout})

    def run_tests(self) -> None:
        self.run_python("-m", "unittest")

    def remember(self, text: str, **fields: object) -> None:
        """Save a memory through the MCP tool, as an agent does."""
        arguments = {"name": "remember", "arguments": {"text": text, **fields}}
        line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": arguments})
        reply: Any = Bridge(str(self._data_dir), str(self._repository)).answer(line.encode())
        print(
            f"  {self._agent.program:7} remembers: {text}\n          {reply['result']['content'][0]['text']}",
            flush=True,
        )


@commands.add("demo", Arguments)
def play_demo(arguments: Arguments) -> None:
    """Play three scenes in a scratch folder, with a data dir and a server of their own."""
    with tempfile.TemporaryDirectory(prefix="afterword-demo-") as scratch:
        data_dir, repository = DataDir(Path(scratch, "data")), Path(scratch, "shop")
        repository.mkdir()
        (repository / "refunds.py").write_text(_CODE)
        (repository / "test_refunds.py").write_text(_TEST)
        (repository / "tools").mkdir()
        (repository / "tools/report.py").write_text("import refunds\n")
        write_launchers(data_dir)
        for name in (*origin.VARIABLES, "AFTERWORD_CAPTURE"):  # The script plays the person, whoever runs it.
            os.environ.pop(name, None)
        try:
            _play_handoff(data_dir, repository)
            _play_lesson(data_dir, repository)
            _play_conflict(data_dir, repository)
        finally:
            stop_server(data_dir)
    print("\nThe scratch folder is gone, and nothing of yours was touched. To do this for real: afterword setup")


def _play_handoff(data_dir: DataDir, repository: Path) -> None:
    """Play the scene in which Codex takes over Claude Code's unfinished work."""
    print("A scripted Claude Code session, sent through the real hook:\n", flush=True)
    claude = _Session(data_dir, repository, "claude-code")
    claude.call_hook("SessionStart", source="startup")
    claude.prompt("Partial refunds are off by a cent. Make the refund tests pass.")
    claude.run_tests()
    claude.edit("return round(price * share)")
    claude.run_tests()
    claude.reply("round() didn't work, because it rounds halves to even. Should I switch all prices to Decimal?")
    claude.prompt("No, keep prices as integer cents. Don't touch the tests.")
    claude.edit("return int(price * share)")
    claude.run_tests()
    claude.reply("int() rounds down. Next I'll round up with math.ceil. Should fees round the same way?")
    print("\nClaude Code hits its quota and is killed. You open Codex, and its first hook prints this for the model:\n")
    _print_added_context(_Session(data_dir, repository, "codex").call_hook("SessionStart", source="startup"))


def _play_lesson(data_dir: DataDir, repository: Path) -> None:
    """Play the scene in which one session's fix reaches a later session with the same error."""
    print("\nAnother day, an agent finds out how a script has to be run:\n", flush=True)
    first = _Session(data_dir, repository, "claude-code", "-lesson")
    first.run_python("tools/report.py")
    first.run_python("-m", "tools.report")
    call("POST", "/local/upkeep", data_dir=data_dir)
    print("\nA later session makes the same mistake, and is told at once:\n", flush=True)
    _print_added_context(_Session(data_dir, repository, "claude-code", "-later").run_python("tools/report.py"))


def _play_conflict(data_dir: DataDir, repository: Path) -> None:
    """Play the scene in which two agents disagree, and the user settles it."""

    def search() -> None:
        print("  you     afterword search refund window")
        asked = {"project": repository.name, "query": "refund window", "type": "fact"}
        for result in call("POST", "/v1/search", asked, data_dir=data_dir)["results"]:
            print(f"          {result['id']}  {' '.join([result['text'], *result['warnings']])}", flush=True)

    print("\nTwo agents disagree. Neither is surer than the other, so both stay, each with a warning:\n", flush=True)
    claude, codex = (_Session(data_dir, repository, agent) for agent in ("claude-code", "codex"))
    claude.remember("The refund window is 30 days.", key="refund.window")
    codex.remember("The refund window is 14 days.", key="refund.window")
    search()
    print("\nYour word settles it. Theirs leave search, and stay in the history:\n")
    text = "The refund window is 60 days, and refund() does not check it."
    print(f'  you     afterword remember "{text}" --key refund.window --file refunds.py')
    saved = {"project": repository.name, "text": text, "key": "refund.window", "source": "explicit"}
    call("POST", "/v1/memories", {**saved, "files": ["refunds.py"]}, data_dir=data_dir)
    search()
    print("\nThe code moves on, and the memory that is tied to it says so:\n")
    claude.edit("return -(-price * share // 1)")
    search()


def _print_added_context(printed: str) -> None:
    if not printed:
        raise AfterwordError(
            "The hook printed nothing.", fix="Check that programs may be run from the temporary folder."
        )
    print(json.loads(printed)["hookSpecificOutput"]["additionalContext"])
