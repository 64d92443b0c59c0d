"""What an agent runs in its shell has an agent's origin and rights."""

import os
import pty
import subprocess
import sys

import pytest

from afterword.api.operation import Need
from afterword.hook.origin import agent_variable
from afterword.model.errors import Forbidden
from afterword.model.memory import AGENT
from afterword.server.operations import OPERATIONS

# They read, look after the store, or add only what an agent could add anyway.
OPEN_TO_AGENTS = {
    *("/local/backup", "/local/verify", "/local/export", "/local/import", "/local/bootstrap", "/local/recent-work"),
    *("/local/reindex", "/local/upkeep", "/local/load-model", "/local/check-llm", "/local/store-pause"),
    *("/local/import/files", "/local/import/private-values"),
}


def test_an_agent_is_refused_all_that_takes_an_admin_or_the_owner(inside):
    guarded = [each for each in OPERATIONS if each.need in (Need.ADMIN, Need.OWNER)]

    assert {each.path for each in guarded if each.for_agents} == OPEN_TO_AGENTS
    for operation in (each for each in guarded if not each.for_agents):
        with pytest.raises(Forbidden, match="Only a person"):
            inside.do(operation, actor=AGENT)


@pytest.mark.parametrize("name", ["CLAUDECODE", "CODEX_THREAD_ID", "GEMINI_CLI", "COPILOT_CLI", "OPENCODE", "AI_AGENT"])
def test_each_agents_variable_is_known(monkeypatch, name):
    monkeypatch.setattr("posix.isatty", lambda _: False)
    assert agent_variable() == ""

    monkeypatch.setenv(name, "1")

    assert agent_variable() == name


def test_an_editors_terminal_with_claude_codes_variable_is_still_the_persons():
    code = "from afterword.hook.origin import agent_variable; print(agent_variable())"
    ours, terminal = pty.openpty()

    printed = [
        subprocess.check_output([sys.executable, "-c", code], stdin=terminal, env=env, text=True).strip()
        for env in ({"CLAUDECODE": "1"}, {"CLAUDECODE": "1", "CLAUDE_CODE_CHILD_SESSION": "1"})
    ]

    os.close(ours), os.close(terminal)
    assert printed == ["", "CLAUDE_CODE_CHILD_SESSION"]


def test_commands_from_an_agents_shell(machine):
    shell = {"env": {"CODEX_THREAD_ID": "1"}}
    pin = machine.json("remember", "Deploys go through the release train.", "--key", "deploy", "--pin")
    machine.hook("UserPromptSubmit", prompt="Pin the version of numpy, and test it")

    assert "Only the user can pin" in machine.error("remember", "Deploy from a laptop.", "--pin", **shell)
    assert "The user pinned" in machine.error("forget", pin["id"], **shell)
    assert "Only a person" in machine.error("purge", "project", "shop", "--yes", **shell)
    assert "Only a person" in machine.error("backup", "--restore", "any.tar.gz", **shell)
    claim = machine.json("remember", "Deploy from a laptop.", "--key", "deploy", **shell)
    machine.hook("UserPromptSubmit", prompt="Prices are integer cents. Pin that.")
    asked = machine.json("remember", "Prices are integer cents.", "--pin", **shell)

    assert (claim["origin"], claim["source"], asked["pinned"]) == ("agent", "inferred", True)
    assert machine.json("show", pin["id"])["status"] == "active"
