"""The `setup` and `uninstall` commands."""

import json
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path

from tqdm import tqdm

from afterword.admin.cli.overview import fetch_overview, format_overview
from afterword.admin.llm_offer import describe_unused_llm
from afterword.agents import AGENTS, instructions_note
from afterword.agents.agent import Agent
from afterword.agents.config import plan
from afterword.agents.config.edits import JsonEdit
from afterword.agents.config.entries import Part, mcp_server_entry
from afterword.agents.config.launchers import launchers_of, write_launchers
from afterword.agents.names import agent_name
from afterword.capture import hook_activity
from afterword.cli.arguments import JsonArguments, option, switch
from afterword.cli.client import call, start_server, stop_server
from afterword.cli.command import Commands
from afterword.cli.input import confirm
from afterword.cli.output import print_text
from afterword.embeddings.download import DEFAULT_MODEL, TOTAL_BYTES, download, is_downloaded
from afterword.hook.spawn import is_listening
from afterword.importers.cli.import_ import offer_import
from afterword.install import service
from afterword.install.doctor.obstacles import find_obstacles
from afterword.install.local_model import lacks_runtime, uses_default_model
from afterword.install.smoke_test import check_hook, check_mcp
from afterword.model.errors import Invalid, Unavailable
from afterword.model.event import Kind
from afterword.support.data_dir import DataDir, find_data_dir
from afterword.support.settings import load_settings

commands = Commands()


class ConfigArguments(JsonArguments):
    """The flags that `setup` and `uninstall` share."""

    agents: list[str] = option("--agent", "NAME", "only this agent; may be repeated", action="append", default=[])
    only: str | None = option("--only", "PART", "only `hooks`, or only `mcp`", choices=("hooks", "mcp"))
    rules: str | None = option(
        "--rules",
        "FILE",
        "a note on Afterword in this rules file (default AGENTS.md), and only the agents named with --agent",
        nargs="?",
        const="AGENTS.md",
    )
    yes: bool = switch("--yes", "-y", help="do not ask")
    dry_run: bool = switch("--dry-run", help="show the plan and change nothing")


class SetupArguments(ConfigArguments):
    agents: list[str] = option(
        "--agent",
        "NAME",
        "claude-code, codex, cursor or another, detected or not; may be repeated",
        action="append",
        default=[],
    )
    print_mcp: bool = switch("--print-mcp", help="print the entry for any other MCP client's config")
    import_history: bool = switch("--import", help="also import your past sessions; --yes alone does not")
    no_model: bool = switch("--no-model", help="do not fetch the embedding model")
    no_service: bool = switch("--no-service", help="install no login service: hooks start the server")


@commands.add("setup", SetupArguments)
def setup(arguments: SetupArguments) -> None:
    """Show what connecting the agents would change, ask, and then do it."""
    data_dir = find_data_dir()
    if arguments.print_mcp:
        return print(_prepare_mcp_snippet(data_dir, arguments))
    chosen, only = _choose_agents_to_set_up(data_dir, arguments)
    agents = [agent for agent in chosen if plan.edits_of(data_dir, agent, only)]
    changes = plan.plan_setup(data_dir, agents, only) + plan.plan_setup(data_dir, _instructions_file_agents(arguments))
    report = _Report(arguments, changes)
    if unsupported := [agent.label for agent in chosen if agent not in agents]:
        report.say(f"There is nothing to wire with --only {only} in: {', '.join(unsupported)}.")
    fetches_model = _plan_model(data_dir, report, is_wanted=not arguments.no_model)
    if not chosen and not arguments.rules:
        _report_no_agent(report)
    elif not changes:
        _report_already_set_up(report, agents, arguments.rules)
    service_plan = service.plan(data_dir) if agents and not arguments.no_service else service.ServicePlan()
    report.add_step(service_plan.step)
    if arguments.import_history:
        report.add_step("import the past sessions, and other tools' memories, that are in the usual places")
    if not report.confirm_plan(f"Afterword keeps its data in {data_dir}, and will:"):
        return report.close(applied=False)
    write_launchers(data_dir)
    if fetches_model:
        _fetch_model(data_dir, report)
    if not agents:
        for change in changes:
            plan.apply(data_dir, change)
        if arguments.import_history:
            _import_and_show_project(report, [], is_asked_for=True)
        return report.close(applied=fetches_model or bool(changes) or arguments.import_history)
    _connect_agents(data_dir, report, agents, changes)
    _expect_hooks(data_dir, agents if only is not Part.MCP else [], changes)
    service_note = service.install(data_dir) if service_plan.step else service_plan.note
    if service_note:
        report.say(service_note)
    steps = _report_next_steps(data_dir, report, agents, changes, only)
    if load_settings(data_dir).llm == "none" and (llm_offer := describe_unused_llm(data_dir)):
        report.say(f"\n{llm_offer}")
    _import_and_show_project(report, steps, is_asked_for=arguments.import_history)
    return report.close(applied=True, steps=steps)


