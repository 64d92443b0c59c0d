"""The `demo` command. A script plays the agents; the hook, the server, the edits and the commands are real."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any

from afterword.agents import AGENTS
from afterword.agents.config.launchers import write_launchers
from afterword.cli.arguments import Arguments
from afterword.cli.client import call, stop_server
from afterword.cli.command import Commands
from afterword.cli.output import print_text
from afterword.cli.replies import Results
from afterword.cli.search_results import format_results
from afterword.cli.terminal import bold, bold_headings, dim, green, red
from afterword.hook import origin
from afterword.install.smoke_test import run_hook
from afterword.model.errors import AfterwordError
from afterword.support.data_dir import DataDir

commands = Commands()
_CODE = """import math


def refund(price, share):
    return price * share
"""
_TEST = """import unittest

from refunds import refund


class Refunds(unittest.TestCase):
    def test_half_cents_go_to_the_customer(self):
        self.assertEqual(refund(1001, 0.5), 501)
"""
_CONCLUSION = (
    "The tests pass. The cause was that round() rounds halves to even, so 500.5 cents became 500. "
    "Refunds now round up with math.ceil, because half cents must go to the customer."
)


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

    def prompt(self, text: str) -> str:
        """Print the user's prompt, report it to the hook, and return what that prints."""
        _print_step("you", text)
        return self.call_hook("UserPromptSubmit", prompt=text)

    def reply(self, text: str) -> None:
        """Print the agent's reply, and report it to the hook."""
        _print_step(self._agent.program, text)
        self.call_hook("Stop", last_assistant_message=text)

    def edit(self, line: str) -> None:
        """Replace the body of refund() with this line, and report the edit as this agent's tool would."""
        _print_step("edit", f"refunds.py: {line}")
        path = self._repository / "refunds.py"
        path.write_text(_CODE.replace("return price * share", line))
        if self._agent.name == "codex":
            patch = f"*** Begin Patch\n*** Update File: refunds.py\n@@\n+    {line}\n*** End Patch"
            self.call_hook(
                "PostToolUse", tool_name="apply_patch", tool_input={"command": patch}, tool_response="Success."
            )
        else:
            self.call_hook("PostToolUse", tool_name="Edit", tool_input={"file_path": str(path), "new_string": line})

    def write(self, name: str, text: str) -> None:
        """Write a new file, and report that to the hook."""
        _print_step("write", name)
        path = self._repository / name
        path.write_text(text)
        self.call_hook("PostToolUse", tool_name="Write", tool_input={"file_path": str(path), "content": text})

    def run_tests(self) -> None:
        """Run the tests as the agent would, and report the outcome to the hook."""
        arguments = ["-m", "unittest"]
        done = subprocess.run([sys.executable, "-B", *arguments], cwd=self._repository, capture_output=True, text=True)
        command = " ".join(["python", *arguments])
        _print_step("run", f"{command}: {red('fails') if done.returncode else green('passes')}")
        ran: dict[str, Any] = {"tool_name": "Bash", "tool_input": {"command": command}}
        if done.returncode:
            self.call_hook("PostToolUseFailure", **ran, error=f"Exit code {done.returncode}\n{done.stderr}")
        else:
            self.call_hook("PostToolUse", **ran, tool_response=done.stderr)


@commands.add("demo", Arguments)
def play_demo(arguments: Arguments) -> None:
    """Play three scenes in a scratch folder, with a data dir and a server of their own."""
    with tempfile.TemporaryDirectory(prefix="afterword-demo-") as scratch:
        data_dir, repository = DataDir(Path(scratch, "data")), Path(scratch, "shop")
        repository.mkdir()
        (repository / "refunds.py").write_text(_CODE)
        (repository / "test_refunds.py").write_text(_TEST)
        write_launchers(data_dir)
        for name in (*origin.VARIABLES, "AFTERWORD_CAPTURE"):  # The script plays the person, whoever runs it.
            os.environ.pop(name, None)
        print_text("The agents here are scripted. The hooks, the tests and all that Afterword says are real.")
        try:
            _play_handoff(data_dir, repository)
            _play_answer(data_dir, repository)
            _play_hint(data_dir, repository)
        finally:
            stop_server(data_dir)
    print_text("\nThe scratch folder is gone, and nothing of yours was touched. To do this for real: `afterword setup`")


def _play_handoff(data_dir: DataDir, repository: Path) -> None:
    """Play the scene in which Codex takes over Claude Code's unfinished work."""
    _print_heading("1. A handoff", "You work with Claude Code:")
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
    claude.reply("int() drops the fraction. Next I'll try math.ceil. Should fees change too?")
    print_text("\nClaude Code hits its quota and is killed. You open Codex, which is told:\n")
    codex = _Session(data_dir, repository, "codex")
    _print_added_context(codex.call_hook("SessionStart", source="startup"))
    print_text("\nSo Codex can finish the work:\n")
    codex.prompt("Carry on with the refunds.")
    codex.edit("return math.ceil(price * share)")
    codex.run_tests()
    codex.reply(_CONCLUSION)
    codex.call_hook("SessionEnd")


def _play_answer(data_dir: DataDir, repository: Path) -> None:
    """Play the scene in which the user asks for the reason behind a decision."""
    _print_heading("2. An answer", "Nobody wrote the reason down. Later you ask:")
    question = "why do refunds round up"
    print_text(f'  $ afterword search "{question}" --limit 1\n')
    asked = {"project": repository.name, "query": question, "limit": 1}
    found: Results = call("POST", "/v1/search", asked, data_dir=data_dir)
    print_text(textwrap.indent(format_results(found["results"]), "  "))


def _play_hint(data_dir: DataDir, repository: Path) -> None:
    """Play the scene in which a prompt in a later session brings back what was found."""
    _print_heading("3. A hint", "You move on to other work:")
    other = _Session(data_dir, repository, "claude-code", "-readme")
    other.call_hook("SessionStart", source="startup")
    other.prompt("Write a short README for the shop.")
    other.write("README.md", "# Shop\n")
    other.reply("I wrote README.md.")
    other.call_hook("SessionEnd")
    print_text("\nIn another session, you ask for something that would bring the bug back:\n")
    claude = _Session(data_dir, repository, "claude-code", "-later")
    claude.call_hook("SessionStart", source="startup")
    printed = claude.prompt("Tidy up refunds.py: replace math.ceil with a plain round() for the half cents.")
    print_text("\nBefore it starts, the agent is told:\n")
    _print_added_context(printed)


def _print_heading(title: str, lead: str) -> None:
    print_text(f"\n{bold(title)}\n\n{lead}\n")


def _print_step(who: str, text: str) -> None:
    print_text(f"  {dim(who.ljust(6))}  {text}")


def _print_added_context(printed: str) -> None:
    if not printed:
        raise AfterwordError(
            "The hook printed nothing.", fix="Check that programs may be run from the temporary folder."
        )
    context = json.loads(printed)["hookSpecificOutput"]["additionalContext"]
    print_text(textwrap.indent(bold_headings(context), "    "))
