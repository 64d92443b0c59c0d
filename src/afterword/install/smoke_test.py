"""Checks that the hook and the MCP bridge answer, by running them as an agent would."""

import json
import secrets
import shutil
import subprocess
from collections.abc import Sequence
from typing import Any

from afterword.agents import claude_code
from afterword.agents.agent import Agent
from afterword.agents.config.launchers import launchers_of
from afterword.model.errors import AfterwordError
from afterword.support.data_dir import DataDir

_CURRENT_PROTOCOL = "2026-07-28"
_EARLIER_PROTOCOLS = ("2025-06-18", "2025-11-25")


def run_hook(data_dir: DataDir, agent: Agent, hook: str, payload: dict[str, object], env: dict[str, str]) -> str:
    """Run the command that an agent's config holds, as the agent would, and return what it prints."""
    command = launchers_of(data_dir).hook_command(agent.name, hook)
    done = subprocess.run(["sh", "-c", command], input=json.dumps(payload).encode(), capture_output=True, env=env)
    return done.stdout.decode()


def hook_answers(data_dir: DataDir, agent: Agent) -> bool:
    """Return whether the hook gets an answer to a probe, which the server echoes and does not store."""
    hook = next(filter(agent.adds_context, agent.hooks))
    word = secrets.token_hex(8)
    return run_hook(data_dir, agent, hook, {"afterword_probe": word}, env={}) == agent.reply(hook, word)


def run_bridge(data_dir: DataDir, requests: Sequence[tuple[str, object]], timeout: float | None = None) -> list[Any]:
    """Send the MCP bridge these methods with their parameters, and return its replies."""
    lines = (json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}) for method, params in requests)
    done = subprocess.run(
        [data_dir.mcp_launcher], input="\n".join(lines).encode(), capture_output=True, timeout=timeout
    )
    return [json.loads(line) for line in done.stdout.splitlines()]


def check_hook(data_dir: DataDir, agent: Agent) -> None:
    """Raise an error unless the agent's hook gets an answer. All agents share one launcher."""
    can_answer = any(map(agent.adds_context, agent.hooks))
    if agent.hooks and not hook_answers(data_dir, agent if can_answer else claude_code.AGENT):
        raise AfterwordError(
            f"The hook for {agent.label} got no answer, so no agent's config was changed.",
            fix=f"Check that {data_dir.hook_launcher} may be run (its disk may be mounted noexec), "
            f"and see {data_dir.log}.",
        )


def check_mcp(data_dir: DataDir) -> None:
    """Raise an error unless the MCP bridge answers. This also caches what it needs to start at once."""
    shutil.rmtree(data_dir.root / "run/mcp", ignore_errors=True)
    client = {"name": "afterword setup", "version": "1"}
    lists = ("tools/list", "prompts/list", "resources/list", "resources/templates/list")
    meta = {"protocolVersion": _CURRENT_PROTOCOL, "clientInfo": client, "clientCapabilities": {}}
    current = {"_meta": {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}}
    requests: list[tuple[str, object]] = [(method, current) for method in ("server/discover", *lists)]
    for version in _EARLIER_PROTOCOLS:
        requests.append(("initialize", {"protocolVersion": version, "clientInfo": client, "capabilities": {}}))
        requests += [(method, {}) for method in lists]
    answered = [reply for reply in run_bridge(data_dir, requests) if "result" in reply]
    if len(answered) != len(requests):
        raise AfterwordError(
            "The MCP server did not answer, so no agent's config was changed.", fix=f"See {data_dir.log}."
        )
