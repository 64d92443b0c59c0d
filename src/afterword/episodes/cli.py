"""The `episodes` and `handoff` commands."""

import textwrap
from datetime import UTC, datetime
from itertools import groupby
from typing import TypedDict

from afterword.cli.arguments import ProjectArguments, option, positional, switch
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.input import as_utf8, moment_argument
from afterword.cli.output import display_id, print_result
from afterword.cli.replies import ContextText
from afterword.cli.terminal import abridge, bold, bold_headings, cyan, dim, green, yellow
from afterword.episodes.details_text import Details, format_details
from afterword.text.strings import ago, counted

commands = Commands()


class Episode(TypedDict):
    id: str
    project: str
    title: str
    status: str
    last_active: str
    agents: list[str]
    branch: str
    commits: int
    failing: list[str]


class Episodes(TypedDict):
    episodes: list[Episode]
    total: int


class GivenHandoff(TypedDict):
    to: str
    text: str


class ListArguments(ProjectArguments):
    open: bool = switch("--open", help="only work that is neither done nor dropped")
    since: str | None = option("--since", "WHEN", 'only work since then, like 7d, "last week" or 2026-01-31')
    until: str | None = option("--until", "WHEN", "only work up to then")
    agent: str | None = option("--agent", "NAME", "only work that this agent had a part in")
    all_projects: bool = switch("--all-projects", help="list those of every project")
    limit: int = option("--limit", "N", "at most this many, up to 1,000 (default: 50)", type=int, default=50)


@commands.add_verb("episodes", "list", ListArguments, is_default=True)
def list_episodes(arguments: ListArguments) -> None:
    """List the episodes, the last active first (the default)."""
    request = {
        "project": arguments.project,
        "open": arguments.open,
        "since": moment_argument(arguments.since, "since"),
        "until": moment_argument(arguments.until, "until"),
        "agent": arguments.agent,
        "all_projects": arguments.all_projects,
        "limit": arguments.limit,
    }
    found: Episodes = call("POST", "/v1/episodes/list", request)
    parts = _format_by_day(found["episodes"], with_project=arguments.all_projects)
    if more := found["total"] - len(found["episodes"]):
        parts.append(f"There are {more:,} more. --limit shows them.")
    if parts:
        parts.append(dim("`afterword episodes show ID` tells what came of one."))
    is_filtered = arguments.since or arguments.until or arguments.agent
    nothing = f"There is no {'open ' if arguments.open else ''}episode{' like that' if is_filtered else ''}."
    if not arguments.all_projects:
        nothing += " --all-projects looks in every project."
    print_result(arguments, found, "\n\n".join(parts) or nothing)


class EpisodeArguments(ProjectArguments):
    id: str = positional("ID", "an episode's id")


class ShowArguments(EpisodeArguments):
    findings: int = option("--findings", "N", "this many findings, up to 500 (default: 8)", type=int, default=8)


class EpisodeDetails(Details):
    episode: Episode


@commands.add_verb("episodes", "show", ShowArguments)
def show_episode(arguments: ShowArguments) -> None:
    """Print an episode's goal, findings, commits, files and sessions."""
    request = {"project": arguments.project, "id": arguments.id, "findings": arguments.findings}
    found: EpisodeDetails = call("POST", "/v1/episodes/read", request)
    heading = textwrap.dedent(format_episode(found["episode"], with_day=True))
    details = format_details(found, is_open=found["episode"]["status"] == "open")
    print_result(arguments, found, f"{heading}\n\n{details}")


@commands.add_verb("episodes", "close", EpisodeArguments)
def close_episode(arguments: EpisodeArguments) -> None:
    """Mark an episode as done."""
    _change(arguments, status="done")


@commands.add_verb("episodes", "drop", EpisodeArguments)
def drop_episode(arguments: EpisodeArguments) -> None:
    """Mark an episode as given up."""
    _change(arguments, status="dropped")


@commands.add_verb("episodes", "reopen", EpisodeArguments)
def reopen_episode(arguments: EpisodeArguments) -> None:
    """Mark an episode as open."""
    _change(arguments, status="open")


class RenameArguments(EpisodeArguments):
    title: list[str] = positional("TITLE", "up to 200 characters", nargs="+")


@commands.add_verb("episodes", "rename", RenameArguments)
def rename_episode(arguments: RenameArguments) -> None:
    """Give an episode a title."""
    _change(arguments, title=as_utf8(arguments.title))


class HandoffArguments(ProjectArguments):
    session: str | None = positional("EPISODE|SESSION", "an id (default: the latest work)", nargs="?")
    to: str | None = option("--to", "USER", "give it to this user's next session")


@commands.add("handoff", HandoffArguments)
def hand_off(arguments: HandoffArguments) -> None:
    """Print where work left off, or give that to a teammate."""
    request = {"project": arguments.project, "session": arguments.session}
    if arguments.to:
        given: GivenHandoff = call("POST", "/v1/handoffs/give", {**request, "to": arguments.to})
        print_result(arguments, given, f"The next session of {given['to']}'s here is told this:\n\n{given['text']}")
    else:
        found: ContextText = call("POST", "/v1/handoffs/read", request)
        print_result(arguments, found, bold_headings(found["context"]) or "There is no work to hand off.")


def _change(arguments: EpisodeArguments, **change: str) -> None:
    request = {"project": arguments.project, "id": arguments.id, **change}
    changed: Episode = call("POST", "/v1/episodes/change", request)
    print_result(arguments, changed, format_episode(changed, with_day=True))


def _format_by_day(episodes: list[Episode], *, with_project: bool) -> list[str]:
    """Return a section for each day on which any of the episodes was last active."""
    days = groupby(episodes, key=lambda each: _active(each).date())
    return [
        "\n".join([bold(f"{day:%A} {day}"), *(format_episode(each, with_project=with_project) for each in group)])
        for day, group in days
    ]


def format_episode(episode: Episode, *, with_project: bool = False, with_day: bool = False) -> str:
    """Return an episode's id, status and title, and under the title when and where it was, and what came of it."""
    id, status = display_id(episode["id"]), episode["status"]
    indent = len(f"  {id}  {status}  ")
    facts = [
        episode["project"] if with_project else "",
        ago(_active(episode), datetime.now(UTC)) if with_day else f"{_active(episode):%H:%M}",
        " and ".join(episode["agents"]),
        counted(episode["commits"], "commit") if episode["commits"] else "",
        counted(len(episode["failing"]), "failing command") if episode["failing"] else "",
        "" if with_day else episode["branch"],
    ]
    style = {"open": yellow, "done": green}.get(status, dim)
    details = abridge(", ".join(filter(None, facts)), lines=2, indent=indent)
    return f"  {cyan(id)}  {style(status)}  {episode['title']}\n{' ' * indent}{dim(details)}"


def _active(episode: Episode) -> datetime:
    """Return when the episode was last active, within the period if it was listed for one."""
    return datetime.fromisoformat(str(episode.get("active", episode["last_active"]))).astimezone()
