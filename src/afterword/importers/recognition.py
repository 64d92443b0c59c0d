"""Tells which agent's transcript a file is, or else what it seems to be."""

import itertools
from pathlib import Path

from afterword.agents import AGENTS
from afterword.agents.agent import Agent
from afterword.agents.compressed_files import open_decompressed
from afterword.agents.payload import Payload
from afterword.agents.transcript_files import file_records, opening_text
from afterword.capture.transcripts import read_records
from afterword.model.errors import Invalid

IMPORTABLE = {name: agent for name, agent in AGENTS.items() if agent.importable}
_RECORDS_TO_RECOGNISE = 50
_TAR = "a tar archive"
# Each format's mark, and where it is in the file.
_MAGIC = {
    "an SQLite database": (b"SQLite format 3", 0),
    "a zip archive": (b"PK\3\4", 0),
    "compressed with xz": (b"\xfd7zXZ", 0),
    "compressed with bzip2": (b"1AY&SY", 4),
    _TAR: (b"ustar", 257),
}


class NoTranscript(Invalid):
    """The file is no agent's transcript. It may still be another tool's data."""


def recognise_agent(path: Path, agent_name: str = "") -> Agent | None:
    """Return the agent whose transcript the file is, or None if it is empty. Raise Invalid for any other file."""

    def is_recognised_by(agent: Agent) -> bool:
        opening = itertools.islice(read_records(agent, path), _RECORDS_TO_RECOGNISE)
        return agent.importable is not None and any(map(agent.importable.recognises, opening))

    found = next(
        filter(is_recognised_by, sorted(IMPORTABLE.values(), key=lambda agent: agent.name != agent_name)), None
    )
    if found and agent_name not in ("", found.name):
        raise Invalid(f"It is a transcript of {found.label}.", fix=f"Leave out --from, or say --from {found.name}.")
    if found:
        return found
    first = next(file_records(path), None)
    if first is None:
        return None
    *others, last = (agent.label for agent in IMPORTABLE.values())
    description = _describe_format(path, first)
    fix = "Unpack it first. A backup of Afterword's is for `afterword backup --restore`." if description == _TAR else ""
    raise NoTranscript(f"It is {description}, and no transcript of {', '.join(others)} or {last}.", fix=fix)


def _describe_format(path: Path, first: Payload) -> str:
    """Return what a file that is no transcript seems to be, in words that complete "It is ..."."""
    with open_decompressed(path) as file:
        start = file.read(512)
    if named := next((name for name, (magic, at) in _MAGIC.items() if start.startswith(magic, at)), ""):
        return named
    if first.value is not None:
        return "JSON of another kind"
    text = opening_text(path)[0]
    if text.lstrip().startswith("["):
        return "a list, with no record on a line of its own"
    if text.lstrip().startswith("{"):
        return "JSON that is cut short or damaged"
    return "binary data" if "\0" in text or text.count("\ufffd") > len(text) / 4 else "not JSON"
