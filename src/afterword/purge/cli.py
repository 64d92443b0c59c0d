"""backup and purge."""

import getpass
import os
import sys
from argparse import Namespace
from datetime import datetime
from io import BufferedReader
from pathlib import Path
from typing import Any, cast

from afterword.cli.client import call, output
from afterword.cli.input import given_text
from afterword.cli.output_file import hand_over, new_file
from afterword.home import Home, find_home
from afterword.hook.origin import agent_variable
from afterword.model.errors import Forbidden, Invalid
from afterword.model.purge import DATABASE
from afterword.model.text import clip, counted

_MOST_LISTED = 10


def backup(arguments: Namespace) -> None:
    if arguments.restore and agent_variable():
        fix = "Ask the user to run it in a terminal of their own."
        raise Forbidden("Only a person can restore a backup, and this is an agent's shell.", fix=fix)
    if arguments.restore or arguments.check:
        with _given_backup(arguments.path) as file:
            return _restore(arguments, file)
    if arguments.path == "-" and sys.stdout.isatty():
        raise Invalid("A backup is not for a terminal.", fix="Pipe it somewhere, or name a file.")
    target = new_file(arguments, f"afterword-backup-{datetime.now():%Y%m%d-%H%M%S}.tar.gz")
    done = call("POST", "/local/backup")
    hand_over(Path(done["path"]), target)
    if target:
        size = target.stat().st_size
        said = (
            f"Wrote {target} ({max(size / 1e6, 0.1):,.1f} MB). It holds all that is remembered, unencrypted, and "
            "nothing from secrets/. `afterword backup --restore` puts it back."
        )
        output(arguments, {"path": os.path.abspath(target), "bytes": size, "lines": done["lines"]}, lambda _: said)
    return None


def _given_backup(path: str | None) -> BufferedReader:
    if not path or (path == "-" and sys.stdin.isatty()):
        raise Invalid("No backup was given.", fix="Name its file, or pipe it in and say -.")
    if path == "-":
        return cast(BufferedReader, sys.stdin.buffer)
    if not os.path.exists(path) or os.path.isdir(path):
        raise Invalid(f"{path} is no file.", fix="Name the backup's .tar.gz.")
    return open(path, "rb")


def _restore(arguments: Namespace, file: BufferedReader) -> None:
    from afterword.admin.cli.migrate import alone_in
    from afterword.capture.cleaning import clean
    from afterword.memories.cli.history import local_time
    from afterword.settings import load_settings
    from afterword.store import restoring

    home = find_home()
    if arguments.check:
        done = restoring.check(file, home, clean)
    else:
        url = load_settings(home).database_url
        with alone_in(home):
            done = (
                restoring.restore_to_postgres(file, home, url, clean) if url else restoring.restore(file, home, clean)
            )
    held = f"{counted(done.memories, 'memory', 'memories')} and {counted(done.events, 'event')}"
    made = local_time(done.made.isoformat())
    lines = [
        f"The backup of {made} is whole, and holds {held}."
        if arguments.check
        else f"Restored {held} to {done.database or home}, as they were on {made}."
    ]
    if done.purges or done.revocations:
        again = ((done.purges, "later purge"), (done.revocations, "later revocation"))
        lines.append(f"Carried out on it: {' and '.join(counted(*each) for each in again if each[0])}.")
    if done.set_aside:
        lines.append(f"What was here is in {done.set_aside}.")
    elif arguments.restore:
        lines.append("If you have purged anything or revoked a token since then, do that again.")
    lines += [f"Warning: {warning}" for warning in done.warnings]
    output(arguments, {**done._asdict(), "made": done.made.isoformat()}, lambda _: "\n".join(lines))


