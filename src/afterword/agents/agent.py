"""What an agent's file declares."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from afterword.agents.config.edits import ConfigEdit, Launchers
from afterword.agents.importable import Importable
from afterword.agents.payload import Payload
from afterword.model.event import Kind, RawEvent

# As an event's folder: the one in which the hook was run.
HOOKS_FOLDER = "."


def added_context(hook: str, text: str) -> str:
    return json.dumps({"hookSpecificOutput": {"hookEventName": hook, "additionalContext": text}})


@dataclass(frozen=True, kw_only=True)
class Agent:
    name: str
    label: str
    program: str
    config_folder: Callable[[], Path]
    # By the agent's own names for them.
    hooks: Mapping[str, Kind] = field(default_factory=dict)
    wiring: Callable[[Path, Launchers], list[ConfigEdit]]
    read_hook: Callable[[Kind, Payload], list[RawEvent]] = lambda _kind, _payload: []
    # What a hook prints to add this text to the context; empty if that hook cannot.
    reply: Callable[[str, str], str] = added_context
    read_transcript: Callable[[Iterable[Payload]], Iterator[RawEvent]] = lambda _: iter(())
    importable: Importable | None = None
    # What the user must still do after setup, given the config folder; empty if nothing.
    remaining_step: Callable[[Path], str] = lambda _: ""
    # Set for an agent that also runs other agents' hooks: whether a payload is its own.
    sent: Callable[[Payload], bool] = lambda _: False
    # What falls short. Setup prints it, and so does the table in the docs.
    caveat: str = ""
    # False if others can send it prompts too. Then no preference is learned from them.
    hears_only_the_user: bool = True
    # Unrelated programs have the same name, so only the config folder shows that the agent is there.
    has_namesakes: bool = False

    def adds_context(self, hook: str) -> bool:
        return self.hooks.get(hook) in (Kind.START, Kind.PROMPT, Kind.TOOL) and bool(self.reply(hook, "text"))


def folder_from(variable: str, default: str, inside: str = "") -> Callable[[], Path]:
    """A config folder that a variable can move: `$variable/inside`, or else `~/default/inside`."""
    return lambda: Path(os.environ.get(variable) or Path.home() / default).expanduser() / inside


def home_folder(name: str) -> Callable[[], Path]:
    return lambda: Path.home() / name


def application_folder(inside: str) -> Callable[[], Path]:
    """Where a desktop application keeps its settings."""
    if sys.platform == "darwin":
        return home_folder(f"Library/Application Support/{inside}")
    return folder_from("XDG_CONFIG_HOME", ".config", inside)
