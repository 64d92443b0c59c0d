"""Finds why an agent will not run our hooks. Where its config files cannot tell, its own program is asked."""

import re
from pathlib import Path

from afterword.agents import claude_code, codex
from afterword.agents.agent import Agent
from afterword.agents.config import plan
from afterword.install.doctor.codex_trust import list_hooks
from afterword.support.data_dir import DataDir
from afterword.support.programs import output_of

_INVALID_SETTINGS = re.compile(r"^Invalid settings\n((?:- .*\n?)+)", re.MULTILINE)
# Claude Code passes over such an entry, and loads the rest of the file.
_SKIPPED_ENTRY = re.compile(r"\b(?:skipp(?:ed|ing)|ignor(?:ed|ing))\b")


def find_obstacles(data_dir: DataDir, agent: Agent, *, has_hooks: bool) -> list[str]:
    """Return each known reason why the agent will not use what `setup` gave it, with its fix."""
    if rejected := list(plan.rejected_files(data_dir, agent)):
        return rejected
    reason = _why_hooks_do_not_run(agent) if has_hooks else ""
    return [reason] if reason else []


def _why_hooks_do_not_run(agent: Agent) -> str:
    step = agent.remaining_step(agent.config_folder())
    match agent.name:
        case codex.NAME:
            return codex.why_hooks_are_off(agent.config_folder()) or _codex_obstacle(agent.program, step)
        case claude_code.NAME:
            return step or _claude_code_obstacle(agent.program, agent.config_folder() / "settings.json")
    return step


def _codex_obstacle(program: str, step: str) -> str:
    """Return why Codex will not run all our hooks, if so. If Codex does not answer, return `step`."""
    if (listed := list_hooks(program)) is None:
        return step
    if not listed.runs:
        reason = "; ".join(listed.complaints) or "an administrator's settings may allow only managed hooks"
        return f"Codex loads none of Afterword's hooks: {reason}. Start `codex` and type /hooks to see which it has."
    if skipped := listed.runs.count(False):
        return (
            f"Codex skips {skipped} of Afterword's {len(listed.runs)} hooks as untrusted, changed or off: "
            "start `codex`, type /hooks, and trust them."
        )
    return ""


def _claude_code_obstacle(program: str, settings: Path) -> str:
    """Return why Claude Code rejects its settings, if it does. One value of the wrong type spoils the whole file."""
    # With this variable, its doctor makes no connection.
    report = output_of([program, "doctor"], CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1")
    listed = _INVALID_SETTINGS.search(report)
    if not listed:
        return ""
    for line in listed[1].splitlines():
        if str(settings) in line and not _SKIPPED_ENTRY.search(line):
            return f"Claude Code rejects its settings, and our hooks with them: {line[2:].rstrip('.')}. Correct that."
    return ""
