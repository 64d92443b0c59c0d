"""import."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from afterword.agents import AGENTS
from afterword.cli.client import call, output
from afterword.model.errors import Invalid, NotFound
from afterword.model.text import counted

_SKIPS_SHOWN = 10


def import_(arguments: Namespace) -> None:
    sizes = {path: path.stat().st_size for path in _transcripts(arguments.path, arguments.agent)}
    sessions: set[str] = set()
    projects: set[str] = set()
    total: dict[str, Any] = {"files": 0, "added": 0, "known": 0, "damaged_lines": 0, "skipped": []}
    with tqdm(total=sum(sizes.values()), unit="B", unit_scale=True, disable=None, leave=False, file=sys.stderr) as bar:
        for path, size in sizes.items():
            try:
                done = call(
                    "POST", "/local/import", {"path": str(path), "agent": arguments.agent, "project": arguments.project}
                )
            except Invalid as error:
                total["skipped"].append({"path": str(path), "reason": str(error)})
            else:
                total["files"] += 1
                for name in ("added", "known", "damaged_lines"):
                    total[name] += done[name]
                sessions.update(done["sessions"])
                projects.update(done["projects"])
            bar.update(size)
    if not total["files"]:
        raise Invalid(f"Nothing was imported.\n{_skips(total['skipped'])}")
    output(arguments, {**total, "sessions": len(sessions), "projects": sorted(projects)}, _summary)


def _transcripts(given: str | None, agent_name: str) -> list[Path]:
    folders = {
        name: agent.config_folder() / agent.importable.folder for name, agent in AGENTS.items() if agent.importable
    }
    if agent_name and agent_name not in folders:
        raise Invalid(f"Nothing can be imported from {agent_name!r}.", fix=f"Choose {' or '.join(folders)}.")
    if given is None:
        places = [folder for name, folder in folders.items() if agent_name in ("", name)]
    elif (place := Path(given).absolute()).is_file():
        return [place]
    elif not place.is_dir():
        raise NotFound(
            f"There is no file or folder {given}.", fix="Leave the path out to import from the agents' folders."
        )
    else:
        places = [place]
    # A session's own file comes before its subagents', so that it decides the session's project.
    found = sorted((path for place in places for path in place.rglob("*.jsonl") if path.is_file()), key=_parents_first)
    if not found:
        raise NotFound(f"There are no .jsonl transcripts in {' or '.join(map(str, places))}.")
    return found


def _parents_first(path: Path) -> tuple[bool, Path]:
    return path.name.startswith("agent-"), path


def _summary(total: Any) -> str:
    lines = [f"Read {counted(total['files'], 'transcript')}: {counted(total['added'], 'new event')}."]
    if total["added"]:
        lines.append(f"They are from {counted(total['sessions'], 'session')}, in: {', '.join(total['projects'])}.")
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