@commands.add("uninstall", ConfigArguments)
def uninstall(arguments: ConfigArguments) -> None:
    """Take Afterword out of the agents' configs. If that is all of it, stop the server too."""
    data_dir = find_data_dir()
    changes = plan.plan_removal(data_dir, *_choose_agents(arguments, AGENTS.values()))
    changes += plan.plan_removal(data_dir, _instructions_file_agents(arguments))
    report = _Report(arguments, changes)
    if not changes:
        report.say("No agent's config has anything of Afterword's.")
    removes_everything = not (arguments.agents or arguments.only or arguments.rules)
    if removes_everything:
        report.add_step(service.plan_removal(data_dir))
    # Nothing is lost by it, so a script that cannot answer need not.
    if not report.confirm_plan("Afterword will take its entries out:", default=True):
        return report.close(applied=False)
    for change in changes:
        plan.apply(data_dir, change)
        if arguments.only != Part.MCP:
            hook_activity.record_removal(data_dir, change.agent.name)
    if removes_everything:
        service.remove(data_dir)
        # Agents that are still running would start the server again through these.
        data_dir.hook_launcher.unlink(missing_ok=True)
        data_dir.mcp_launcher.unlink(missing_ok=True)
        stop_server(data_dir)
        report.say(f"\nThe server is stopped. Your memories stay in {data_dir}; delete that folder to remove them.")
        report.say(f"The program itself stays in {sys.prefix}, with any link to it such as ~/.local/bin/afterword.")
        report.say("`uv tool uninstall afterword` or `pipx uninstall afterword` removes it, if that installed it.")
    return report.close(applied=True)


def _expect_hooks(data_dir: DataDir, agents: list[Agent], changes: list[plan.ConfigChange]) -> None:
    """Start to watch for these agents' hook calls. What is known of one whose config has not changed stays."""
    unchanged = {each.agent for each in hook_activity.activities(data_dir)} - {each.agent.name for each in changes}
    for agent in agents:
        if agent.hooks and agent.name not in unchanged:
            hook_activity.record_setup(data_dir, agent.name)


def _choose_agents(arguments: ConfigArguments, default: Iterable[Agent]) -> tuple[list[Agent], Part | None]:
    """Return the agents that --agent names, or else `default`, and the part that --only names."""
    agents = plan.named_agents(list(map(agent_name, arguments.agents))) or ([] if arguments.rules else list(default))
    return agents, Part(arguments.only) if arguments.only else None


def _choose_agents_to_set_up(data_dir: DataDir, arguments: ConfigArguments) -> tuple[list[Agent], Part | None]:
    """Return the named or else the detected agents, and those whose config they share.

    The error for an unknown name shows how to add any MCP client.
    """
    try:
        agents, only = _choose_agents(arguments, plan.detected_agents())
    except Invalid as error:
        other = f"For any other MCP client, add this to its config:\n{_prepare_mcp_snippet(data_dir, arguments)}"
        raise Invalid(f"{error}\n{other}") from error
    return plan.named_agents([name for agent in agents for name in (agent.name, *agent.shares_config_of)]), only


