"""The `episodes` and `handoff` commands."""

from typing import TypedDict

from afterword.cli.arguments import ProjectArguments, option, positional, switch
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.input import as_utf8, moment_argument
from afterword.cli.output import local_time, print_result
from afterword.cli.replies import ContextText
from afterword.episodes.details_text import Details, format_details
from afterword.text.strings import counted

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
    since: str | None = option("--since", "WHEN", "only work since then, like 7d or 2026-01-31")
    all_projects: bool = switch("--all-projects", help="list those of every project")
    limit: int = option("--limit", "N", "at most this many, up to 1,000 (default: 50)", type=int, default=50)


@commands.add_verb("episodes", "list", ListArguments, is_default=True)
def list_episodes(arguments: ListArguments) -> None:
    """List the episodes, the last active first (the default)."""
    request = {
        "project": arguments.project,
        "open": arguments.open,
        "since": moment_argument(arguments.since, "since"),
        "all_projects": arguments.all_projects,
        "limit": arguments.limit,
    }
    found: Episodes = call("POST", "/v1/episodes/list", request)
    lines = [_format_episode(each, with_project=arguments.all_projects) for each in found["episodes"]]
    if more := found["total"] - len(lines):
        lines.append(f"There are {more:,} more. --limit shows them.")
    nothing = f"There is no {'open ' if arguments.open else ''}episode{' since then' if arguments.since else ''}."
    print_result(arguments, found, "\n".join(lines) or nothing)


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
    heading = _format_episode(found["episode"], with_project=False)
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
        print_result(arguments, found, found["context"] or "There is no work to hand off.")


def _change(arguments: EpisodeArguments, **change: str) -> None:
    request = {"project": arguments.project, "id": arguments.id, **change}
    changed: Episode = call("POST", "/v1/episodes/change", request)
    print_result(arguments, changed, _format_episode(changed, with_project=False))


def _format_episode(episode: Episode, *, with_project: bool) -> str:
    facts = [
        episode["project"] if with_project else "",
        local_time(episode["last_active"]),
        " and ".join(episode["agents"]),
        episode["branch"],
        counted(episode["commits"], "commit") if episode["commits"] else "",
        counted(len(episode["failing"]), "failing command") if episode["failing"] else "",
    ]
    return f"{episode['id']}  {episode['status']:<7}  {episode['title']}\n    {', '.join(filter(None, facts))}"
