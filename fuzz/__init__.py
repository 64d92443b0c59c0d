"""Fuzzing: the project's own parsers with atheris, and its REST API with schemathesis."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
