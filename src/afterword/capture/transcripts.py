"""Converts a transcript's events for storage, and shows what the person saw of a live session."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from afterword.agents import AGENTS
from afterword.agents.agent import Agent
from afterword.agents.payload import Payload
from afterword.capture.delivery import is_folder_name
from afterword.capture.derived_events import capture_with_derived
from afterword.capture.events import clean_message, to_event
from afterword.capture.typed_text import read_prompt
from afterword.model.errors import Invalid
from afterword.model.event import Event, Kind, RawEvent
from afterword.model.project import Checkout
from afterword.model.session import Session
from afterword.model.speaker import apply_amendments
from afterword.projects.past_folders import PastFolders
from afterword.redaction.private_values import PrivateValues
from afterword.text.strings import digest

MAX_VISIBLE_EVENTS = 1000
MAX_VISIBLE_OUTPUT = 4000


def visible_events(session: Session, stored: list[Event], private: PrivateValues) -> list[Event]:
    """Return what the person saw of a session: from its transcript, which has more output, or else as stored.

    Only turns whose prompt was captured are taken, so a turn with capture switched off stays out.
    """
    own = [event for event in stored if not event.subagent or event.kind is Kind.SUBAGENT]
    prompts = {event.text for event in own if event.kind is Kind.PROMPT}
    raws: deque[RawEvent] = deque(maxlen=MAX_VISIBLE_EVENTS)
    is_captured = False
    with suppress(OSError, ValueError, Invalid):
        for raw in _main_agent_events(session):
            if raw.kind is Kind.PROMPT and not raw.is_taken_back:
                typed = clean_message(private.hide(read_prompt(raw.text, is_typed=raw.by_user).text, session.id))
                if typed:
                    is_captured = typed in prompts
            if is_captured or raw.is_taken_back:
                raws.append(replace(raw, session=session.id))
        # The rules of a worktree that is gone may be gone with it, and the stored events have passed them.
        if raws and os.path.isdir(session.worktree):
            agent = AGENTS[session.agent]
            folders = PastFolders()
            read = convert_events(agent, raws, private, folders, session.worktree, session.started, MAX_VISIBLE_OUTPUT)
            return apply_amendments(event for _, event in read)
    return apply_amendments(own)[-MAX_VISIBLE_EVENTS:]


def starting_folder(session: Session) -> str:
    """Return the folder in which the session began, or "" if its transcript does not say."""
    with suppress(OSError, ValueError, Invalid):
        return next((raw.folder for raw in _main_agent_events(session) if is_folder_name(raw.folder)), "")
    return ""


def _main_agent_events(session: Session) -> Iterator[RawEvent]:
    """Yield the raw events of the session's transcript, without the steps of its subagents."""
    agent = AGENTS.get(session.agent)
    if agent and os.path.isfile(session.transcript):
        raws = agent.read_transcript(read_records(agent, Path(session.transcript)))
        yield from (raw for raw in raws if not raw.subagent or raw.kind is Kind.SUBAGENT)


def convert_events(
    agent: Agent,
    raws: Iterable[RawEvent],
    private: PrivateValues,
    folders: PastFolders,
    folder: str,
    at: datetime,
    max_output_chars: int = 0,
) -> Iterator[tuple[Checkout, Event]]:
    """Yield each raw event that may be kept, redacted, with its checkout.

    `folder` and `at` stand in until a record gives its own folder and time.
    """
    given = ""
    for raw in raws:
        # A record whose folder is missing or relative still has a place.
        if raw.folder and raw.folder != given:
            given, absolute = raw.folder, os.path.join("/", raw.folder)
            folder = absolute if is_folder_name(absolute) else folder
        if raw.main_folder and not is_folder_name(raw.main_folder):
            raw = replace(raw, main_folder="")
        checkout, rules = folders.examine(folder, raw)
        raw = replace(raw, folder=folder)
        at = raw.time or at
        minted = "" if raw.key else _minted_id(agent, raw)
        checkout = replace(checkout, branch="")  # Today's branch says nothing about the past.
        convert = partial(
            to_event,
            agent=agent.name,
            minted_id=minted,
            at=at,
            checkout=checkout,
            rules=rules,
            max_output_chars=max_output_chars,
        )
        for event in capture_with_derived(raw, private, convert):
            if not raw.is_copy:
                yield checkout, event


def _minted_id(agent: Agent, raw: RawEvent) -> str:
    return digest(agent.name, raw.session, raw.subagent, raw.kind, str(raw.time), raw.subject, raw.text)


def read_records(agent: Agent, path: Path) -> Iterator[Payload]:
    """Yield the records of a transcript file, or none if the agent has no readable transcripts."""
    return agent.importable.read(path) if agent.importable else iter(())
