"""The `status`, `reindex` and `upkeep` commands."""

import shlex
from typing import TypedDict

from afterword.admin.llm_offer import describe_unused_llm
from afterword.cli.arguments import JsonArguments
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.output import local_time, print_json, print_result
from afterword.support.data_dir import find_data_dir
from afterword.text.strings import counted

commands = Commands()


class EmbeddingStatus(TypedDict):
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
    from afterword.admin.drift import find_drift

    status: Status = call("GET", "/v1/status")
    status["warnings"] += [f"{each.message} {each.fix}" for each in find_drift(find_data_dir())]
    # Only the text names the agents, whose configs are slow to read.
    if arguments.json:
        print_json(status)
    else:
        print(_format_status(status))


@commands.add("reindex", JsonArguments)
def reindex(arguments: JsonArguments) -> None:
    """Rebuild the search index."""
    status: Status = call("POST", "/local/reindex")
    print_result(arguments, status, _with_warnings(f"Indexed {_format_counts(status)}.", status["warnings"]))


@commands.add("upkeep", JsonArguments)
def run_upkeep(arguments: JsonArguments) -> None:
    """Run the background jobs now."""
    status: Status = call("POST", "/local/upkeep")
    print_result(arguments, status, _with_warnings("\n".join(_format_jobs(status)), status["warnings"]))


def _format_status(status: Status) -> str:
    from afterword.agents.config.plan import configured_agents

    wired = configured_agents(find_data_dir())
    backlog = f" ({counted(status['backlog'], 'job')} waiting)" if status["backlog"] else ""
    lines = [
        f"Server  {status['url']} (version {status['version']}, process {status['pid']})",
        f"Token   {status['token_file']}",
        f"Data    {status['data_dir']}",
        *([f"Store   PostgreSQL at {status['database']}"] if status.get("database") else []),
        *([f"Cache   {status['cache']}"] if status.get("cache") else []),
        f"Holds   {_format_counts(status)}{backlog}",
        *_format_review(status.get("review", [])),
        f"Search  {_format_search(status['embedding'])}",
        *_format_shared(status.get("shared", [])),
        *_format_jobs(status),
        f"Agents  {', '.join(agent.label for agent in wired) or 'none yet: run `afterword setup`'}",
    ]
    steps = [agent.remaining_step(agent.config_folder()) for agent in wired]
    return _with_warnings("\n".join(lines), [*filter(None, steps), *status["warnings"]])


def _format_review(projects: list[Waiting]) -> list[str]:
    lines: list[str] = []
    for each in projects:
        kinds = [counted(each["proposals"], "proposal")] if each["proposals"] else []
        kinds += ["conflicts or stale memories"] if each["has_others"] else []
        command = f"afterword review --project {shlex.quote(each['project'])}"
        lines.append(f"{'        ' if lines else 'Review  '}{', and '.join(kinds)} waiting: run `{command}`")
    return lines


def _format_shared(projects: list[SharedStatus]) -> list[str]:
    lines: list[str] = []
    for each in projects:
        facts = [
            f"{each['project']} on {each['home']} as {each['user']}",
            "" if each["relayed"] else "by `afterword sync`",
            "" if each["may_write"] else "read only",
            f"{each['waiting']:,} waiting to go" if each["waiting"] else "",
        ]
        lines.append(f"{'        ' if lines else 'Shared  '}{', '.join(filter(None, facts))}")
    return lines


def _format_jobs(status: Status) -> list[str]:
    jobs = [
        f"{job['name']}: " + (f"{job['outcome']} ({local_time(job['last_run'])})" if job["last_run"] else "not run yet")
        for job in status["jobs"]
    ]
    line = f"off. {describe_unused_llm(find_data_dir())}".removesuffix(". ")
    if llm := status["llm"]:
        waiting = f"; {counted(llm['waiting'], 'session')} waiting" if llm["waiting"] else ""
        spent = f"{llm['tokens_today']:,} of {llm['daily_token_cap']:,} tokens spent today"
        line = f"{llm['model']} ({', '.join(llm['uses'])}); {spent}{waiting}"
    return [f"LLM     {line}", "Jobs    " + "\n        ".join(jobs)]


def _format_search(embedding: EmbeddingStatus) -> str:
    cap = embedding["daily_token_cap"]
    spending = "" if cap is None else f"; about {embedding['tokens_today']:,} of {cap:,} tokens spent today"
    return (f"by keyword and meaning ({embedding['model']})" if embedding["model"] else "by keyword only") + spending


def _format_counts(status: Status) -> str:
    memories = counted(status["memories"], "memory", "memories")
    return f"{memories}, and {counted(status['events'], 'event')} from {counted(status['sessions'], 'session')}"


def _with_warnings(text: str, warnings: list[str]) -> str:
    return text + "".join(f"\n\nWarning: {warning}" for warning in warnings)
