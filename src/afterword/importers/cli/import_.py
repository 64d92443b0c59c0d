"""The `import` command, and the offer to import that `setup` makes."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from afterword.cli.arguments import ProjectArguments, option, positional, switch
from afterword.cli.command import Commands
from afterword.cli.output import print_result
from afterword.importers.cli.sending import import_each
from afterword.importers.file_search import why_unreadable
from afterword.importers.peers.markdown import MARKDOWN, page_files
from afterword.importers.sources import find_importable, has_pages, has_peers_data, source_name
from afterword.model.errors import Invalid, NotFound
from afterword.text.strings import clip, counted

commands = Commands()
_MAX_SKIPS_SHOWN = 10
_COUNTS = (
    "unchanged",
    "added",
    "known",
    "damaged_lines",
    "memories",
    "updated_memories",
    "known_memories",
    "board_entries",
    "purges",
)


class ImportArguments(ProjectArguments):
    path: str | None = positional("PATH", "a file or a folder (default: the usual places)", nargs="?")
    agent: str = option("--from", "NAME", "only this format, such as codex or claude-mem", default="")
    again: bool = switch("--again", help="also read the files that have not changed since last time")
    opted_out: bool = switch(
        "--opted-out", help="also take the sessions that ran with capture off, and those of a purged project"
    )


@commands.add("import", ImportArguments)
def import_files(arguments: ImportArguments) -> None:
    """Import what is at a path, or in the agents' usual folders."""
    place = None if arguments.path is None else _readable_place(arguments.path)
    arguments.agent = source_name(arguments.agent)
    found = find_importable(place, arguments.agent)
    options = {
        "agent": arguments.agent,
        "project": arguments.project,
        "again": arguments.again,
        "opted_out": arguments.opted_out,
    }
    total = _import_all(found, options if place else {**options, "usual": True})
    # A folder of transcripts may hold an agent's plans and skills, which are no memories.
    if place and place.is_dir() and not arguments.agent and has_pages(place, outside=found):
        if any(total[name] for name in _COUNTS if name != "damaged_lines"):
            why = f"Other formats were found here. `--from {MARKDOWN}` takes it."
            total["left_out"].append({"path": str(place), "what": "plain markdown", "count": 1, "reason": why})
        else:
            others = total
            found = find_importable(place, MARKDOWN)
            total = _import_all(found, {**options, "agent": MARKDOWN})
            for name in ("skipped", "gave_nothing", "warnings"):
                total[name] += others[name]
    if not found:
        source = f" from {arguments.agent}" if arguments.agent else ""
        raise NotFound(
            f"There is nothing to import{source} in {place or 'the usual folders'}.",
            fix="Give the path of a transcript, of another tool's export, or of a folder that has some.",
        )
    if not total["files"]:
        raise Invalid(f"Nothing was imported.\n{_format_skipped(total)}")
    if place and place.is_file():  # The user asks about this very file.
        total["gave_nothing"] = [{**each, "was_reported": False} for each in total["gave_nothing"]]
    print_result(arguments, total, _format_summary(total))


def _readable_place(given: str) -> Path:
    """Return the absolute path of the file or folder that the user names, or raise why it cannot be read."""
    place = Path(given).absolute()
    try:
        place.lstat()
    except (FileNotFoundError, NotADirectoryError) as error:
        fix = "Leave the path out to import from the agents' folders."
        raise NotFound(f"There is no file or folder {given}.", fix=fix) from error
    except OSError as error:
        raise Invalid(f"{given} cannot be read: {error.strerror}.") from error
    if reason := why_unreadable(place):
        raise Invalid(f"Nothing was imported.\nSkipped {place}: {reason}")
    return place


def offer_import(confirm: Callable[[str], bool]) -> str:
    """Import what is in the usual places if `confirm` agrees, and return what to tell the user, if anything."""
    if not (found := find_importable(None, "")):
        return ""
    what = "past sessions and other tools' memories" if has_peers_data() else "past sessions"
    size = tqdm.format_sizeof(sum(map(_size, found)), "B")
    if not confirm(f"Import your {what} now ({counted(sum(len(_files(path)) for path in found), 'file')}, {size})?"):
        return f"`afterword import` adds your {what} whenever you like."
    return _format_summary(_import_all(found, {"usual": True}))


