"""What an agent's file declares."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from afterword.agents.importable import Importable
from afterword.agents.payload import Payload
from afterword.agents.wiring import ConfigEdit, Launchers
from afterword.model.event import Kind, RawEvent


def added_context(hook: str, text: str) -> str:
    return json.dumps({"hookSpecificOutput": {"hookEventName": hook, "additionalContext": text}})


@dataclass(frozen=True, kw_only=True)
class Agent:
    name: str
    label: str
    program: str
    config_folder: Callable[[], Path]
    # By the agent's own names for them.
    hooks: Mapping[str, Kind]
    wiring: Callable[[Path, Launchers], list[ConfigEdit]]
    read_hook: Callable[[Kind, Payload], list[RawEvent]]
    reply: Callable[[str, str], str] = added_context
    read_transcript: Callable[[Iterable[Payload]], Iterator[RawEvent]] = lambda _: iter(())
    importable: Importable | None = None
    # What the user must still do after setup, given the config folder; empty if nothing.
    remaining_step: Callable[[Path], str] = lambda _: ""


def folder_from(variable: str, default: str, inside: str = "") -> Callable[[], Path]:
    """A config folder that a variable can move: `$variable/inside`, or else `~/default/inside`."""
    return lambda: Path(os.environ.get(variable) or Path.home() / default).expanduser() / inside
