"""Finds the private tags in transcripts, so that their values are known before any other file is imported."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import re2

from afterword.agents.compressed_files import open_decompressed
from afterword.agents.payload import MAX_LINE_BYTES
from afterword.capture.transcripts import read_records
from afterword.importers.recognition import recognise_agent
from afterword.model.errors import Invalid
from afterword.model.event import RawEvent
from afterword.redaction.private_tags import may_have_tags

# The end of a tag, as it is or as JSON escapes it.
_TAG_END = rb"""(?i)private(?:(?:\s|\\[a-z]|\\u\w{4}|[\x80-\xff]+)?(?:>|\\u003e|&gt;)| \w{1,20}=(?:\\+"|["']|\\u002))"""
_CHUNK_BYTES = 1024 * 1024
# A database, UTF-16 and UTF-32 have a NUL among these, and may not have a tag's bytes in a row.
_OPENING_BYTES = 64


def may_have_private_tags(path: Path) -> bool:
    """Return False for nearly every file that has no private tag, many times as quickly as parsing it would."""
    try:
        with open_decompressed(path) as file:
            if b"\0" in file.peek()[:_OPENING_BYTES]:
                return True
            while chunk := file.read(_CHUNK_BYTES):
                if _tag_end().search(chunk + file.readline(MAX_LINE_BYTES)):
                    return True
    except (OSError, Invalid):  # None came before the damage, which its import reports.
        pass
    return False


def events_with_private_tags(path: Path) -> Iterator[RawEvent]:
    """Yield the events of a transcript that have a private tag. Any other file has none."""
    try:
        if agent := recognise_agent(path):
            raws = agent.read_transcript(read_records(agent, path))
            yield from (raw for raw in raws if may_have_tags(raw.subject) or may_have_tags(raw.text))
    except (OSError, Invalid):
        return


@cache
def _tag_end() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    return re2.compile(_TAG_END, options)
