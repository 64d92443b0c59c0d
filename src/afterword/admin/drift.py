"""Finds agents whose hooks have stopped working: they run but call none, or send what their adapter cannot read."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from afterword.agents import AGENTS, compressed_files
from afterword.agents.agent import Agent
from afterword.agents.importable import Importable
from afterword.capture.hook_activity import NO_FOLDER, Activity, activities
from afterword.importers.transcript_search import find_transcripts
from afterword.model.durations import DAY
from afterword.model.errors import AfterwordError
from afterword.model.event import Kind
from afterword.support.data_dir import DataDir
from afterword.support.programs import output_of

# An agent writes a prompt down within this time of its hook, and finishes a transcript within that.
_PROMPT_DELAY_SECONDS, _WRITE_DELAY_SECONDS = 5, 600
_MAX_TRANSCRIPTS_READ = 3
_DATABASES = (".db", ".vscdb")
# After this long, the agent counts as no longer in use.
_MAX_AGE_SECONDS = 30 * DAY


class Drift(NamedTuple):
    """One sign that an agent's sessions are not recorded, and what to do."""

    agent: str
    message: str
    fix: str


def find_drift(data_dir: DataDir) -> Iterator[Drift]:
    """Yield each sign that a connected agent's sessions are not recorded."""
    for activity in activities(data_dir):
        if (agent := AGENTS.get(activity.agent)) is None:
            continue
        transcript = _missed_transcript(agent, activity)
        unreadable = activity.unreadable if activity.since > time.time() - _MAX_AGE_SECONDS else {}
        if not (transcript or unreadable):
            continue
        name = f"{agent.label} {installed_version(agent) or '(version unknown)'}"
        catch_up = " `afterword import` adds what was missed." if agent.importable else ""
        for hook, problem in unreadable.items():
            message = f"{name} sends {hook} payloads that Afterword cannot read: {problem}."
            fix = f"Upgrade Afterword, and report it if that does not help.{catch_up}"
            if problem == NO_FOLDER:
                fix = f"A session is recorded only with a folder open. If it had one: {fix}"
            yield Drift(agent.name, message, fix)
        if transcript:
            since = f"{datetime.fromtimestamp(activity.since):%Y-%m-%d %H:%M}"
            silence = f"no events since {since}" if activity.has_called else f"no events since its setup at {since}"
            message = f"{name} has run, but sent {silence}. It wrote {transcript}."
            fix = f"Restart it, and check that its hooks are on. If it is newly upgraded, upgrade Afterword.{catch_up}"
            yield Drift(agent.name, message, fix)


def installed_version(agent: Agent) -> str:
    """Return the version that the agent's program reports, or an empty string."""
    if agent.has_ambiguous_program:
        return ""
    version = re.search(r"\d+\.\d+\.\d+", output_of([agent.program, "--version"]))
    return version[0] if version else ""


def _missed_transcript(agent: Agent, activity: Activity) -> Path | None:
    """Return a transcript of a session that came after the agent's last hook call, if there is one."""
    if agent.importable is None:
        return None
    changed: dict[Path, float] = {}
    for path in find_transcripts(None, agent.name):
        with suppress(OSError):
            # An agent compresses only old sessions.
            changed[path] = 0 if path.suffix in compressed_files.SUFFIXES else _last_change(path)
    start = activity.since + _PROMPT_DELAY_SECONDS if activity.has_called else activity.since
    newer = [path for path in changed if changed[path] > max(start, time.time() - _MAX_AGE_SECONDS)]
    newer.sort(key=changed.__getitem__, reverse=True)
    for path in newer[:_MAX_TRANSCRIPTS_READ]:
        prompts = _prompt_times(agent, agent.importable, path, start)
        if any(moment > start for moment in prompts):
            return path
        # A database changes whenever its agent starts.
        is_one_session = path.is_file() and path.suffix not in _DATABASES
        is_unexplained = not prompts and changed[path] > activity.since + _WRITE_DELAY_SECONDS
        if is_one_session and (is_unexplained or not activity.has_called):
            return path
    return None


def _last_change(path: Path) -> float:
    """Return when a file last changed. SQLite writes to a log beside a database first."""
    log = path.with_name(f"{path.name}-wal")
    has_log = path.suffix in _DATABASES and log.exists()
    return max(each.stat().st_mtime for each in ([path, log] if has_log else [path]))


def _prompt_times(agent: Agent, importable: Importable, path: Path, since: float) -> list[float]:
    """Return when a transcript's prompts were sent: none if it cannot be read, or has no times."""
    try:
        records = importable.read_changed(path, since) if path.suffix in _DATABASES else importable.read(path)
        events = agent.read_transcript(records)
        return [each.time.timestamp() for each in events if each.kind is Kind.PROMPT and each.time]
    except (OSError, ValueError, AfterwordError):
        return []
