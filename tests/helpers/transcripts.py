"""Imports agents' recorded transcripts."""

import json

from afterword.importers.ops import import_

from tests.helpers.machine import FIXTURES

CODEX = FIXTURES / "codex/transcript.jsonl"


def take(inside, path, **options):
    return inside.do(import_.import_file, path=str(path), **options)


def write_records(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def codex_records(session, folder, *records, **meta):
    """A header, and then each record, given as its type and payload, a second after the last."""
    header = ("session_meta", {"id": session, "cwd": str(folder), **meta})
    return [
        {"timestamp": f"2026-09-01T10:00:{second:02}Z", "type": type, "payload": payload}
        for second, (type, payload) in enumerate([header, *records])
    ]


def codex_prompt(text):
    return "event_msg", {"type": "user_message", "message": text}
