"""Imports agents' recorded transcripts."""

from afterword.importers.ops import import_

from tests.helpers.machine import FIXTURES

CODEX = FIXTURES / "codex/transcript.jsonl"


def take(inside, path, **options):
    return inside.do(import_.import_file, path=str(path), **options)
