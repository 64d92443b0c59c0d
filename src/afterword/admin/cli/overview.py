"""The `overview` command, which `afterword` alone runs."""

import shlex
from typing import TypedDict

from afterword.admin.cli.status import Status, Waiting, describe_waiting, fetch_status
from afterword.cli.arguments import ProjectArguments
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.output import print_result
from afterword.cli.replies import Memory
from afterword.cli.terminal import abridge, bold, cyan, dim, yellow
from afterword.episodes.cli import Episode, Episodes, format_episode
from afterword.search.cli import Listing
from afterword.support.data_dir import find_data_dir
from afterword.text.strings import counted

commands = Commands()

_MAX_OPEN, _MAX_OTHERS, _MAX_PROJECTS = 5, 3, 10
_NOT_CONNECTED = "No agent is connected, so nothing new is remembered. Run `afterword setup`."
_WELCOME = """\
Afterword is shared long-term memory for AI coding agents. It is not set up yet.

  afterword setup   connects your agents, and offers to import their history
  afterword demo    shows what it does, in a scratch folder
  afterword --help  lists the commands"""


class ProjectCounts(TypedDict):
    project: str
    sessions: int
    memories: int
    is_repository: bool
    other_projects: list[str]


class Overview(TypedDict):
    """Where a project stands. `project` is empty if nothing is known of the folder."""

    project: str
    sessions: int
    memories: int
    open_episodes: list[Episode]
    open_total: int
    recent_episodes: list[Episode]
    newest_memories: list[Memory]
    review: Waiting | None
    other_projects: list[str]
    is_repository: bool
    backlog: int
    # The part of the backlog that only search by meaning waits for.
    vectors_due: int
    problems: list[str]


@commands.add("overview", ProjectArguments)
def show_overview(arguments: ProjectArguments) -> None:
    """Print the project's open work, what waits for review, and any problem."""
    if not find_data_dir().root.exists():  # Looking must not install anything.
        print_result(arguments, {**_empty_overview(), "problems": [_NOT_CONNECTED]}, _WELCOME)
        return
    status = fetch_status()
    overview = fetch_overview(arguments.project, status)
    overview["problems"] = [*_problems_of_agents(), *status["warnings"]]
    print_result(arguments, overview, format_overview(overview))


def _empty_overview() -> Overview:
    return Overview(
        project="",
        sessions=0,
        memories=0,
        open_episodes=[],
        open_total=0,
        recent_episodes=[],
        newest_memories=[],
        review=None,
        other_projects=[],
        is_repository=False,
        backlog=0,
        vectors_due=0,
        problems=[],
    )


def fetch_overview(project: str, status: Status) -> Overview:
    """Return where the named project stands, or else the folder's own. Its problems are left to the caller."""
    counts: ProjectCounts = call("POST", "/local/project-counts", {"project": project})
    overview: Overview = {**_empty_overview(), **counts, "backlog": status["backlog"]}
    overview["vectors_due"] = status["embedding"]["waiting"]
    if name := counts["project"]:
        still_open: Episodes = call("POST", "/v1/episodes/list", {"project": name, "open": True, "limit": _MAX_OPEN})
        latest: Episodes = call("POST", "/v1/episodes/list", {"project": name, "limit": _MAX_OPEN + _MAX_OTHERS})
        listing: Listing = call("POST", "/local/list", {"project": name, "limit": _MAX_OTHERS})
        overview["open_episodes"] = still_open["episodes"]
        overview["open_total"] = still_open["total"]
        overview["recent_episodes"] = [each for each in latest["episodes"] if each["status"] != "open"][:_MAX_OTHERS]
        overview["newest_memories"] = listing["memories"]
        overview["review"] = next((each for each in status["review"] if each["project"] == name), None)
    return overview


def _problems_of_agents() -> list[str]:
    """Return what keeps the agents on this machine from using Afterword."""
    from afterword.agents.config.plan import configured_agents
    from afterword.capture.hook_activity import activities

    data_dir = find_data_dir()
    agents = configured_agents(data_dir)
    if not agents and not activities(data_dir):  # A plugin's hooks are in no config of ours.
        return [_NOT_CONNECTED]
    return list(filter(None, (agent.remaining_step(agent.config_folder()) for agent in agents)))


def format_overview(overview: Overview) -> str:
    """Return the overview as a person reads it."""
    sections = _describe_project(overview) if overview["project"] else _describe_unknown_folder(overview)
    if overview["problems"]:
        sections.append("\n".join([yellow("Problems"), *(f"- {problem}" for problem in overview["problems"])]))
    sections.append(dim('`afterword search "…"` answers a question, and `afterword --help` lists the commands.'))
    return "\n\n".join(sections)


def _describe_project(overview: Overview) -> list[str]:
    counts = f"{counted(overview['sessions'], 'session')}, {counted(overview['memories'], 'memory', 'memories')}"
    heading = f"{bold(overview['project'])}: {counts}. {_describe_backlog(overview)}".rstrip()
    sections = [heading, _format_open_work(overview)]
    if recent := overview["recent_episodes"]:
        sections.append("\n".join([bold("Recently ended"), *(format_episode(each, with_day=True) for each in recent)]))
    if memories := overview["newest_memories"]:
        lines = (f"  {cyan(each['id'])}  {abridge(each['title'], indent=16)}" for each in memories)
        sections.append("\n".join([bold("Newest memories"), *lines]))
    if waiting := overview["review"]:
        sections.append(f"{bold('Waiting for review')}\n  {describe_waiting(waiting)}. Run `afterword review`.")
    return sections


def _describe_backlog(overview: Overview) -> str:
    if overview["backlog"] > overview["vectors_due"]:
        return "Afterword is still catching up, so more may come."
    return "Search by meaning is still catching up; keywords find everything." if overview["vectors_due"] else ""


def _format_open_work(overview: Overview) -> str:
    episodes = overview["open_episodes"]
    if not episodes:
        return "There is no open work."
    lines = [bold("Open work"), *(format_episode(each, with_day=True) for each in episodes)]
    if more := overview["open_total"] - len(episodes):
        lines.append(f"  `afterword episodes --open` has {more:,} more.")
    return "\n".join([*lines, dim("  `afterword episodes show ID` tells where one stands.")])


def _describe_unknown_folder(overview: Overview) -> list[str]:
    if overview["is_repository"]:
        lead = "Nothing is known of this repository yet. Work here with an agent, or run `afterword import`."
    else:
        lead = "This folder is in no git repository, and nothing is known of it."
    if not (others := overview["other_projects"]):
        return [lead]
    names = ", ".join(others[:_MAX_PROJECTS]) + (", …" if len(others) > _MAX_PROJECTS else "")
    return [lead, f"Your projects: {names}. `afterword --project {shlex.quote(others[0])}` shows one."]
