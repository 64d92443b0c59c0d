"""The `purge` command."""

import os
import sys
from argparse import SUPPRESS
from pathlib import Path
from typing import TypedDict

from afterword.cli.arguments import JsonArguments, option, positional, switch
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.input import read_secret
from afterword.cli.output import print_result, print_text
from afterword.model.errors import Invalid
from afterword.model.purge import DATABASE
from afterword.support.data_dir import DataDir, find_data_dir
from afterword.text.strings import clip, counted

commands = Commands()
_MAX_LISTED = 10
_PROJECT_HELP = "a secret or a session: look only in this project"


class Traces(TypedDict):
    projects: list[str]
    events: int
    memories: dict[str, str]
    board_entries: int
    tellings: int
    wiki_files: int
    git_commits: int


class PurgeReport(TypedDict):
    traces: Traces
    left: list[str]
    git_remotes: list[str]
    homes: dict[str, str]
    session: str
    doubtful: dict[str, str]
    only_own: bool
    is_part_left: bool


class PurgeArguments(JsonArguments):
    dry_run: bool = switch("--dry-run", help="show what would go, and change nothing")
    yes: bool = switch("--yes", "-y", help="do not ask")


class SecretArguments(PurgeArguments):
    # Declared so that argparse does not print a misplaced secret in its error.
    misplaced: list[str] = positional("SECRET", SUPPRESS, nargs="*")
    project: str = option("--project", "NAME", _PROJECT_HELP, default="")
    exact: bool = switch("--exact", help="a secret: take each line as it is, with no quotes or name around it")


@commands.add_verb("purge", "secret", SecretArguments)
def purge_secret(arguments: SecretArguments) -> None:
    """Delete the secrets on standard input, one a line."""
    if arguments.misplaced:
        fix = "Give it on standard input, and take it out of your shell's history."
        raise Invalid("A secret is not taken as an argument.", fix=fix)
    lines = [line.strip() for line in read_secret("The secret (it is not shown): ").splitlines()]
    secrets = list(dict.fromkeys(filter(None, lines)))
    if not secrets:
        raise Invalid("No secret came on standard input.", fix="Give one on each line.")
    _purge(arguments, "secret", secrets=secrets, exact=arguments.exact, project=arguments.project)


class SessionArguments(PurgeArguments):
    id: str = positional("ID", "a session's id, or its page's")
    project: str = option("--project", "NAME", _PROJECT_HELP, default="")


@commands.add_verb("purge", "session", SessionArguments)
def purge_session(arguments: SessionArguments) -> None:
    """Delete a session."""
    if not arguments.id:
        raise Invalid("No session was named.", fix="Say `afterword purge session ID`.")
    _purge(arguments, "session", session=arguments.id, project=arguments.project)


class WholeProjectArguments(PurgeArguments):
    name: str = positional("NAME", "a project's name")


@commands.add_verb("purge", "project", WholeProjectArguments)
def purge_project(arguments: WholeProjectArguments) -> None:
    """Delete a project."""
    # An empty name, as from an unset shell variable, must never stand for this folder's project.
    if not arguments.name:
        raise Invalid("No project was named.", fix="Say `afterword purge project NAME`.")
    _purge(arguments, "project", project=arguments.name)


def _purge(arguments: PurgeArguments, what: str, **fields: object) -> None:
    """Show the plan and ask, unless --yes was given, then purge. Exit with status 1 if anything is left."""
    request = {"what": what, **fields}
    if arguments.dry_run or not arguments.yes:
        if not arguments.dry_run and (arguments.json or not sys.stdin.isatty()):
            raise Invalid("A purge cannot be undone.", fix="See what it takes with --dry-run, then say --yes.")
        plan: PurgeReport = call("POST", "/local/purge", {**request, "dry_run": True})
        print_result(arguments, {**plan, "dry_run": True}, _format_plan(plan))
        if arguments.dry_run:
            return
        if plan["session"]:  # What was shown is what goes, whatever has come in since.
            request["session"] = plan["session"]
        print_text("Purge it? That cannot be undone. [y/N] ", end="")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            print("Nothing was changed.")
            return
    report: PurgeReport = call("POST", "/local/purge", request)
    print_result(arguments, {**report, "dry_run": False}, _format_outcome(report, what))
    if report["left"] or report["doubtful"] or report["is_part_left"]:
        sys.stdout.flush()
        raise SystemExit(1)


