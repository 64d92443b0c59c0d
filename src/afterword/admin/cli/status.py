"""status, reindex, upkeep, serve and stop."""

import gc
import os
import time
from argparse import Namespace
from typing import Any

from afterword.admin.llm_offer import llm_offer
from afterword.cli.client import call, output, stop_server, unusable
from afterword.home import Home, find_home
from afterword.hook.spawn import ALREADY_RUNNING, SERVER_LOCK, try_lock
from afterword.model.text import counted
from afterword.server.reserve import use_or_keep_reserve


def status(arguments: Namespace) -> None:
    output(arguments, call("GET", "/v1/status"), _status)


def reindex(arguments: Namespace) -> None:
    output(
        arguments,
        call("POST", "/local/reindex"),
        lambda done: _with_warnings(f"Indexed {_counts(done)}.", done["warnings"]),
    )


def upkeep(arguments: Namespace) -> None:
    output(
        arguments, call("POST", "/local/upkeep"), lambda done: _with_warnings("\n".join(_jobs(done)), done["warnings"])
    )


def stop(arguments: Namespace) -> None:
    stopped = stop_server(find_home())
    output(arguments, {"stopped": stopped}, lambda _: "Stopped." if stopped else "No server was running.")


def serve(arguments: Namespace) -> None:
    home = find_home()
    given = {"AFTERWORD_HOST": arguments.host, "AFTERWORD_PORT": arguments.port}
    os.environ.update({name: value for name, value in given.items() if value})
    try:
        lock = take_lock(home)
        gc.disable()  # Collecting during the imports, and again at exit, finds next to nothing.
        from afterword.server.run import run

        gc.freeze()
        gc.enable()
        run(home, lock, lambda url: print(f"Serving {home} at {url}", flush=True))
        gc.freeze()
    except OSError as error:
        raise unusable(home, error) from error


def take_lock(home: Home) -> int:
    # A client that checks for a server holds the lock for an instant.
    for _ in range(25):
        if (lock := try_lock(str(home), SERVER_LOCK)) is not None:
            use_or_keep_reserve(home)
            os.ftruncate(lock, 0)
            os.write(lock, f"{os.getpid()}\n".encode())
            return lock
        time.sleep(0.02)
    os.write(2, os.fsencode(f"afterword: A server is running for {home} already. `afterword stop` stops it.\n"))
    raise SystemExit(ALREADY_RUNNING)


def _status(status: Any) -> str:
    from afterword.install.plan import wired_agents

    wired = wired_agents(find_home())
    backlog = f" ({counted(status['backlog'], 'job')} waiting)" if status["backlog"] else ""
    lines = [
        f"Server  {status['url']} (version {status['version']}, process {status['pid']})",
        f"Token   {status['token_file']}",
        f"Data    {status['data_dir']}",
        *([f"Store   PostgreSQL at {status['database']}"] if status.get("database") else []),
        *([f"Cache   {status['cache']}"] if status.get("cache") else []),
        f"Holds   {_counts(status)}{backlog}",
        f"Search  {_search(status['embedding'])}",
        *_shared(status.get("shared", [])),
        *_jobs(status),
        f"Agents  {', '.join(agent.label for agent in wired) or 'none yet: run `afterword setup`'}",
    ]
    steps = [agent.remaining_step(agent.config_folder()) for agent in wired]
    return _with_warnings("\n".join(lines), [*filter(None, steps), *status["warnings"]])


def _shared(projects: Any) -> list[str]:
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


def _jobs(status: Any) -> list[str]:
    from afterword.memories.cli.history import local_time

    jobs = [
        f"{job['name']}: " + (f"{job['outcome']} ({local_time(job['last_run'])})" if job["last_run"] else "not run yet")
        for job in status["jobs"]
    ]
    line = f"off. {llm_offer(find_home())}".removesuffix(". ")
    if llm := status["llm"]:
        waiting = f"; {counted(llm['waiting'], 'session')} waiting" if llm["waiting"] else ""
        spent = f"{llm['tokens_today']:,} of {llm['daily_token_cap']:,} tokens spent today"
        line = f"{llm['model']} ({', '.join(llm['uses'])}); {spent}{waiting}"
    return [f"LLM     {line}", "Jobs    " + "\n        ".join(jobs)]


def _search(embedding: Any) -> str:
    cap = embedding["daily_token_cap"]
    spending = "" if cap is None else f"; about {embedding['tokens_today']:,} of {cap:,} tokens spent today"
    return (f"by keyword and meaning ({embedding['model']})" if embedding["model"] else "by keyword only") + spending


def _counts(status: Any) -> str:
    memories = counted(status["memories"], "memory", "memories")
    return f"{memories}, and {counted(status['events'], 'event')} from {counted(status['sessions'], 'session')}"


def _with_warnings(text: str, warnings: list[str]) -> str:
    return text + "".join(f"\n\nWarning: {warning}" for warning in warnings)
