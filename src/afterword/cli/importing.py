"""import."""

import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from afterword.cli.client import call, output
from afterword.cli.sources import SOURCES, Source
from afterword.model.errors import Invalid, NotFound
from afterword.model.text import counted

_SKIPS_SHOWN = 10
# Each file, with the sources that may know it.
Found = dict[Path, list[Source]]


def import_(arguments: Namespace) -> None:
    place = None if arguments.path is None else Path(arguments.path).absolute()
    if place and not (place.is_file() or place.is_dir()):
        raise NotFound(
            f"There is no file or folder {arguments.path}.",
            fix="Leave the path out to import from the agents' folders.",
        )
    if not (found := _find(place, arguments.agent)):
        raise NotFound(
            f"There is nothing to import in {place or 'the usual folders'}.",
            fix="Give the path of a transcript, or of a folder that has some.",
        )
    total = _import_all(found, {"agent": arguments.agent, "project": arguments.project, "again": arguments.again})
    if not total["files"]:
        raise Invalid(f"Nothing was imported.\n{_skips(total['skipped'])}")
    output(arguments, total, _summary)


def offer_import(agrees: Callable[[str], bool]) -> str:
    """For `setup`: asks `agrees` whether to import what is in the usual places. Gives what to tell the user, if any."""
    if not (found := _find(None, "")):
        return ""
    size = tqdm.format_sizeof(sum(map(_size, found)), "B")
    if not agrees(f"Import your past sessions now ({counted(len(found), 'file')}, {size})?"):
        return "`afterword import` adds your past sessions whenever you like."
    return _summary(_import_all(found, {}))


def _find(place: Path | None, name: str) -> Found:
    names = [each for source in SOURCES for each in source.names]
    if name and name not in names:
        raise Invalid(f"Nothing can be imported from {name!r}.", fix=f"Choose from {', '.join(names)}.")
    found: Found = {}
    for source in SOURCES:
        for path in source.find(place, name) if not name or name in source.names else []:
            found.setdefault(path, []).append(source)
    return found


def _import_all(found: Found, options: dict[str, Any]) -> dict[str, Any]:
    sizes = {path: _size(path) for path in found}
    sessions: set[str] = set()
    projects: set[str] = set()
    total: dict[str, Any] = {"files": 0, "unchanged": 0, "added": 0, "known": 0, "damaged_lines": 0, "skipped": []}
    with tqdm(total=sum(sizes.values()), unit="B", unit_scale=True, disable=None, leave=False, file=sys.stderr) as bar:
        for path, sources in found.items():
            try:
                done = _import_one(path, sources, options)
            except Invalid as error:
                total["skipped"].append({"path": str(path), "reason": str(error)})
            except KeyboardInterrupt:
                bar.write("Interrupted. The same command goes on from here.", file=sys.stderr)
                raise
            else:
                total["files"] += 1
                for name in ("unchanged", "added", "known", "damaged_lines"):
                    total[name] += done[name]
                sessions.update(done["sessions"])
                projects.update(done["projects"])
            bar.update(sizes[path])
    return {**total, "sessions": len(sessions), "projects": sorted(projects)}


def _import_one(path: Path, sources: list[Source], options: dict[str, Any]) -> Any:
    for source in sources[:-1]:
        with suppress(Invalid):
            return call("POST", source.route, {"path": str(path), **options})
    return call("POST", sources[-1].route, {"path": str(path), **options})


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:  # Agents delete their old transcripts.
        return 0


def _summary(total: Any) -> str:
    read = total["files"] - total["unchanged"]
    lines = [f"Read {counted(read, 'file')}: {counted(total['added'], 'new event')}."]
    if total["added"]:
        lines.append(f"They are from {counted(total['sessions'], 'session')}, in: {', '.join(total['projects'])}.")
    if total["unchanged"]:
        lines.append(f"Unchanged since the last import: {counted(total['unchanged'], 'file')}.")
    if total["known"]:
        lines.append(f"Already there: {counted(total['known'], 'event')}.")
    if total["damaged_lines"]:
        lines.append(f"Passed over: {counted(total['damaged_lines'], 'line')} of damaged JSON.")
    return "\n".join([*lines, _skips(total["skipped"])]).strip()


def _skips(skipped: list[dict[str, str]]) -> str:
    lines = [f"Skipped {each['path']}: {each['reason']}" for each in skipped[:_SKIPS_SHOWN]]
    if len(skipped) > _SKIPS_SHOWN:
        lines.append(f"Skipped {len(skipped) - _SKIPS_SHOWN} more; --json lists them all.")
    return "\n".join(lines)
