"""What the files that say how to start each agent have in common."""

import json
from dataclasses import dataclass
from pathlib import Path

KEY = "dummy-key"


@dataclass
class Launch:
    """How to start an agent: `argv + extra arguments + tail`, with `env` added."""

    argv: list[str]
    tail: list[str]
    env: dict[str, str]


def merge(path: Path, settings: dict) -> None:
    """Settings that have no flag go into the user's file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings, indent=2))
