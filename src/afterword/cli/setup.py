"""setup and uninstall."""

import json
import secrets
import shutil
import subprocess
import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from tqdm import tqdm

from afterword.agents import AGENTS, claude_code, rules
from afterword.agents.agent import Agent
from afterword.agents.wiring import JsonEdit, Part, mcp_server
from afterword.cli import wiring
from afterword.cli.client import call, start_server, stop_server, unusable
from afterword.cli.launchers import launchers_of, write_launchers
from afterword.home import Home, find_home
from afterword.hook.spawn import is_listening
from afterword.model.errors import AfterwordError, Invalid, Unavailable
from afterword.model.event import Kind
from afterword.providers.download import DEFAULT_MODEL, TOTAL_BYTES, download, is_downloaded
from afterword.settings import load_settings

_CURRENT_PROTOCOL = "2026-07-28"
_EARLIER_PROTOCOLS = ("2025-06-18", "2025-11-25")


def setup(arguments: Namespace) -> None:
    home = find_home()
    if arguments.print_mcp:
        return print(_mcp_snippet(home, arguments))
    try:
        chosen, only = _chosen(arguments, wiring.detected_agents())
    except Invalid as error:
        other = f"For any other MCP client, add this to its config:\n{_mcp_snippet(home, arguments)}"
        raise Invalid(f"{error}\n{other}") from error
    agents = [agent for agent in chosen if wiring.edits_of(home, agent, only)]
    changes = wiring.plan_wiring(home, agents, only) + wiring.plan_wiring(home, _rules_file(arguments))
    report = _Report(arguments, changes)
    if unfit := [agent.label for agent in chosen if agent not in agents]:
        report.say(f"There is nothing to wire with --only {only} in: {', '.join(unfit)}.")
    fetches_model = not arguments.no_model and _lacks_model(home)
    if fetches_model:
        report.also = (
            f"fetch {DEFAULT_MODEL} ({TOTAL_BYTES / 1e6:.0f} MB) from the Hugging Face hub, to search by meaning"
        )
    if not chosen and not arguments.rules:
        report.say("No coding agent was found. Install one and run this again, or name it with --agent:")
        report.say(
            textwrap.fill(", ".join(AGENTS), initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
        )
    elif not changes and (done := [agent.label for agent in agents] + [arguments.rules] * bool(arguments.rules)):
        report.say(f"Already set up: {', '.join(done)}.")
    if not report.is_agreed(f"Afterword keeps its data in {home}, and will:"):
        return report.close(applied=False)
    _write_launchers(home)
    if fetches_model:
        _fetch_model(home, report)
    if not agents:
        for change in changes:
            wiring.apply(home, change)
        return report.close(applied=fetches_model or bool(changes))
    start_server(home)
    # Proved before any config names it.
    for agent in agents:
        _prove_hook(home, agent)
    _prove_mcp(home)
    for change in changes:
        wiring.apply(home, change)
    if served := [agent.label for agent in agents if agent.hooks or wiring.edits_of(home, agent, Part.MCP)]:
        report.say(f"\nThe hook and the MCP server ran and answered for {', '.join(served)}.")
    if any(change.before is not None for change in changes):
        report.say(f"Your files as they were are in {home.backups}.")
    recorded = [agent for agent in agents if Kind.PROMPT in agent.hooks.values() and only is not Part.MCP]
    steps = [step for agent in recorded if (step := agent.remaining_step(agent.config_folder()))]
    if caveats := {change.agent.label: change.agent.caveat for change in changes if change.agent.caveat}:
        report.say("".join(f"\n{label}: {caveat}" for label, caveat in caveats.items()))
    for step in steps:
        report.say(f"\nOne step is left. {step}")
    if recorded:
        report.say("\nNew sessions are remembered from now on. `afterword import` adds the past ones.")
    if others := [agent.label for agent in agents if agent not in recorded]:
        report.say(f"\nThese can use the memory, but their sessions are not recorded: {', '.join(others)}.")
    return report.close(applied=True, steps=steps)


def uninstall(arguments: Namespace) -> None:
    home = find_home()
    changes = wiring.plan_removal(home, *_chosen(arguments, AGENTS.values()))
    changes += wiring.plan_removal(home, _rules_file(arguments))
    report = _Report(arguments, changes)
    if not changes:
        report.say("No agent's config has anything of Afterword's.")
    # Nothing is lost by it, so a script that cannot answer need not.
    if not report.is_agreed("Afterword will take its entries out:", default=True):
        return report.close(applied=False)
    for change in changes:
        wiring.apply(home, change)
    if not (arguments.agent or arguments.only or arguments.rules):
        # Agents that are still running would start the server again through these.
        home.hook_launcher.unlink(missing_ok=True)
        home.mcp_launcher.unlink(missing_ok=True)
        stop_server(home)
        report.say(f"\nThe server is stopped. Your memories stay in {home}; delete that folder to remove them.")
        report.say(f"The program itself stays in {sys.prefix}, with any link to it such as ~/.local/bin/afterword.")
    return report.close(applied=True)


def _chosen(arguments: Namespace, default: Iterable[Agent]) -> tuple[list[Agent], Part | None]:
    agents = wiring.named_agents(arguments.agent) or ([] if arguments.rules else list(default))
    return agents, Part(arguments.only) if arguments.only else None


def _rules_file(arguments: Namespace) -> list[Agent]:
    return [rules.reader_of(Path(arguments.rules).absolute())] if arguments.rules else []


def _write_launchers(home: Home) -> None:
    try:
        write_launchers(home)
    except OSError as error:
        raise unusable(home, error) from error


def _mcp_snippet(home: Home, arguments: Namespace) -> str:
    if not arguments.dry_run:
        _write_launchers(home)
    return JsonEdit(Path(), "", [mcp_server(launchers_of(home))]).add("").rstrip()


class _Report:
    def __init__(self, arguments: Namespace, changes: list[wiring.Change]) -> None:
        self._arguments = arguments
        self._changes = changes
        # A step of the plan that changes no config.
        self.also = ""

    def say(self, text: str) -> None:
        print(text, file=sys.stderr if self._arguments.json else sys.stdout, flush=True)

    def is_agreed(self, heading: str, *, default: bool = False) -> bool:
        """`default` is the answer when the input has none."""
        if self._changes or self.also:
            self.say(heading)
        for change in self._changes:
            self.say(f"  {change.verb} {_short(change.edit.path)}  ({change.agent.label}: {change.edit.purpose})")
        if self.also:
            self.say(f"  {self.also}")
        if self._arguments.dry_run:
            self.say("\nThis was a dry run: nothing was changed.")
            return False
        if self._arguments.yes or not self._changes:
            return True
        print("\nGo ahead? [Y/n] ", end="", file=sys.stderr, flush=True)
        if not (answer := sys.stdin.readline()):
            print(file=sys.stderr)
            if default:
                return True
            raise Invalid("There was no answer, so nothing was changed.", fix="Add --yes to go ahead unasked.")
        if answer.strip().lower() in ("", "y", "yes"):
            return True
        self.say("Nothing was changed.")
        return False

    def close(self, *, applied: bool, steps: list[str] | None = None) -> None:
        if self._arguments.json:
            changes = [{"agent": c.agent.name, "path": str(c.edit.path), "action": c.verb} for c in self._changes]
            print(json.dumps({"applied": applied, "changes": changes, "remaining_steps": steps or []}, indent=2))


def _lacks_model(home: Home) -> bool:
    settings = load_settings(home)
    uses_default = settings.embedding == "local" and settings.embedding_model in ("", DEFAULT_MODEL)
    return uses_default and not is_downloaded(home.models / DEFAULT_MODEL)


def _fetch_model(home: Home, report: _Report) -> None:
    try:
        with tqdm(total=TOTAL_BYTES, unit="B", unit_scale=True, disable=None, leave=False, file=sys.stderr) as bar:
            download(home.models / DEFAULT_MODEL, bar.update)
    except Unavailable as error:
        report.say(f"\n{error} Search is by keyword only until you run `afterword setup` again.")
    else:
        if is_listening(str(home)):
            call("POST", "/local/load-model")


def run_hook(home: Home, agent: Agent, hook: str, payload: dict[str, object], env: dict[str, str] | None = None) -> str:
    """Run the command that an agent's config holds, as the agent would, and return what it prints."""
    command = launchers_of(home).hook_command(agent.name, hook)
    done = subprocess.run(["sh", "-c", command], input=json.dumps(payload).encode(), capture_output=True, env=env or {})
    return done.stdout.decode()


def _prove_hook(home: Home, agent: Agent) -> None:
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


def _prove_mcp(home: Home) -> None:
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
    if done.stdout.count(b'"result": ') != len(requests):
        raise AfterwordError("The MCP server did not answer, so no agent's config was changed.", fix=f"See {home.log}.")


def _short(path: Path) -> str:
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)