def _import_all(found: list[Path], options: dict[str, Any]) -> dict[str, Any]:
    """Have the server import each path, with a progress bar, and return the totals."""
    sizes = {path: _size(path) for path in found}
    sessions: set[str] = set()
    projects: set[str] = set()
    unattached: set[str] = set()
    opted_out: set[str] = set()
    total: dict[str, Any] = {"files": 0, **dict.fromkeys(_COUNTS, 0)}
    total |= {"skipped": [], "gave_nothing": [], "damaged": [], "left_out": [], "warnings": []}
    with tqdm(total=sum(sizes.values()), unit="B", unit_scale=True, disable=None, leave=False, file=sys.stderr) as bar:
        try:
            for path, outcome in import_each(found, options, total["warnings"]):
                if done := outcome["done"]:
                    _add_to_total(total, path, done)
                    unattached.update(done.get("unattached", ()))
                    opted_out.update(done["opted_out"])
                    sessions.update(done["sessions"])
                    projects.update(done["projects"])
                else:
                    total["skipped"].append({"path": str(path), "reason": outcome["why_skipped"]})
                bar.update(sizes[path])
        except KeyboardInterrupt:
            bar.write("Interrupted. The same command goes on from here.", file=sys.stderr)
            raise
    total["opted_out"] = len(opted_out)
    return {**total, "sessions": len(sessions), "projects": sorted(projects), "unattached": sorted(unattached)}


def _add_to_total(total: dict[str, Any], path: Path, done: Any) -> None:
    """Add one path's counts, and what there is to say about it."""
    total["files"] += len(_files(path)) or 1
    for name in _COUNTS:
        total[name] += done.get(name, 0)
    total["left_out"] += [{"path": str(path), **each} for each in done.get("left_out", ())]
    if reason := done.get("why_nothing"):
        total["gave_nothing"].append({"path": str(path), "reason": reason, "was_reported": done["was_reported"]})
    if done["damaged_lines"] and not reason:
        total["damaged"].append({"path": str(path), "lines": done["damaged_lines"]})


def _files(path: Path) -> list[Path]:
    return list(page_files(path)) if os.path.isdir(path) else [path]


def _size(path: Path) -> int:
    try:
        return sum(file.stat().st_size for file in _files(path))
    except OSError:  # Agents delete their old transcripts.
        return 0


def _format_summary(total: Any) -> str:
    def format_counts(events: int, memories: int, kind: str = "") -> str:
        parts = [counted(events, f"{kind}event"), counted(memories, f"{kind}memory", f"{kind}memories")]
        return " and ".join(part for part, count in zip(parts, (events, memories), strict=True) if count)

    nothing = "nothing new" if total["known_memories"] or total["left_out"] else "0 new events"
    added_text = format_counts(total["added"], total["memories"], "new ") or nothing
    lines = [f"Read {counted(total['files'] - total['unchanged'], 'file')}: {added_text}."]
    if total["updated_memories"]:
        lines.append(f"Changed at their source, and updated: {format_counts(0, total['updated_memories'])}.")
    if total["projects"]:
        is_of_sessions = total["added"] and not total["memories"]
        sessions = f"from {counted(total['sessions'], 'session')}, " if is_of_sessions else ""
        lines.append(f"They are {sessions}in: {', '.join(total['projects'])}.")
    if total["unattached"]:
        lines.append(
            f"No folder on this machine is known for: {', '.join(total['unattached'])}. "
            "`afterword project merge` joins a project to a repository's."
        )
    if total["unchanged"]:
        lines.append(f"Unchanged since the last import: {counted(total['unchanged'], 'file')}.")
    if known := format_counts(total["known"], total["known_memories"]):
        lines.append(f"Already there: {known}.")
    if total["board_entries"]:
        lines.append(f"Put on the board: {counted(total['board_entries'], 'entry', 'entries')}.")
    if total["purges"]:
        lines.append(f"Carried out here too: {counted(total['purges'], 'purge')}.")
    if total["opted_out"]:
        lines.append(f"Left out, as capture was off or they were purged: {counted(total['opted_out'], 'session')}.")
    return "\n".join([*lines, *total["warnings"], _format_skipped(total)]).strip()


def _format_skipped(total: Any) -> str:
    """Return a line for each file of which anything is missing. Many of one kind hide none of another."""
    skipped = [f"Skipped {each['path']}: {each['reason']}" for each in total["skipped"]]
    damaged = [
        f"Passed over in {each['path']}: {counted(each['lines'], 'line')} of damaged JSON." for each in total["damaged"]
    ]
    empty = [
        f"Nothing came from {each['path']}: {each['reason']}"
        for each in total["gave_nothing"]
        if not each["was_reported"]
    ]
    by_reason: dict[tuple[str, str], list[str]] = {}
    for each in total["left_out"]:
        what = each["what"].removeprefix(f"{each['path']}/") + (f" ({each['count']:,})" if each["count"] > 1 else "")
        by_reason.setdefault((each["path"], each["reason"]), []).append(what)
    left_out = [f"Left out of {path}: {clip(', '.join(whats), 200)}. {why}" for (path, why), whats in by_reason.items()]
    lines = []
    for kind in (skipped, damaged, empty, left_out):
        lines += kind[:_MAX_SKIPS_SHOWN]
        if len(kind) > _MAX_SKIPS_SHOWN:
            lines.append(f"Skipped {len(kind) - _MAX_SKIPS_SHOWN} more; --json lists them all.")
    return "\n".join(lines)
