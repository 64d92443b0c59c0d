"""Reads a transcript without the store, as a worker process does, and checks that the store would change nothing.

A worker assumes what is true of most files: the store says nothing new of their folders, and no earlier file has given
away a secret of their sessions. The server checks that when the file's turn comes, and otherwise reads the file itself.
So the result is that of importing the files one by one.
"""

from pathlib import Path
from typing import NamedTuple, NoReturn

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from afterword.agents import AGENTS
from afterword.capture.opt_outs import ImportFilter
from afterword.exclusions.capture_rules import CaptureRules
from afterword.importers.private_scan import events_with_private_tags
from afterword.importers.recognition import recognise_agent
from afterword.importers.transcripts import Imported, Reading, read_events
from afterword.model.errors import Invalid
from afterword.model.event import Event, RawEvent
from afterword.model.project import Checkout
from afterword.projects.past_folders import FolderHints, PastFolders
from afterword.redaction.private_values import PrivateValues
from afterword.redaction.session_secrets import KnownSecrets
from afterword.store.protocol import ScopedStore

# Each event comes with the number of the visit that gave it its checkout.
_decode_events = msgspec.json.Decoder(list[tuple[int, Event]]).decode


class _Visit(NamedTuple):
    """A session's first event in one folder, without its text, and all about the folder that its events depend on."""

    folder: str
    raw: RawEvent
    basis: object


class PreparedTranscript(Struct, frozen=True):
    """A transcript's redacted events, with what the worker assumed and learned."""

    agent: str
    # As JSON, which is small while it waits.
    events: bytes
    damaged_lines: int
    opted_out: set[str]
    visits: list[_Visit]
    secrets: KnownSecrets
    # The version of the private values that it began with.
    private_values: object


class _NeedsStore(Exception):
    """The transcript cannot be read without the store."""


class _RecordingFolders(PastFolders):
    """Folders that are examined without the store, and a record of what was found."""

    def __init__(self, agent: str, hints: FolderHints) -> None:
        super().__init__(None, agent, hints)
        self.visits: list[_Visit] = []
        self.current_visit = 0
        self._numbers: dict[tuple[str, str], int] = {}

    def examine(self, folder: str, raw: RawEvent) -> tuple[Checkout, CaptureRules]:
        checkout, rules = super().examine(folder, raw)
        self.current_visit = self._numbers.setdefault((raw.session, folder), len(self.visits))
        if self.current_visit == len(self.visits):
            # What is known of this folder may change as the file's earlier sessions are stored.
            if self.visits and raw.session != self.visits[0].raw.session and folder != self.visits[0].folder:
                raise _NeedsStore
            place = {name: getattr(raw, name) for name in ("session", "folder", "branch", "remote", "main_folder")}
            self.visits.append(_Visit(folder, RawEvent(kind=raw.kind, **place), _basis(checkout, rules)))
        return checkout, rules


def prepare(
    path: Path, agent_name: str, hints: FolderHints, opt_outs: ImportFilter, private_file: Path
) -> PreparedTranscript | None:
    """Return a transcript's events, or None if the server must look at the file itself."""
    private = PrivateValues(private_file)
    try:
        version = private.version()
        if (agent := recognise_agent(path, agent_name)) is None:
            return None
        result = Imported()
        folders = _RecordingFolders(agent.name, hints)
        converted = read_events(agent, path, result, private, opt_outs, folders, _without_store)
        events = msgspec.json.encode([(folders.current_visit, event) for _, event in converted])
    except (Invalid, OSError, _NeedsStore):
        return None
    secrets = private.session_secrets.known()
    return PreparedTranscript(
        agent.name, events, result.damaged_lines, opt_outs.sessions, folders.visits, secrets, version
    )


def list_events_with_private_tags(path: Path) -> list[RawEvent]:
    """Return a transcript's events that have a private tag."""
    return list(events_with_private_tags(path))


def accept(
    prepared: PreparedTranscript, store: ScopedStore, private: PrivateValues, hints: FolderHints
) -> Reading | None:
    """Learn the transcript's secrets and return its events, or return None if the worker assumed anything wrongly."""
    # The server may know a value that it could not write to the file.
    if prepared.private_values != private.version():
        return None
    if any(private.session_secrets.has_any(visit.raw.session) for visit in prepared.visits):
        return None
    folders = PastFolders(store, prepared.agent, hints)
    checkouts = []
    for visit in prepared.visits:
        checkout, rules = folders.examine(visit.folder, visit.raw)
        if _basis(checkout, rules) != visit.basis:
            return None
        checkouts.append(replace(checkout, branch=""))
    private.session_secrets.add_known(prepared.secrets)
    result = Imported(prepared.agent, damaged_lines=prepared.damaged_lines, opted_out=prepared.opted_out)
    events = ((checkouts[visit], event) for visit, event in _decode_events(prepared.events))
    return Reading(AGENTS[prepared.agent], events, folders, result)


def _basis(checkout: Checkout, rules: CaptureRules) -> object:
    """Return all that converting an event takes from its checkout and its rules."""
    return checkout.root, rules.absolute(checkout.root), rules.absolute("."), rules.sources


def _without_store(_session: str) -> NoReturn:
    raise _NeedsStore
