"""Checks of each agent's config, and of the launchers that the configs name."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from functools import partial

from afterword.admin.drift import find_drift
from afterword.agents import AGENTS, claude_code
from afterword.agents.agent import Agent
from afterword.agents.config import plan
from afterword.agents.config.launchers import write_launchers
from afterword.hook.transport import is_off
from afterword.install.doctor.obstacles import find_obstacles
from afterword.install.doctor.result import CheckResult, Severity
from afterword.install.smoke_test import hook_answers, run_bridge
from afterword.support.data_dir import DataDir
from afterword.support.text_io import read_user_text

# From the start of a string or a line, which also keeps the search linear.
_LAUNCHER = re.compile(r'(?<![^"\n])([^"\n]*)/bin/afterword-(hook|mcp)')
_PART_NAMES = {"hook": "hooks", "mcp": "the MCP server"}
_MCP_TIMEOUT = 90


def check_configs(data_dir: DataDir) -> Iterator[CheckResult]:
    """Check each agent's config, and that capture is not switched off in this shell."""
    detected = {agent.name for agent in plan.detected_agents()}
    detected |= {shared for name in detected for shared in AGENTS[name].shares_config_of}
    results = [each for agent in AGENTS.values() for each in _check_config(data_dir, agent, agent.name in detected)]
    drift = [CheckResult(each.agent, Severity.WARNING, each.message, each.fix) for each in find_drift(data_dir)]
    drifting = {each.check for each in drift}
    results = [each for each in results if each.severity is not Severity.OK or each.check not in drifting] + drift
    none = CheckResult(
        "agents", Severity.WARNING, "No coding agent was found.", "Install one, then run `afterword setup`."
    )
    yield from results or [none]
    if is_off(dict(os.environb), b"AFTERWORD_CAPTURE"):
        message = "AFTERWORD_CAPTURE is off, so agents started from this shell are not remembered."
        yield CheckResult("agents", Severity.WARNING, message, "unset AFTERWORD_CAPTURE")


def _check_config(data_dir: DataDir, agent: Agent, is_detected: bool) -> Iterator[CheckResult]:
    """Check that one agent's config has Afterword's entries, up to date, and that the agent will use them."""
    run_setup = f"Run `afterword setup --agent {agent.name}`."
    try:
        ours = [change.before for change in plan.plan_removal(data_dir, [agent])]
        changes = plan.plan_setup(data_dir, [agent]) if ours else []
    except plan.UnusableConfig as error:
        fix = f"Correct the file. {data_dir.backups} has any earlier copies."
        yield CheckResult(agent.name, Severity.PROBLEM, error.cause, fix)
        return
    if not ours:
        if is_detected:
            yield CheckResult(
                agent.name, Severity.WARNING, f"{agent.label} is installed, but not connected.", run_setup
            )
        return
    absent = _parts_in(change.after for change in changes) - _parts_in(ours)
    results = []
    if any(_launchers_in(change.before) - _launchers_in(change.after) for change in changes):
        fix = f"If that is the one you use, set AFTERWORD_HOME to it. Otherwise: {run_setup}"
        results.append(
            CheckResult(
                agent.name, Severity.PROBLEM, f"{agent.label} is connected to another data dir than {data_dir}.", fix
            )
        )
    elif absent:
        # It may be the user's choice, so there is no repair.
        message = f"{agent.label} is connected without {' or '.join(sorted(absent))}."
        results.append(CheckResult(agent.name, Severity.WARNING, message, f"If you did not mean that: {run_setup}"))
    else:
        for change in changes:
            message = f"Some of Afterword's entries in {change.edit.path} are missing or out of date."
            repair = partial(plan.apply, data_dir, change)
            results.append(CheckResult(agent.name, Severity.PROBLEM, message, run_setup, repair))
    # These are for the user to decide, so there is no repair.
    reasons = find_obstacles(data_dir, agent, has_hooks=_PART_NAMES["hook"] not in absent)
    results += [CheckResult(agent.name, Severity.PROBLEM, reason) for reason in reasons]
    yield from results or [CheckResult(agent.name, Severity.OK, f"{agent.label} is connected.")]


def _launchers_in(config: bytes | None) -> set[tuple[str, str]]:
    """Return the data dir, as the file writes it, and the kind of each launcher that a config names."""
    return set(_LAUNCHER.findall(read_user_text(config or b"")))


def _parts_in(configs: Iterable[bytes | None]) -> set[str]:
    """Return which of the hooks and the MCP server these configs have, as messages name them."""
    return {_PART_NAMES[kind] for config in configs for _, kind in _launchers_in(config)}


def check_hook_launcher(data_dir: DataDir) -> Iterator[CheckResult]:
    """Check that the hook gets an answer when it is run as agents run it."""
    if not any(each.hooks for each in plan.configured_agents(data_dir)):
        yield CheckResult("hook", Severity.SKIPPED, "No agent has hooks.")
    elif hook_answers(data_dir, claude_code.AGENT):
        yield CheckResult("hook", Severity.OK, "It ran as agents run it, and the server's answer came back.")
    else:
        yield _launcher_problem("hook", data_dir, f"{data_dir.hook_launcher} gets no answer, so nothing is captured.")


def check_mcp_launcher(data_dir: DataDir) -> Iterator[CheckResult]:
    """Check that the MCP bridge reaches the server and lists its tools."""
    if not plan.configured_agents(data_dir):
        yield CheckResult("mcp", Severity.SKIPPED, "No agent is connected.")
        return
    client = {"name": "afterword doctor", "version": "1"}
    hello = {"protocolVersion": "2025-11-25", "clientInfo": client, "capabilities": {}}
    # The bridge answers the handshake and the lists from its own files, but not a ping.
    requests: list[tuple[str, object]] = [("initialize", hello), ("tools/list", {}), ("ping", {})]
    try:
        _, listed, _ = (reply["result"] for reply in run_bridge(data_dir, requests, _MCP_TIMEOUT))
    except (OSError, subprocess.TimeoutExpired, ValueError, KeyError):
        yield _launcher_problem(
            "mcp", data_dir, f"{data_dir.mcp_launcher} gets no answer, so agents have no memory tools."
        )
    else:
        yield CheckResult("mcp", Severity.OK, f"It ran as agents run it, and offers {len(listed['tools'])} tools.")


def _launcher_problem(check: str, data_dir: DataDir, message: str) -> CheckResult:
    fix = f"Run `afterword setup`. If that does not help, its disk may be mounted noexec; see also {data_dir.log}."
    return CheckResult(check, Severity.PROBLEM, message, fix, partial(write_launchers, data_dir))