def _format_plan(report: PurgeReport) -> str:
    """Return what a dry run found."""
    lines = _format_traces(report, "It is in") or ["It is in no event, memory or wiki file here."]
    if report["session"]:
        lines.insert(0, f"Session {report['session']}")
    lines += _format_doubtful(report)
    lines += [f"It would be purged on {url} too." for url in report["homes"]]
    return "\n".join(lines)


def _format_outcome(report: PurgeReport, what: str) -> str:
    """Return what was purged, and what is left for the user to do."""
    lines = _format_traces(report, "Purged from") or [
        "It was in no event, memory or wiki file. It is kept out from now on."
    ]
    lines += [
        f"Not yet purged on {url}. {why}" if why else f"Purged on {url} too." for url, why in report["homes"].items()
    ]
    if report["only_own"] and report["left"]:
        lines.append("It looks like an ordinary word, so it stays in what teammates wrote. An admin can purge that.")
    left = [*_format_leftovers(report["left"], find_data_dir()), *_format_doubtful(report)]
    if report["is_part_left"]:
        left.append("A part of what you gave looks like a secret by itself, and is still stored. Give that part alone.")
    lines += left or ["A byte scan of the data dir and its git objects finds none of it."]
    if report["traces"]["git_commits"]:
        lines += [f"The wiki's remote {name} has the old history: force-push to it." for name in report["git_remotes"]]
    elsewhere = "Backups, exports and the agents' own transcripts are not touched."
    return "\n".join([*lines, f"{elsewhere} Replace the secret all the same." if what == "secret" else elsewhere])


def _format_doubtful(report: PurgeReport) -> list[str]:
    """Return lines on the memories that stay because they may be another session's."""
    if not report["doubtful"]:
        return []
    return [
        "These were saved while it and another session were both at work, and stay. `purge secret` takes their text:",
        *_format_list([f"{id}  {clip(title, 90)}" for id, title in report["doubtful"].items()]),
    ]


def _format_leftovers(places: list[str], data_dir: DataDir) -> list[str]:
    """Return lines on the places that still hold it, without ever advising to delete the store's own files."""
    folders = tuple(f"{folder}{os.sep}" for folder in (data_dir.journal, data_dir.index, data_dir.wiki))
    own = [place for place in places if place == DATABASE or place.startswith(folders)]
    # A store that was set set_aside is named once, and not by each of its files.
    set_aside = [*data_dir.backups.glob("before-*")]
    others = (next(filter(Path(at).is_relative_to, set_aside), at) for at in places if at not in own)
    lines = []
    if own:
        lines += [
            "The byte scan still finds it in the store: in another project, or as a name or an id.",
            "Do not delete these. Purge it without --project, or purge the session or project that has it:",
            *_format_list(own),
        ]
    if copies := list(dict.fromkeys(map(str, others))):
        lines += ["The byte scan finds it in files that a purge does not touch. Delete or correct these:"]
        lines += [f"  {place}" for place in copies]
    return lines


def _format_list(items: list[str]) -> list[str]:
    more = [f"and {len(items) - _MAX_LISTED:,} more"] if len(items) > _MAX_LISTED else []
    return [f"  {item}" for item in items[:_MAX_LISTED] + more]


def _format_traces(report: PurgeReport, opening: str) -> list[str]:
    """Return lines on how many records hold it, and which memories."""
    traces = report["traces"]
    counts = [
        (traces["events"], "event", ""),
        (len(traces["memories"]), "memory", "memories"),
        (traces["board_entries"], "board entry", "board entries"),
        (traces["tellings"], "recorded brief or hint", "recorded briefs or hints"),
        (traces["wiki_files"], "wiki file", ""),
        (traces["git_commits"], "git commit", ""),
    ]
    amounts = ", ".join(counted(*each) for each in counts if each[0])
    if not (amounts or traces["projects"]):
        return []
    where = f" of {', '.join(traces['projects'])}" if traces["projects"] else ""
    memories = [f"{id}  {clip(title, 90)}" for id, title in traces["memories"].items()]
    return [f"{opening} {amounts or 'the records'}{where}.", *_format_list(memories)]
