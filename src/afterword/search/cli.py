"""The `search` and `list` commands."""

from typing import TypedDict

from afterword.cli.arguments import ProjectArguments, option, positional, switch
from afterword.cli.attribution import attribution
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.input import as_utf8, moment_argument
from afterword.cli.output import local_time, print_result
from afterword.cli.replies import Memory, Results
from afterword.cli.search_results import format_results, is_title_in_text
from afterword.cli.terminal import abridge, bold, cyan, dim, yellow

commands = Commands()
_LINES_OF_A_MEMORY = 3


class Listing(TypedDict):
    memories: list[Memory]
    warnings: dict[str, list[str]]
    projects: dict[str, str]
    has_more: bool


class FilterArguments(ProjectArguments):
    """The flags that `search` and `list` share."""

    type: str | None = option(
        "--type", "T", "only these, with commas: a memory's type, or prompt, reply, tool, plan, summary, commit, error"
    )
    agent: str | None = option("--agent", "NAME", "only what comes from this agent's sessions")
    file: str | None = option("--file", "PATH", "only what touches or names this path")
    status: str | None = option("--status", "S", "active, stale, superseded or archived (default: the first two)")
    since: str | None = option("--since", "DATE", "only from this day or time on, like 2026-01-31")
    until: str | None = option("--until", "DATE", "only up to this day or time")
    as_of: str | None = option("--as-of", "DATE", "what was known then")
    all_projects: bool = switch("--all-projects", help="look in every project")

    def filters(self) -> dict[str, object]:
        """Return these arguments as fields of a request."""
        return {
            "project": self.project,
            "type": self.type,
            "agent": self.agent,
            "file": self.file,
            "status": self.status,
            "since": moment_argument(self.since, "since"),
            "until": moment_argument(self.until, "until"),
            "as_of": moment_argument(self.as_of, "as-of"),
            "all_projects": self.all_projects,
        }


class SearchArguments(FilterArguments):
    query: list[str] = positional("QUERY", "plain words; put -- before one that starts with -", nargs="+")
    limit: int = option("--limit", "N", "at most this many results (default 10)", type=int, default=10)
    mode: str | None = option("--mode", "M", "hybrid (the default), keyword, semantic or graph")
    explain: bool = switch("--explain", help="show the parts of each score")


@commands.add("search", SearchArguments)
def search(arguments: SearchArguments) -> None:
    """Print the memories and events that match a query."""
    request = {
        **arguments.filters(),
        "query": as_utf8(arguments.query),
        "limit": arguments.limit,
        "mode": arguments.mode,
        "explain": arguments.explain,
    }
    found: Results = call("POST", "/v1/search", request)
    nothing = (
        "Nothing found." if arguments.all_projects else "Nothing found here. --all-projects looks in every project."
    )
    print_result(arguments, found, format_results(found["results"], with_project=arguments.all_projects) or nothing)


class ListArguments(FilterArguments):
    type: str | None = option(
        "--type", "T", "only these, with commas, such as decision,lesson (default: all but pages)"
    )
    pinned: bool = switch("--pinned", help="only those that start every brief")
    limit: int = option("--limit", "N", "at most this many, up to 10,000 (default 20)", type=int, default=20)


@commands.add("list", ListArguments)
def list_memories(arguments: ListArguments) -> None:
    """Print the memories that pass the filters, newest first."""
    filters = {**arguments.filters(), "pinned": arguments.pinned}
    listing: Listing = call("POST", "/local/list", {**filters, "limit": arguments.limit})
    parts = [_format_memory(each, listing, with_project=arguments.all_projects) for each in listing["memories"]]
    if listing["has_more"]:
        parts.append(dim("There are more. A higher --limit shows them."))
    if any(value for name, value in filters.items() if name not in ("project", "all_projects")):
        nothing = "No memory passes these filters."
    else:
        nothing = (
            "There are no memories here yet. `afterword remember TEXT` saves one; `afterword episodes` lists work."
        )
    print_result(arguments, listing, "\n\n".join(parts) or nothing)


def _format_memory(memory: Memory, listing: Listing, *, with_project: bool) -> str:
    facts = [
        cyan(memory["id"]),
        memory["type"],
        local_time(memory["created"])[:10],
        listing["projects"][memory["project"]] if with_project else "",
        "" if memory["status"] == "active" else yellow(memory["status"]),
        "pinned" if memory["pinned"] else "",
        "personal" if memory["scope"] == "personal" else "",
        *attribution(memory),
    ]
    is_page = memory["type"] in ("session", "episode")
    text = abridge(memory["title"] if is_page else memory["text"], lines=_LINES_OF_A_MEMORY, indent=4)
    lines = [*filter(None, text.splitlines()), *map(yellow, listing["warnings"].get(memory["id"], []))]
    if not is_page and not is_title_in_text(memory["title"], memory["text"]):
        lines.insert(0, bold(memory["title"]))
    return "\n    ".join(["  ".join(filter(None, facts)), *lines])
