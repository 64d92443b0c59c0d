"""Keeps what a fork has copied from its parent from being stored as the fork's own."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent
from afterword.agents.compressed_files import SUFFIXES
from afterword.capture.events import clean_message
from afterword.capture.transcripts import read_records
from afterword.capture.typed_text import read_prompt
from afterword.model.event import Event, Kind, RawEvent

# An id that is safe in a transcript's file name.
_SESSION_ID = re.compile(r"[\w-]{1,100}")
_CODEX_FOLDERS = ("sessions", "archived_sessions")
# A hook's clock runs a little apart from the transcript's.
_CLOCK_GAP = timedelta(seconds=2)


def with_original_sessions(agent: Agent, path: Path, raws: Iterable[RawEvent]) -> Iterator[RawEvent]:
    """Yield the events, each marked copy under the session in which it happened. There it has its original's id."""
    copies_in = cache(partial(_copied_keys, agent, path.parent))
    for raw in raws:
        if raw.copied_from:
            ancestors = [raw.copied_from]
            # The parent may be a fork too.
            while (older := copies_in(ancestors[-1]).get(raw.key)) and older not in ancestors:
                ancestors.append(older)
            yield replace(raw, is_copy=True)
            raw = replace(raw, session=ancestors[-1])
        yield raw


def _copied_keys(agent: Agent, folder: Path, session: str) -> dict[str, str]:
    """Return the session that each copied event in a session's transcript comes from, by the event's key."""
    raws = (raw for path in session_files(folder, session) for raw in agent.read_transcript(read_records(agent, path)))
    return {raw.key: raw.copied_from for raw in raws if raw.copied_from}


def session_files(folder: Path, session: str) -> list[Path]:
    """Return the folder's transcripts that are named after the session, compressed or not."""
    suffixes = ("", *SUFFIXES) if _SESSION_ID.fullmatch(session) else ()
    return [path for suffix in suffixes if (path := folder / f"{session}.jsonl{suffix}").is_file()]


def with_copies_marked(
    stored_events: Callable[[str], list[Event]], agent: Agent, path: Path, raws: Iterable[RawEvent]
) -> Iterator[RawEvent]:
    """Yield a fork's events, marked as copies up to the first prompt that its parent does not have.

    It is for Codex, which names the parent but does not mark the copies. If the parent is unknown, none is marked.
    """
    parents_prompts = cache(partial(_prompts_of, stored_events, agent, path))
    is_own = is_in_copy = False
    for raw in raws:
        if raw.forked_from and not is_own and raw.kind is Kind.PROMPT and (text := _stored_text(raw)):
            first_sent = parents_prompts(raw.forked_from).get(text)
            is_in_copy = first_sent is not None and (raw.time is None or first_sent <= raw.time + _CLOCK_GAP)
            is_own = not is_in_copy
        yield replace(raw, is_copy=True) if is_in_copy else raw


def _prompts_of(
    stored_events: Callable[[str], list[Event]], agent: Agent, fork: Path, session: str
) -> dict[str, datetime]:
    """Return when each of a session's prompts was first sent, from the store and from its transcript."""
    prompts = [(event.text, event.time) for event in stored_events(session) if event.kind is Kind.PROMPT]
    for path in _find_rollouts(fork, session):
        raws = agent.read_transcript(read_records(agent, path))
        with suppress(OSError):  # Its own import names the cause.
            prompts += [(_stored_text(raw), raw.time) for raw in raws if raw.kind is Kind.PROMPT and raw.time]
    return dict(sorted(prompts, key=lambda prompt: prompt[1], reverse=True))


def _find_rollouts(fork: Path, session: str) -> list[Path]:
    """Return the Codex transcripts of a fork's parent. Either may have been archived or compressed."""
    if not _SESSION_ID.fullmatch(session):
        return []
    name = f"rollout-*-{session}.jsonl*"
    config = next((folder.parent for folder in fork.parents[:4] if folder.name in _CODEX_FOLDERS), None)
    if config is None:
        return list(fork.parent.glob(name))
    return [path for folder in _CODEX_FOLDERS for path in (config / folder).rglob(name)]


def _stored_text(prompt: RawEvent) -> str:
    return clean_message(read_prompt(prompt.text).text)