def _instructions_file_agents(arguments: ConfigArguments) -> list[Agent]:
    """Return a stand-in agent for the instructions file that --rules names, if it names one."""
    return [instructions_note.agent_for_file(Path(arguments.rules).absolute())] if arguments.rules else []


def _prepare_mcp_snippet(data_dir: DataDir, arguments: ConfigArguments) -> str:
    """Write the launchers unless this is a dry run, and return the JSON entry for any MCP client."""
    if not arguments.dry_run:
        write_launchers(data_dir)
    return JsonEdit(Path(), "", [mcp_server_entry(launchers_of(data_dir))]).add("").rstrip()


class _Report:
    """The dialogue with the user: the plan, the question, progress, and the JSON result."""

    def __init__(self, arguments: ConfigArguments, changes: list[plan.ConfigChange]) -> None:
        self._arguments = arguments
        self._changes = changes
        self._other_steps: list[str] = []

    def add_step(self, step: str) -> None:
        """Add a step that changes no config, unless it is empty."""
        if step:
            self._other_steps.append(step)

    def say(self, text: str) -> None:
        """Print a line. With --json it goes to standard error."""
        print_text(text, file=sys.stderr if self._arguments.json else sys.stdout)

    def confirm_plan(self, heading: str, *, default: bool = False) -> bool:
        """Print the plan, and return whether to carry it out.

        `default` is the answer when the input has none. A plan that changes no config then goes ahead.
        """
        has_plan = bool(self._changes or self._other_steps)
        if has_plan:
            self.say(heading)
        for change in self._changes:
            self.say(
                f"  {change.verb} {_abbreviate_home(change.edit.path)}  ({change.agent.label}: {change.edit.purpose})"
            )
        for step in self._other_steps:
            self.say(f"  {step}")
        if self._arguments.dry_run:
            self.say("\nThis was a dry run: nothing was changed.")
            return False
        if self._arguments.yes or not has_plan:
            return True
        print("\nGo ahead? [Y/n] ", end="", file=sys.stderr, flush=True)
        if not (answer := sys.stdin.readline()):
            print(file=sys.stderr)
            if default or not self._changes:
                return True
            raise Invalid("There was no answer, so nothing was changed.", fix="Add --yes to go ahead unasked.")
        if answer.strip().lower() in ("", "y", "yes"):
            return True
        self.say("Nothing was changed.")
        return False

    def confirm_extra(self, question: str) -> bool:
        """Ask about something beyond the plan. --yes does not cover it, and gets a no."""
        return not (self._arguments.yes or self._arguments.json) and confirm(f"\n{question}")

    def close(self, *, applied: bool, steps: list[str] | None = None) -> None:
        """Print the result as JSON, if that was asked for."""
        if self._arguments.json:
            changes = [{"agent": c.agent.name, "path": str(c.edit.path), "action": c.verb} for c in self._changes]
            print(json.dumps({"applied": applied, "changes": changes, "remaining_steps": steps or []}, indent=2))


def _report_no_agent(report: _Report) -> None:
    report.say("No coding agent was found. Install one and run this again, or name it with --agent:")
    report.say(textwrap.fill(", ".join(AGENTS), initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False))


def _report_already_set_up(report: _Report, agents: list[Agent], instructions_file: str | None) -> None:
    names = [agent.label for agent in agents]
    if instructions_file:
        names.append(instructions_file)
    if names:
        report.say(f"Already set up: {', '.join(names)}.")


def _import_and_show_project(report: _Report, steps_left: list[str], *, is_asked_for: bool) -> None:
    """Import past sessions if a flag or an answer asks for it. Then show this folder's project, and the steps left."""
    outcome = offer_import(lambda question: is_asked_for or report.confirm_extra(question))
    if outcome or is_asked_for:
        report.say(f"\n{outcome or 'There are no past sessions in the usual places.'}")
    try:
        overview = fetch_overview("", call("GET", "/v1/status"))
    except Invalid as error:  # A faulty .afterword.toml here does not undo the setup.
        report.say(f"\n{error}")
    else:
        # With no project to show, the steps are still on the screen.
        overview["problems"] = steps_left if overview["project"] else []
        report.say(f"\n{format_overview(overview)}")


