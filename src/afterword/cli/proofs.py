"""Runs the hook and the MCP bridge as an agent would, before any config names them."""

import json
import secrets
import shutil
import subprocess

from afterword.agents import claude_code
from afterword.agents.agent import Agent
from afterword.cli.launchers import launchers_of
from afterword.home import Home
from afterword.model.errors import AfterwordError

_CURRENT_PROTOCOL = "2026-07-28"
_EARLIER_PROTOCOLS = ("2025-06-18", "2025-11-25")


def run_hook(home: Home, agent: Agent, hook: str, payload: dict[str, object], env: dict[str, str] | None = None) -> str:
    """Run the command that an agent's config holds, as the agent would, and return what it prints."""
    command = launchers_of(home).hook_command(agent.name, hook)
    done = subprocess.run(["sh", "-c", command], input=json.dumps(payload).encode(), capture_output=True, env=env or {})
    return done.stdout.decode()


def prove_hook(home: Home, agent: Agent) -> None:
    if not agent.hooks:
        return
    # Hooks that can say nothing have the same launcher as those that can.
    asked = agent if any(map(agent.adds_context, agent.hooks)) else claude_code.AGENT
    hook, word = next(filter(asked.adds_context, asked.hooks)), secrets.token_hex(8)
    if run_hook(home, asked, hook, {"afterword_probe": word}) != asked.reply(hook, word):
        raise AfterwordError(
            f"The hook for {agent.label} got no answer, so no agent's config was changed.",
            fix=f"Check that {home.hook_launcher} may be run (its disk may be mounted noexec), and see {home.log}.",
        )


def prove_mcp(home: Home) -> None:
    """This also leaves the bridge with the answers that it needs to start at once."""
    shutil.rmtree(home.root / "run/mcp", ignore_errors=True)
    client = {"name": "afterword setup", "version": "1"}
    lists = ("tools/list", "prompts/list", "resources/list", "resources/templates/list")
    meta = {"protocolVersion": _CURRENT_PROTOCOL, "clientInfo": client, "clientCapabilities": {}}
    current = {"_meta": {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}}
    requests: list[tuple[str, object]] = [(method, current) for method in ("server/discover", *lists)]
    for version in _EARLIER_PROTOCOLS:
        requests.append(("initialize", {"protocolVersion": version, "clientInfo": client, "capabilities": {}}))
        requests += [(method, {}) for method in lists]
    lines = (json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}) for method, params in requests)
    done = subprocess.run([home.mcp_launcher], input="\n".join(lines).encode(), capture_output=True)
    if sum("result" in json.loads(line) for line in done.stdout.splitlines()) != len(requests):
        raise AfterwordError("The MCP server did not answer, so no agent's config was changed.", fix=f"See {home.log}.")