def purge(arguments: Namespace) -> None:
    request = _request(arguments)
    if arguments.dry_run or not arguments.yes:
        if not arguments.dry_run and (arguments.json or not sys.stdin.isatty()):
            raise Invalid("A purge cannot be undone.", fix="See what it takes with --dry-run, then say --yes.")
        report = call("POST", "/local/purge", {**request, "dry_run": True})
        output(arguments, {**report, "dry_run": True}, _plan)
        if arguments.dry_run:
            return
        print("Purge it? That cannot be undone. [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            print("Nothing was changed.")
            return
    report = call("POST", "/local/purge", request)
    output(arguments, {**report, "dry_run": False}, lambda _: _outcome(report, request["what"]))
    if report["left"] or report["doubtful"] or report["is_part_left"]:
        sys.stdout.flush()
        raise SystemExit(1)


def _request(arguments: Namespace) -> dict[str, Any]:
    if arguments.what == "secret":
        if arguments.name:
            fix = "Give it on standard input, and take it out of your shell's history."
            raise Invalid("A secret is not taken as an argument.", fix=fix)
        return {"what": "secret", "secrets": _secrets(), "exact": arguments.exact, "project": arguments.project}
    if not arguments.name:
        raise Invalid(f"No {arguments.what} was named.", fix=f"Say `afterword purge {arguments.what} NAME`.")
    if arguments.what == "session":
        return {"what": "session", "session": arguments.name, "project": arguments.project}
    if arguments.project:
        raise Invalid("--project does not go with `purge project`.", fix="Leave it out.")
    return {"what": "project", "project": arguments.name}


def _secrets() -> list[str]:
    """Never an argument, which the shell's history and other users of the machine could read."""
    try:
        text = getpass.getpass("The secret (it is not shown): ") if sys.stdin.isatty() else given_text(["-"])
    except EOFError:
        text = ""
    if not (lines := [line.strip() for line in text.splitlines() if line.strip()]):
        raise Invalid("No secret came on standard input.", fix="Give one on each line.")
    return list(dict.fromkeys(lines))


def _plan(report: Any) -> str:
    lines = _traces(report, "It is in") or ["It is in no event, memory or wiki file here."]
    lines += _doubts(report)
    lines += [f"It would be purged on {home} too." for home in report["homes"]]
    return "\n".join(lines)


def _outcome(report: Any, what: str) -> str:
    lines = _traces(report, "Purged from") or ["It was in no event, memory or wiki file. It is kept out from now on."]
    lines += [
        f"Not yet purged on {home}. {why}" if why else f"Purged on {home} too." for home, why in report["homes"].items()
    ]
    if report["only_own"] and report["left"]:
        lines.append("It looks like an ordinary word, so it stays in what teammates wrote. An admin can purge that.")
    left = [*_left(report["left"], find_home()), *_doubts(report)]
    if report["is_part_left"]:
        left.append("A part of what you gave looks like a secret by itself, and is still stored. Give that part alone.")
    lines += left or ["A byte scan of the data dir and its git objects finds none of it."]
    if report["traces"]["git_commits"]:
        lines += [f"The wiki's remote {name} has the old history: force-push to it." for name in report["git_remotes"]]
    elsewhere = "Backups, exports and the agents' own transcripts are not touched."
    return "\n".join([*lines, f"{elsewhere} Replace the secret all the same." if what == "secret" else elsewhere])


def _doubts(report: Any) -> list[str]:
    if not report["doubtful"]:
        return []
    return [
        "These were saved while it and another session were both at work, and stay. `purge secret` takes their text:",
        *_listed([f"{id}  {clip(title, 90)}" for id, title in report["doubtful"].items()]),
    ]


def _left(places: list[str], home: Home) -> list[str]:
    """Nobody may be told to delete the journal."""
    folders = tuple(f"{folder}{os.sep}" for folder in (home.journal, home.index, home.wiki))
    own = [place for place in places if place == DATABASE or place.startswith(folders)]
    # A store that was set aside is named once, and not by each of its files.
    aside = [*home.backups.glob("before-*")]
    others = (next(filter(Path(at).is_relative_to, aside), at) for at in places if at not in own)
    lines = []
    if own:
        lines += [
            "The byte scan still finds it in the store: in another project, or as a name or an id.",
            "Do not delete these. Purge it without --project, or purge the session or project that has it:",
            *_listed(own),
        ]
    if copies := list(dict.fromkeys(map(str, others))):
        lines += ["The byte scan finds it in files that a purge does not touch. Delete or correct these:"]
        lines += [f"  {place}" for place in copies]
    return lines


def _listed(items: list[str]) -> list[str]:
    more = [f"and {len(items) - _MOST_LISTED:,} more"] if len(items) > _MOST_LISTED else []
    return [f"  {item}" for item in items[:_MOST_LISTED] + more]


def _traces(report: Any, opening: str) -> list[str]:
    traces = report["traces"]
    counts = [
        (traces["events"], "event", ""),
        (len(traces["memories"]), "memory", "memories"),
        (traces["board_entries"], "board entry", "board entries"),
        (traces["wiki_files"], "wiki file", ""),
        (traces["git_commits"], "git commit", ""),
    ]
    amounts = ", ".join(counted(*each) for each in counts if each[0])
    if not (amounts or traces["projects"]):
        return []
    where = f" of {', '.join(traces['projects'])}" if traces["projects"] else ""
    memories = [f"{id}  {clip(title, 90)}" for id, title in traces["memories"].items()]
    return [f"{opening} {amounts or 'the records'}{where}.", *_listed(memories)]
