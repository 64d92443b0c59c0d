"""The `status`, `reindex` and `upkeep` commands."""

import shlex
from typing import TypedDict

from afterword.cli.arguments import JsonArguments
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.output import display_path, local_time, print_json, print_result, print_text
from afterword.cli.terminal import yellow
from afterword.model.jobs import NOTHING_TO_DO
from afterword.support.data_dir import find_data_dir
from afterword.text.strings import counted

commands = Commands()


class EmbeddingStatus(TypedDict):
    waiting: int
    model: str
    tokens_today: int | None
    daily_token_cap: int | None


class LlmStatus(TypedDict):
    model: str
    uses: list[str]
    waiting: int
    tokens_today: int
    daily_token_cap: int


class JobStatus(TypedDict):
    name: str
    last_run: str | None
    outcome: str


class SharedStatus(TypedDict):
    project: str
    home: str
    user: str
    relayed: bool
    may_write: bool
    waiting: int


class Waiting(TypedDict):
    project: str
    proposals: int
    has_others: bool


class Status(TypedDict):
    version: str
    url: str
    token_file: str
    data_dir: str
    pid: int
    events: int
    memories: int
    sessions: int
    backlog: int
    embedding: EmbeddingStatus
    llm: LlmStatus | None
    jobs: list[JobStatus]
    shared: list[SharedStatus]
    review: list[Waiting]
    warnings: list[str]
    database: str
    cache: str


@commands.add("status", JsonArguments)
def show_status(arguments: JsonArguments) -> None:
    """Print the state of the server and of the agents."""
    status = fetch_status()
    # Only the text names the agents, whose configs are slow to read.
    if arguments.json:
        print_json(status)
    else:
        print_text(_format_status(status))


def fetch_status() -> Status:
    """Return the server's status, with a warning for each agent whose hooks have stopped."""
    from afterword.admin.drift import find_drift

    status: Status = call("GET", "/v1/status")
    status["warnings"] += [f"{each.message} {each.fix}" for each in find_drift(find_data_dir())]
    return status


@commands.add("reindex", JsonArguments)
def reindex(arguments: JsonArguments) -> None:
    """Rebuild the search index."""
    status: Status = call("POST", "/local/reindex")
    print_result(arguments, status, _with_warnings(f"Indexed {_format_counts(status)}.", status["warnings"]))


@commands.add("upkeep", JsonArguments)
def run_upkeep(arguments: JsonArguments) -> None:
    """Run the background jobs now, and say what came of it."""
    before: Status = call("GET", "/v1/status")
    after: Status = call("POST", "/local/upkeep")
    print_result(arguments, after, _format_upkeep(before, after))


def _format_upkeep(before: Status, after: Status) -> str:
    """Return what the jobs did and what now waits. Of the warnings, only the new ones are spelled out."""
    done = [
        f"{job['name']}: {job['outcome']}"
        for job in after["jobs"]
        if job["last_run"] and job["outcome"] != NOTHING_TO_DO
    ]
    if (gained := after["memories"] - before["memories"]) > 0:
        done.insert(0, f"learning: wrote {counted(gained, 'memory or page', 'memories and pages')}")
    lines = [
        *_labelled("Done", done or ["learning, ageing and retention are up to date"]),
        *_format_review(after["review"]),
        *([_format_llm(after)] if after["llm"] else []),
    ]
    new = [warning for warning in after["warnings"] if warning not in before["warnings"]]
    if earlier := len(after["warnings"]) - len(new):
        lines.append(f"\n`afterword status` has {counted(earlier, 'warning')} from before.")
    return _with_warnings("\n".join(lines), new)


def _format_status(status: Status) -> str:
    from afterword.agents.config.plan import configured_agents

    wired = configured_agents(find_data_dir())
    backlog = f" ({counted(status['backlog'], 'job')} waiting)" if status["backlog"] else ""
    lines = [
        f"Server  {status['url']} (version {status['version']}, process {status['pid']})",
        f"Token   {display_path(status['token_file'])}",
        f"Data    {display_path(status['data_dir'])}",
        *([f"Store   PostgreSQL at {status['database']}"] if status.get("database") else []),
        *([f"Cache   {status['cache']}"] if status.get("cache") else []),
        f"Holds   {_format_counts(status)}{backlog}",
        *_format_review(status.get("review", [])),
        f"Search  {_format_search(status['embedding'])}",
        *_format_shared(status.get("shared", [])),
        _format_llm(status),
        *_format_jobs(status),
        f"Agents  {', '.join(agent.label for agent in wired) or 'none yet: run `afterword setup`'}",
    ]
    steps = [agent.remaining_step(agent.config_folder()) for agent in wired]
    return _with_warnings("\n".join(lines), [*filter(None, steps), *status["warnings"]])


def _labelled(label: str, lines: list[str]) -> list[str]:
    """Return the lines in the second column, with the label before the first."""
    return [f"{'' if place else label:<8}{line}" for place, line in enumerate(lines)]


def describe_waiting(waiting: Waiting) -> str:
    """Return what waits for review in a project, as in `2 proposals`."""
    kinds = [counted(waiting["proposals"], "proposal")] if waiting["proposals"] else []
    kinds += ["conflicts or stale memories"] if waiting["has_others"] else []
    return ", and ".join(kinds)


def _format_review(projects: list[Waiting]) -> list[str]:
    lines = [
        f"{describe_waiting(each)} waiting: run `afterword review --project {shlex.quote(each['project'])}`"
        for each in projects
    ]
    return _labelled("Review", lines)


def _format_shared(projects: list[SharedStatus]) -> list[str]:
    lines: list[str] = []
    for each in projects:
        facts = [
            f"{each['project']} on {each['home']} as {each['user']}",
            "" if each["relayed"] else "by `afterword sync`",
            "" if each["may_write"] else "read only",
            f"{each['waiting']:,} waiting to go" if each["waiting"] else "",
        ]
        lines.append(", ".join(filter(None, facts)))
    return _labelled("Shared", lines)


def _format_jobs(status: Status) -> list[str]:
    jobs = [
        f"{job['name']}: " + (f"{job['outcome']} ({local_time(job['last_run'])})" if job["last_run"] else "not run yet")
        for job in status["jobs"]
    ]
    return _labelled("Jobs", jobs)


def _format_llm(status: Status) -> str:
    from afterword.admin.llm_offer import describe_unused_llm

    line = f"off. {describe_unused_llm(find_data_dir())}".removesuffix(". ")
    if llm := status["llm"]:
        waiting = f"; {counted(llm['waiting'], 'session')} waiting" if llm["waiting"] else ""
        spent = f"{llm['tokens_today']:,} of {llm['daily_token_cap']:,} tokens spent today"
        line = f"{llm['model']} ({', '.join(llm['uses'])}); {spent}{waiting}"
    return f"LLM     {line}"


def _format_search(embedding: EmbeddingStatus) -> str:
    cap = embedding["daily_token_cap"]
    spending = "" if cap is None else f"; about {embedding['tokens_today']:,} of {cap:,} tokens spent today"
    return (f"by keyword and meaning ({embedding['model']})" if embedding["model"] else "by keyword only") + spending


def _format_counts(status: Status) -> str:
    # Sessions' and episodes' pages are counted with the memories.
    memories = counted(status["memories"], "memory", "memories and pages" if status["sessions"] else "memories")
    return f"{memories}, and {counted(status['events'], 'event')} from {counted(status['sessions'], 'session')}"


def _with_warnings(text: str, warnings: list[str]) -> str:
    return text + "".join(f"\n\n{yellow('Warning:')} {warning}" for warning in dict.fromkeys(warnings))
