"""The `project` command."""

import shlex
import sys
from typing import TypedDict

from afterword.cli.arguments import JsonArguments, option, positional, switch
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.input import confirm
from afterword.cli.output import local_time, print_result
from afterword.model.errors import Invalid
from afterword.text.strings import clip, counted

commands = Commands()
_MAX_LISTED = 20
_PROJECT_HELP = "a project's name or id"


class Project(TypedDict):
    """A project as the server describes it."""

    id: str
    name: str
    memories: int
    sessions: int
    last_active: str | None
    remotes: list[str]
    paths: list[str]
    home: str


class Projects(TypedDict):
    """The server's list of projects."""

    projects: list[Project]


class SplitReport(TypedDict):
    """The server's report of what a split moves."""

    project: str
    into: str
    sessions: int
    memories: dict[str, str]
    unplaced: dict[str, str]
    home: str


class CommonArguments(JsonArguments):
    yes: bool = switch("--yes", "-y", help="do not ask")


@commands.add_verb("project", "list", CommonArguments, is_default=True)
def list_projects(arguments: CommonArguments) -> None:
    """List the projects (the default)."""
    found: Projects = call("GET", "/v1/projects")
    print_result(arguments, found, "\n".join(map(_format_project, found["projects"])) or "There are no projects yet.")


class RenameArguments(CommonArguments):
    project: str = positional("PROJECT", _PROJECT_HELP)
    name: str = positional("NAME", "the new name")


@commands.add_verb("project", "rename", RenameArguments)
def rename_project(arguments: RenameArguments) -> None:
    """Rename a project."""
    project: Project = call("POST", "/v1/projects/rename", {"project": arguments.project, "name": arguments.name})
    print_result(arguments, project, _format_project(project))


class MergeArguments(CommonArguments):
    project: str = positional("PROJECT", _PROJECT_HELP)
    into: str = positional("INTO", "the project that stays")


@commands.add_verb("project", "merge", MergeArguments)
def merge_projects(arguments: MergeArguments) -> None:
    """Move all of one project into another."""
    if _confirm_change(arguments, f"Move all of {arguments.project} into {arguments.into}?"):
        project: Project = call("POST", "/v1/projects/merge", {"project": arguments.project, "into": arguments.into})
        print_result(arguments, project, _format_project(project))


class JoinArguments(CommonArguments):
    project: str | None = positional("PROJECT", _PROJECT_HELP, nargs="?")


@commands.add_verb("project", "join", JoinArguments)
def join_project(arguments: JoinArguments) -> None:
    """Make this folder part of a project."""
    project: Project = call("POST", "/local/join-project", {"project": arguments.project})
    print_result(arguments, project, f"Joined {_format_project(project)}")


class SplitArguments(CommonArguments):
    name: str | None = positional("NAME", "the new name", nargs="?")
    source: str | None = option("--from", "PROJECT", "split: take from this project, not the folder's")
    memories: list[str] | None = option("--memory", "ID", "split: take this memory too", action="append")
    sessions: list[str] | None = option("--session", "ID", "split: take this session too", action="append")
    dry_run: bool = switch("--dry-run", help="split: show what would move")


@commands.add_verb("project", "split", SplitArguments)
def split_project(arguments: SplitArguments) -> None:
    """Give this folder a project of its own."""
    request = {
        "name": arguments.name,
        "project": arguments.source,
        "memories": arguments.memories,
        "sessions": arguments.sessions,
    }
    if arguments.dry_run or not arguments.yes:
        plan: SplitReport = call("POST", "/local/split-project", {**request, "dry_run": True})
        if arguments.dry_run or not arguments.json:
            print_result(arguments, plan, _format_split(plan, "Would move"))
        if arguments.dry_run or not _confirm_change(arguments, f"Part this folder from {plan['project']}?"):
            return
    done: SplitReport = call("POST", "/local/split-project", request)
    print_result(arguments, done, _format_split(done, "Moved"))


def _confirm_change(arguments: CommonArguments, question: str) -> bool:
    """Return whether to go ahead. Without --yes, it takes a person at a terminal."""
    if arguments.yes:
        return True
    if not sys.stdin.isatty() or arguments.json:
        raise Invalid(question, fix="Say --yes.")
    if confirm(question):
        return True
    print("Nothing was changed.")
    return False


def _format_split(report: SplitReport, verb: str) -> str:
    def format_memories(memories: dict[str, str]) -> list[str]:
        lines = [f"  {id}  {clip(title, 90)}" for id, title in memories.items()]
        more = [f"  and {len(lines) - _MAX_LISTED:,} more; --json lists them"] if len(lines) > _MAX_LISTED else []
        return lines[:_MAX_LISTED] + more

    amounts = f"{counted(report['sessions'], 'session')} and {counted(len(report['memories']), 'memory', 'memories')}"
    lines = [f"{verb} {amounts} from {report['project']} to {report['into']}.", *format_memories(report["memories"])]
    if report["unplaced"]:
        again = f"afterword project split --from {shlex.quote(report['project'])} --memory ID"
        lines += [
            f"Nothing says where these are from, so they stay. `{again}` moves one:",
            *format_memories(report["unplaced"]),
        ]
    if report["home"]:
        lines.append(f"{report['home']} keeps what it was sent, archived. `afterword purge` deletes that.")
    return "\n".join(lines)


def _format_project(project: Project) -> str:
    facts = [counted(project["memories"], "memory", "memories"), counted(project["sessions"], "session")]
    facts += [f"last active {local_time(project['last_active'])}"] if project["last_active"] else []
    facts += [f"shared with {project['home']}"] if project["home"] else []
    return "\n    ".join(
        [f"{project['name']} ({project['id']}): {', '.join(facts)}", *project["remotes"], *project["paths"]]
    )