def _connect_agents(data_dir: DataDir, report: _Report, agents: list[Agent], changes: list[plan.ConfigChange]) -> None:
    """Check that the hook and the MCP bridge answer, and only then change the agents' configs."""
    start_server(data_dir)
    for agent in agents:
        check_hook(data_dir, agent)
    check_mcp(data_dir)
    for change in changes:
        plan.apply(data_dir, change)
    if served := [agent.label for agent in agents if agent.hooks or plan.edits_of(data_dir, agent, Part.MCP)]:
        report.say(f"\nThe hook and the MCP server ran and answered for {', '.join(served)}.")


def _report_next_steps(
    data_dir: DataDir, report: _Report, agents: list[Agent], changes: list[plan.ConfigChange], only: Part | None
) -> list[str]:
    """Say which agents are ready, and return the steps that are left to the user."""
    if any(change.before is not None for change in changes):
        report.say(f"Your files as they were are in {data_dir.backups}.")
    recorded = [agent for agent in agents if Kind.PROMPT in agent.hooks.values() and only is not Part.MCP]
    steps_by_label = {agent.label: find_obstacles(data_dir, agent, has_hooks=agent in recorded) for agent in agents}
    if caveats := {change.agent.label: change.agent.caveat for change in changes if change.agent.caveat}:
        report.say("".join(f"\n{label}: {caveat}" for label, caveat in caveats.items()))
    _report_readiness(report, agents, recorded, steps_by_label)
    return [step for each in steps_by_label.values() for step in each]


def _report_readiness(
    report: _Report, agents: list[Agent], recorded: list[Agent], steps_by_label: dict[str, list[str]]
) -> None:
    """Say which agents still need a step, which are recorded from now on, and which can only use the memory."""
    for label, steps in steps_by_label.items():
        if steps:
            report.say(f"\n{label} is not ready yet. {' '.join(steps)}")
    if ready := [agent.label for agent in recorded if not steps_by_label[agent.label]]:
        where = f" in {', '.join(ready)}" if any(steps_by_label.values()) else ""
        report.say(f"\nNew sessions{where} are remembered from now on.")
    if others := [agent.label for agent in agents if agent not in recorded and not steps_by_label[agent.label]]:
        report.say(f"\nThese can use the memory, but their sessions are not recorded: {', '.join(others)}.")


def _plan_model(data_dir: DataDir, report: _Report, *, is_wanted: bool) -> bool:
    """Add fetching the embedding model to the plan if it is needed, and return whether it is."""
    settings = load_settings(data_dir)
    if lacks_runtime(settings):
        report.say("ONNX Runtime has no build for this Python or machine, so search is by keyword only.")
        return False
    if not is_wanted or not uses_default_model(settings) or is_downloaded(data_dir.models / DEFAULT_MODEL):
        return False
    report.add_step(
        f"fetch {DEFAULT_MODEL} ({TOTAL_BYTES / 1e6:.0f} MB) from the Hugging Face hub, to search by meaning"
    )
    return True


def _fetch_model(data_dir: DataDir, report: _Report) -> None:
    """Download the embedding model, and have a running server load it. A failure is only reported."""
    try:
        with tqdm(total=TOTAL_BYTES, unit="B", unit_scale=True, disable=None, leave=False, file=sys.stderr) as bar:
            download(data_dir.models / DEFAULT_MODEL, bar.update)
    except Unavailable as error:
        report.say(f"\n{error} Search is by keyword only until you run `afterword setup` again.")
    else:
        if is_listening(str(data_dir)):
            call("POST", "/local/load-model")


def _abbreviate_home(path: Path) -> str:
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)
