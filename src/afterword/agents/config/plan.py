"""Plans and makes changes to agents' config files."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from afterword.agents import AGENTS
from afterword.agents.agent import Agent
from afterword.agents.config.edits import ConfigEdit, JsonEdit, Script, TomlEdit, WouldChangeMeaning, YamlEdit
from afterword.agents.config.entries import SERVER_NAME, Part
from afterword.agents.config.launchers import launchers_of
from afterword.agents.config.toml_lists import TomlListEdit
from afterword.agents.installed import is_installed
from afterword.agents.instructions_note import InstructionsNoteEdit
from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.support.data_dir import DataDir
from afterword.support.files import write_atomically
from afterword.support.text_io import config_encoding
from afterword.text.strings import digest

_ABSENT_SUFFIX = ".absent"


class UnusableConfig(Invalid):
    """An agent's config file cannot be read, or cannot be changed safely."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, fix="No file was changed. Correct it, or name the other agents with --agent.")


@dataclass(frozen=True)
class ConfigChange:
    """A planned change to one config file. None stands for no file."""

    agent: Agent
    edit: ConfigEdit
    before: bytes | None
    after: bytes | None

    @property
    def verb(self) -> str:
        """Return what happens to the file: create, delete or change."""
        if self.before is None:
            return "create"
        return "delete" if self.after is None else "change"


def named_agents(names: Iterable[str]) -> list[Agent]:
    """Return the agents with these names, each once."""
    for name in names:
        if name not in AGENTS:
            raise Invalid(f"There is no agent named {name!r}.", fix=f"Choose from {', '.join(AGENTS)}.")
    return [AGENTS[name] for name in dict.fromkeys(names)]


def detected_agents() -> list[Agent]:
    """Return the agents that seem to be installed."""
    return list(filter(is_installed, AGENTS.values()))


def configured_agents(data_dir: DataDir) -> list[Agent]:
    """Return the agents whose configs have entries of Afterword's."""

    def is_configured(agent: Agent) -> bool:
        try:
            return bool(plan_removal(data_dir, [agent]))
        except Invalid:
            return False

    return list(filter(is_configured, AGENTS.values()))


def edits_of(data_dir: DataDir, agent: Agent, only: Part | None = None) -> list[ConfigEdit]:
    """Return the edits that connect an agent, or only its hooks or its MCP server."""
    edits = agent.config_edits(agent.config_folder(), launchers_of(data_dir))
    return [part for edit in edits if (part := edit.only(only))] if only else edits


def plan_setup(data_dir: DataDir, agents: Iterable[Agent], only: Part | None = None) -> list[ConfigChange]:
    """Return the changes that would connect these agents."""
    return _plan_changes(data_dir, agents, only, lambda edit, before: _edit_bytes(before, edit.add))


def rejected_files(data_dir: DataDir, agent: Agent) -> Iterator[str]:
    """Yield a message for each file with our entries that the agent will not read, although we can."""
    for edit in edits_of(data_dir, agent):
        data = _read_if_exists(edit.path) if os.access(edit.path, os.R_OK) else None
        if isinstance(edit, JsonEdit | TomlEdit | TomlListEdit) and data and _mentions_afterword(data):
            is_json = not isinstance(edit, YamlEdit | TomlEdit | TomlListEdit)
            if fault := edit.accepts.fault_in(data, is_json=is_json):
                yield f"{agent.label} does not read {edit.path}: {fault}."


def plan_removal(data_dir: DataDir, agents: Iterable[Agent], only: Part | None = None) -> list[ConfigChange]:
    """Return the changes that would disconnect these agents."""

    def without_our_entries(edit: ConfigEdit, before: bytes | None) -> bytes | None:
        # A file that does not name Afterword is left alone, however broken it is.
        if before is None or not _mentions_afterword(before):
            return before
        if (after := _edit_bytes(before, edit.remove)) == before:
            return before
        # A file that nobody touched since setup goes back to its original bytes.
        for backup in sorted(_backup_folder(data_dir, edit.path).glob("*"), reverse=True):
            original = None if backup.suffix == _ABSENT_SUFFIX else backup.read_bytes()
            additions = filter(None, [edit, *map(edit.only, Part)])
            with suppress(ValueError):
                is_origin = any(_edit_bytes(original, addition.add) == before for addition in additions)
                if is_origin and _edit_bytes(original, edit.remove) == original:
                    return original
        return after

    return _plan_changes(data_dir, agents, only, without_our_entries)


def apply(data_dir: DataDir, change: ConfigChange) -> None:
    """Back the file up, and make the change."""
    path = change.edit.path
    if _read_if_exists(path) != change.before:
        raise Invalid(f"{path} changed while the plan was shown.", fix="Close the agent, and run this again.")
    name = f"{now():%Y%m%dT%H%M%S.%f}-{path.name}{_ABSENT_SUFFIX if change.before is None else ''}"
    write_atomically(_backup_folder(data_dir, path) / name, change.before or b"", mode=0o600)
    if change.after is not None:
        write_atomically(path, change.after, mode=_file_mode(change))
    elif path.is_symlink():
        write_atomically(path, b"{}\n" if path.suffix == ".json" else b"")
    else:
        path.unlink()
        _remove_our_folder(path)


def _file_mode(change: ConfigChange) -> int | None:
    """Return the permissions that the changed file needs, or None for the default."""
    if isinstance(change.edit, Script):
        return 0o700
    # A repository's files are for others to read as well.
    return 0o644 if isinstance(change.edit, InstructionsNoteEdit) and change.before is None else None


def _remove_our_folder(path: Path) -> None:
    """Remove Afterword's own folder if it is empty. An agent would take it for a broken plugin."""
    with suppress(OSError):
        for depth, folder in enumerate(path.parents[:2]):
            if folder.name == SERVER_NAME:
                for empty in path.parents[: depth + 1]:
                    empty.rmdir()


def _plan_changes(
    data_dir: DataDir,
    agents: Iterable[Agent],
    only: Part | None,
    new_content: Callable[[ConfigEdit, bytes | None], bytes | None],
) -> list[ConfigChange]:
    """Return a change for each of the agents' files that `new_content` would alter."""
    changes = []
    for agent in agents:
        for edit in edits_of(data_dir, agent, only):
            try:
                before = _read_if_exists(edit.path)
                after = new_content(edit, before)
            except WouldChangeMeaning as error:
                raise UnusableConfig(f"Afterword's entries in {edit.path} cannot be changed: {error}.") from error
            except (OSError, ValueError, RecursionError) as error:
                reason = getattr(error, "strerror", None) or error
                raise UnusableConfig(f"{edit.path} cannot be read: {reason}.") from error
            if after != before:
                changes.append(ConfigChange(agent, edit, before, after))
    return changes


def _edit_bytes(data: bytes | None, change: Callable[[str], str]) -> bytes | None:
    """Return a config's bytes after the change, in the encoding and with the line ends that it had."""
    encoding = config_encoding(data or b"")
    text = (data or b"").decode(encoding)
    line_end = "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
    plain = text.replace("\r\n", "\n")
    if (changed := change(plain)) == plain:
        return data
    return codecs.encode(changed.replace("\n", line_end), encoding) if changed else None


def _mentions_afterword(data: bytes) -> bool:
    return SERVER_NAME in data.decode(config_encoding(data), "replace")


def _read_if_exists(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _backup_folder(data_dir: DataDir, path: Path) -> Path:
    return data_dir.backups / f"{path.parent.name.lstrip('.')}-{digest(str(path), length=8)}"
