"""The `Agent` type that each agent's file fills in, and helpers for its fields."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from afterword.agents.config.edits import ConfigEdit
from afterword.agents.config.entries import Launchers
from afterword.agents.importable import Importable
from afterword.agents.payload import Payload
from afterword.agents.rules_files import Workspace
from afterword.model.event import Kind, RawEvent
from afterword.text.packing import MAX_BYTES

# As an event's folder, this stands for the one in which the hook was run.
HOOKS_FOLDER = "."


def added_context_reply(hook: str, text: str) -> str:
    """Return the hook reply with which Claude Code, and agents like it, add text to the model's context."""
    return json.dumps({"hookSpecificOutput": {"hookEventName": hook, "additionalContext": text}})


@dataclass(frozen=True, kw_only=True)
class Agent:
    """The description of one coding agent: how to configure it, and how to read its hooks and transcripts."""

    name: str
    label: str
    program: str
    config_folder: Callable[[], Path]
    # The kind of event that each hook reports, by the agent's name for the hook.
    hooks: Mapping[str, Kind] = field(default_factory=dict)
    # The edits that add Afterword to the agent's config, given its config folder.
    config_edits: Callable[[Path, Launchers], list[ConfigEdit]]
    # The events in one hook call's payload.
    read_hook: Callable[[Kind, Payload], list[RawEvent]] = lambda _kind, _payload: []
    # What a hook prints to add this text to the context; empty if that hook cannot.
    reply: Callable[[str, str], str] = added_context_reply
    # The events in a transcript's records.
    read_transcript: Callable[[Iterable[Payload]], Iterator[RawEvent]] = lambda _: iter(())
    importable: Importable | None = None
    # A subagent's task, given its session's transcript and its id; empty if that is not known.
    subagent_task: Callable[[str, str], str] = lambda _transcript, _subagent: ""
    # The rules files that a session loads as it starts, given the config folder.
    rules_files: Callable[[Path, Workspace], list[str]] = lambda _config, _workspace: []
    # The folder of the notes that the agent itself keeps for such a session, given the config folder; empty if none.
    memory_folder: Callable[[Path, Workspace], str] = lambda _config, _workspace: ""
    # What the user must still do after setup, given the config folder; empty if nothing.
    remaining_step: Callable[[Path], str] = lambda _: ""
    # Set for an agent that also runs other agents' hooks: whether a payload is its own. List it in `RUN_OTHERS_HOOKS`.
    is_own_payload: Callable[[Payload], bool] = lambda _: False
    # Whether the model never sees the reply to this call, though it does to others of the same hook.
    hides_reply: Callable[[Payload], bool] = lambda _: False
    # What does not work with this agent. Setup prints it, and so does the table in the docs.
    caveat: str = ""
    # The most that the model is given of one hook's reply.
    max_reply_bytes: int = MAX_BYTES
    # The agents whose config it reads too, so that they are set up with it.
    shares_config_of: tuple[str, ...] = ()
    # False if others can send it prompts too. Then no preference is learned from them.
    only_user_prompts: bool = True
    # True if unrelated programs have the same name. Then only the config folder shows that the agent is installed.
    has_ambiguous_program: bool = False

    def adds_context(self, hook: str) -> bool:
        """Return whether this hook's reply can add text to the model's context."""
        return self.hooks.get(hook) in (Kind.START, Kind.PROMPT, Kind.TOOL) and bool(self.reply(hook, "text"))

    @cached_property
    def adds_context_only_after_tools(self) -> bool:
        """Whether a tool call's hook is the only one whose reply the model sees."""
        return {kind for hook, kind in self.hooks.items() if self.adds_context(hook)} == {Kind.TOOL}


def folder_from(variable: str, default: str, inside: str = "") -> Callable[[], Path]:
    """Return a function that gives `$variable/inside`, or else `~/default/inside`."""
    return lambda: Path(os.environ.get(variable) or Path.home() / default).expanduser() / inside


def home_folder(name: str) -> Callable[[], Path]:
    """Return a function that gives `~/name`."""
    return lambda: Path.home() / name


def application_folder(inside: str) -> Callable[[], Path]:
    """Return a function that gives the folder where a desktop application keeps its settings."""
    if sys.platform == "darwin":
        return home_folder(f"Library/Application Support/{inside}")
    return folder_from("XDG_CONFIG_HOME", ".config", inside)
