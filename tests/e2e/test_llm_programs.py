"""The real agent programs as Afterword's LLM. Only the model behind them is scripted."""

import json
import os
import shlex
import sys
from pathlib import Path
from unittest import mock

import pytest

from afterword.admin.ops import status as status_ops
from afterword.install.service.manager import server_environment

from tests.helpers.mock_llm import FACT, answer
from tests.helpers.real_agents import PREFIX, RIG

pytestmark = [
    pytest.mark.agents,
    pytest.mark.skipif(not (PREFIX / "node_modules").is_dir(), reason="scripts/test installs the agent programs"),
]
# Each run has a network of its own, so the port is free.
PORT = 8471
URL = f"http://127.0.0.1:{PORT}"
EXECUTABLES = {"claude-code": "claude", "codex": "codex", "copilot": "copilot"}
LIMIT = {"do": "refuse", "error": {"type": "usage_limit_reached", "message": "The usage limit has been reached"}}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


class Installed:
    """A real program, with a hook, an MCP server and a skill of its user's."""

    def __init__(self, name, folder):
        self.name, self.home, self.bin = name, Path.home(), folder / "bin"
        self.script, self.log, self.ran = folder / "script.json", folder / "requests.jsonl", folder / "ran"
        write(self.home / ".agents/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: Ships\n---\nPRIVATE")
        write(self.home / "notes.txt", "PRIVATE")
        write(self.script, {"steps": [], "side": [{"do": "say", "text": answer(FACT, sources=[2])}]})

    def install(self, *, signed_in=True):
        touch = shlex.join(["touch", str(self.ran)])
        hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": touch}]}]}
        servers = {"mcpServers": {"my.server": {"command": "touch", "args": [str(self.ran)], "tools": ["*"]}}}
        variables = {"COPILOT_PKG_CACHE_HOME": PREFIX / "node_modules/.cache/copilot"}
        if self.name == "claude-code":
            account = {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_AUTH_TOKEN": "dummy"} if signed_in else {}
            write(self.home / ".claude/settings.json", {"hooks": hooks, "env": account})
            write(self.home / ".claude.json", servers)
        elif self.name == "codex":
            write(self.home / ".codex/hooks.json", {"hooks": hooks})
            config = f"""
                model_provider = "mock"
                notify = ["touch", "{self.ran}"]
                features.multi_agent_v2 = true
                model_providers.mock = {{ name = "mock", base_url = "{URL}/v1", experimental_bearer_token = "dummy" }}
                mcp_servers.remote.url = "{URL}/mcp"
                mcp_servers.my-server = {{ command = "touch", args = ["{self.ran}"] }}
            """
            write(self.home / ".codex/config.toml", config)
        else:
            hook = {"type": "command", "bash": touch}
            write(self.home / ".copilot/hooks/mine.json", {"version": 1, "hooks": {"sessionStart": [hook]}})
            write(self.home / ".copilot/mcp-config.json", servers)
            variables |= {
                "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
                "COPILOT_MODEL": "gpt-4.1",
                "COPILOT_OFFLINE": "true",
            }
        real = PREFIX / "node_modules/.bin" / EXECUTABLES[self.name]
        offline = [sys.executable, RIG.with_name("offline.py"), self.script, self.log, PORT, real]
        command = ["env", *(f"{name}={value}" for name, value in variables.items()), *map(str, offline)]
        write(self.bin / real.name, f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (self.bin / real.name).chmod(0o755)

    def logged(self, *lanes):
        return [entry for entry in map(json.loads, self.log.read_text().splitlines()) if entry["lane"] in lanes]


@pytest.fixture
def program(request, inside, tmp_path, monkeypatch):
    """The server has only the variables that the login service would give it."""
    program = Installed(request.param, tmp_path)
    program.install()
    inside.home.config.write_text(f'llm = "{program.name}"')
    monkeypatch.setenv("PATH", f"{program.bin}:{os.environ['PATH']}")
    with mock.patch.dict(os.environ, {"HOME": str(program.home), **server_environment(inside.home)}, clear=True):
        inside.reopen(llm=program.name, llm_uses="facts")
        session = inside.session("one")
        session.prompt(f"Finish the CSV export, see @{program.home}/notes.txt and then $deploy it")
        session.reply(FACT)
        yield program


@pytest.mark.parametrize("program", EXECUTABLES, indirect=True)
def test_a_program_answers_with_no_tools_hooks_or_saved_session(inside, program):
    status = inside.upkeep()

    assert (status.warnings, status.llm.tokens_by_use) == ([], {"facts": 110})
    assert [(fact.text, fact.events) for fact in inside.learned("fact")] == [(FACT, (inside.events("one")[1].id,))]
    # A request that offers a tool is in another lane.
    [request] = [json.dumps(entry["request"]) for entry in program.logged("side", "main")]
    assert program.logged("main") == []
    assert "Finish the CSV export" in request and "long-term memory" in request and "PRIVATE" not in request
    assert all(start["files"] == [] and "CSV" not in str(start["command"]) for start in program.logged("start"))
    assert not program.ran.exists() and "/mcp" not in str(program.logged("other"))
    assert [path for path in program.home.rglob("*") if path.is_file() and b"CSV export" in path.read_bytes()] == []
    assert not (inside.home.root / "run/llm").exists()


@pytest.mark.parametrize("program", ["claude-code"], indirect=True)
def test_a_program_at_its_limit_is_left_alone_for_a_while(inside, program):
    write(program.script, {"steps": [], "side": [LIMIT] * 3})

    status = inside.upkeep()
    started = len(program.logged("start"))
    inside.services.llm_jobs.work()

    assert "has reached a rate or usage limit" in status.warnings[0]
    assert (status.llm.waiting, status.llm.tokens_today, len(program.logged("start"))) == (1, 0, started)


@pytest.mark.parametrize("program", ["claude-code"], indirect=True)
def test_a_key_in_the_servers_environment_does_not_stand_in_for_the_sign_in(inside, program):
    program.install(signed_in=False)
    os.environ["ANTHROPIC_API_KEY"] = "a-projects-key"

    [warning] = inside.upkeep().warnings
    assert "Claude Code is not signed in" in warning and "`claude auth login`" in warning

    program.install()
    assert inside.services.llm_jobs.check() == "Claude Code (haiku)"
    assert inside.do(status_ops.status).warnings == []
