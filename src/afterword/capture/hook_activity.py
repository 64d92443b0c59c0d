"""Notes when each agent last called a hook, and which of its calls could not be read. Nothing of a payload is kept."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from afterword.model.event import Kind, RawEvent
from afterword.support.data_dir import DataDir

# A prompt may be only an image, and an editor may have no folder open. So these count only if they come in a row.
_NO_PROMPT, NO_FOLDER = "they hold no prompt", "they name no folder"
_CALLS_IN_A_ROW = 3
_FOLDER = "run/agents"
_CONNECTED, _REMOVED, _CALLED, _UNREADABLE = "connected", "removed", "called", "unreadable"


class Activity(NamedTuple):
    """What is known of one agent's hooks."""

    agent: str
    # The time of its last call or, if it has made none, of its setup.
    since: float
    has_called: bool
    # For each hook whose latest calls could not be read, why not.
    unreadable: dict[str, str]


def record_setup(data_dir: DataDir, agent: str) -> None:
    """Note that the agent's hooks are expected from now on."""
    _forget(data_dir, agent)
    _touch(_folder(data_dir) / f"{agent}.{_CONNECTED}")


def record_removal(data_dir: DataDir, agent: str) -> None:
    """Note that no hook is expected until the next setup, though a session that is still open may call one."""
    _forget(data_dir, agent)
    with suppress(FileNotFoundError):  # The data dir is gone already.
        _touch(_folder(data_dir) / f"{agent}.{_REMOVED}")


def _forget(data_dir: DataDir, agent: str) -> None:
    for path in _folder(data_dir).glob(f"{agent}.*"):
        path.unlink(missing_ok=True)


def record_call(data_dir: DataDir, agent: str, hook: str, problem: str) -> None:
    """Note a hook's call. `problem` says why it could not be read, and is empty if it could."""
    # Plain strings, since making `Path`s would take longer than all the rest, and every hook waits for this.
    prefix = f"{data_dir.root}/{_FOLDER}/{agent}"
    unreadable = f"{prefix}.{_UNREADABLE}.{hook}"
    with suppress(OSError):  # A full disk must not cost the call its reply.
        try:
            os.utime(f"{prefix}.{_CALLED}")
        except FileNotFoundError:
            _touch(Path(f"{prefix}.{_CALLED}"))
        if problem:
            earlier = _problems_in(Path(unreadable))[1 - _CALLS_IN_A_ROW :]
            Path(unreadable).write_text("\n".join([*earlier, problem]))
        else:
            os.unlink(unreadable)


def _missing_part(raw: RawEvent) -> str:
    """Return what an event lacks that every one of its kind has, or an empty string."""
    if not raw.session:
        return "they name no session"
    if not raw.folder:
        return NO_FOLDER
    if raw.kind is Kind.PROMPT and not (raw.text or raw.is_taken_back):
        return _NO_PROMPT
    return "they name no tool" if raw.kind is Kind.TOOL and not raw.tool else ""


def problem_in(payload: object, events: Sequence[RawEvent]) -> str:
    """Return why a call cannot be read, given its parsed JSON and what the adapter made of it, or an empty string."""
    if not isinstance(payload, dict):
        return "they are not a JSON object"
    problems = [_missing_part(each) for each in events]
    return problems[0] if problems and all(problems) else ""


def activities(data_dir: DataDir) -> list[Activity]:
    """Return what is known of each agent that was set up or has called a hook."""
    times: dict[str, dict[str, float]] = {}
    unreadable: dict[str, dict[str, str]] = {}
    for path in sorted(_folder(data_dir).glob("*.*")):
        agent, note, *hook = path.name.split(".", 2)
        with suppress(FileNotFoundError):
            if not hook:
                times.setdefault(agent, {})[note] = path.stat().st_mtime
            elif _shows_a_new_format(problems := _problems_in(path)):
                unreadable.setdefault(agent, {})[hook[0]] = problems[-1]
    return [
        Activity(agent, max(notes.values()), _CALLED in notes, unreadable.get(agent, {}))
        for agent, notes in times.items()
        if _REMOVED not in notes
    ]


def _shows_a_new_format(problems: list[str]) -> bool:
    return len(problems) >= _CALLS_IN_A_ROW or (bool(problems) and problems[-1] not in (_NO_PROMPT, NO_FOLDER))


def _touch(path: Path) -> None:
    try:
        path.touch()
    except FileNotFoundError:
        for folder in (path.parent.parent, path.parent):
            folder.mkdir(mode=0o700, exist_ok=True)
        path.touch()


def _problems_in(path: Path) -> list[str]:
    return path.read_text().splitlines() if path.exists() else []


def _folder(data_dir: DataDir) -> Path:
    return data_dir.root / _FOLDER
