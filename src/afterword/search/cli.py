"""The `search` command."""

from typing import TypedDict

from afterword.cli.arguments import ProjectArguments, option, positional, switch
from afterword.cli.attribution import attribution
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.input import as_utf8, moment_argument
from afterword.cli.output import print_result
from afterword.cli.replies import Result

commands = Commands()


class Results(TypedDict):
    results: list[Result]


class SearchArguments(ProjectArguments):
    query: list[str] = positional("QUERY", "plain words; put -- before one that starts with -", nargs="+")
    limit: int = option("--limit", "N", "at most this many results (default 10)", type=int, default=10)
    mode: str | None = option("--mode", "M", "hybrid (the default), keyword, semantic or graph")
    type: str | None = option(
        "--type", "T", "only these, with commas: a memory's type, or prompt, reply, tool, plan, summary, commit, error"
    )
    agent: str | None = option("--agent", "NAME", "only this agent's sessions")
    file: str | None = option("--file", "PATH", "only what touches or names this path")
    status: str | None = option("--status", "S", "active, stale, superseded or archived (default: the first two)")
    since: str | None = option("--since", "DATE", "only from this day or time on, like 2026-01-31")
    until: str | None = option("--until", "DATE", "only up to this day or time")
    as_of: str | None = option("--as-of", "DATE", "search what was known then")
    explain: bool = switch("--explain", help="show the parts of each score")
    all_projects: bool = switch("--all-projects", help="search every project")


@commands.add("search", SearchArguments)
def search(arguments: SearchArguments) -> None:
    """Print the memories and events that match a query."""
    request = {
        "project": arguments.project,
        "query": as_utf8(arguments.query),
        "limit": arguments.limit,
        "mode": arguments.mode,
        "type": arguments.type,
        "agent": arguments.agent,
        "file": arguments.file,
        "status": arguments.status,
        "since": moment_argument(arguments.since, "since"),
        "until": moment_argument(arguments.until, "until"),
        "as_of": moment_argument(arguments.as_of, "as-of"),
        "explain": arguments.explain,
        "all_projects": arguments.all_projects,
    }
    found: Results = call("POST", "/v1/search", request)
    if found["results"]:
        text = "\n\n".join(_format_result(each, with_project=arguments.all_projects) for each in found["results"])
    elif arguments.all_projects:
        text = "Nothing found."
    else:
        text = "Nothing found here. --all-projects looks in every project."
    print_result(arguments, found, text)


def _format_result(result: Result, *, with_project: bool) -> str:
    is_in_text = result["title"].removeprefix("$ ")[:20] in " ".join(result["text"].split())
    lines = [*([] if is_in_text else [result["title"]]), *result["text"].splitlines(), *result["warnings"]]
    if episode := result.get("episode"):
        lines.append(f"Episode {episode['id']}: {episode['title']}")
    if explanation := result.get("explanation"):
        parts = ", ".join(f"{name} {value:+.3f}" for name, value in explanation["parts"].items())
        lines.append(
            f"score {result['score']:.3f}: {parts}" + (f" (via {explanation['via']})" if "via" in explanation else "")
        )
    facts = [
        result["id"],
        result["type"],
        result["time"][:10],
        *filter(None, [result.get("agent")]),
        *([result["project_name"]] if with_project else []),
        *attribution(result),
    ]
    return "\n    ".join(["  ".join(facts), *filter(None, lines)])
