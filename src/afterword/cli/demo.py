"""demo: the agents are played by a script; the hook, the server, the edits and the failing test are real."""

import json
import os
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from afterword.agents import AGENTS
from afterword.cli.client import stop_server
from afterword.cli.launchers import write_launchers
from afterword.cli.setup import run_hook
from afterword.home import Home
from afterword.model.errors import AfterwordError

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
    def __init__(self, home: Home, repository: Path, agent: str) -> None:
        self._home, self._repository, self._agent = home, repository, AGENTS[agent]
        self._calls = 0

    def hook(self, hook: str, **fields: object) -> str:
        self._calls += 1
        session = {
            "session_id": f"demo-{self._agent.name}",
            "cwd": str(self._repository),
            "tool_use_id": str(self._calls),
        }
        # Only what is needed to run, so that the user's own settings play no part.
        env = {"PATH": os.environ.get("PATH", ""), "AFTERWORD_PORT": "0"}
        return run_hook(self._home, self._agent, hook, {**session, **fields}, env)

    def prompt(self, text: str) -> None:
        print(f"  you     {text}", flush=True)
        self.hook("UserPromptSubmit", prompt=text)

    def reply(self, text: str) -> None:
        print(f"  claude  {text}", flush=True)
        self.hook("Stop", last_assistant_message=text)

    def edit(self, line: str) -> None:
        print(f"  edit    refunds.py: {line}", flush=True)
        path = self._repository / "refunds.py"
        path.write_text(f"{_CODE.splitlines()[0]}\n    {line}\n")
        self.hook("PostToolUse", tool_name="Edit", tool_input={"file_path": str(path), "new_string": line})

    def test(self) -> None:
        done = subprocess.run(
            [sys.executable, "-B", "-m", "unittest"], cwd=self._repository, capture_output=True, text=True
        )
        print(f"  run     python -m unittest: exit {done.returncode}", flush=True)
        error = f"Exit code {done.returncode}\n{done.stderr}"
        self.hook("PostToolUseFailure", tool_name="Bash", tool_input={"command": "python -m unittest"}, error=error)


def demo(arguments: Namespace) -> None:
    with tempfile.TemporaryDirectory(prefix="afterword-demo-") as scratch:
        home, repository = Home(Path(scratch, "data")), Path(scratch, "shop")
        repository.mkdir()
        (repository / "refunds.py").write_text(_CODE)
        (repository / "test_refunds.py").write_text(_TEST)
        write_launchers(home)
        try:
            _play(home, repository)
        finally:
            stop_server(home)
    print("\nThe scratch folder is gone, and nothing of yours was touched. To do this for real: afterword setup")


def _play(home: Home, repository: Path) -> None:
    print("A scripted Claude Code session, sent through the real hook:\n", flush=True)
    claude = _Session(home, repository, "claude-code")
    claude.hook("SessionStart", source="startup")
    claude.prompt("Partial refunds are off by a cent. Make the refund tests pass.")
    claude.test()
    claude.edit("return round(price * share)")
    claude.test()
    claude.reply("round() didn't work, because it rounds halves to even. Should I switch all prices to Decimal?")
    claude.prompt("No, keep prices as integer cents. Don't touch the tests.")
    claude.edit("return int(price * share)")
    claude.test()
    claude.reply("int() rounds down. Next I'll round up with math.ceil. Should fees round the same way?")
    print("\nClaude Code hits its quota and is killed. You open Codex, and its first hook prints this for the model:\n")
    printed = _Session(home, repository, "codex").hook("SessionStart", source="startup")
    if not printed:
        raise AfterwordError(
            "The hook printed nothing.", fix="Check that programs may be run from the temporary folder."
        )
    print(json.loads(printed)["hookSpecificOutput"]["additionalContext"])
