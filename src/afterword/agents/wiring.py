"""Our entries in agents' config files: how each is added and taken out, as changes to text."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from afterword.agents import jsonc
from afterword.model.event import Kind

SERVER_NAME = "afterword"
HOOK_NAME = "afterword-hook"


@dataclass(frozen=True)
class Launchers:
    hook: Path
    mcp: Path

    def hook_command(self, agent: str, hook: str) -> str:
        # The launcher always exits 0; `|| true` covers a data dir that was deleted, launcher and all.
        return f"{shlex.quote(str(self.hook))} {agent} {hook} || true"


class ConfigEdit(Protocol):
    """Both methods raise ValueError for text that they do not understand. Empty text stands for no file."""

    @property
    def path(self) -> Path: ...

    @property
    def purpose(self) -> str: ...

    def add(self, text: str) -> str: ...

    def remove(self, text: str) -> str: ...


@dataclass(frozen=True)
class Member:
    """`value` under the last of `keys`."""

    keys: Sequence[str]
    value: Mapping[str, Any]


@dataclass(frozen=True)
class Item:
    """`value` in the list at `keys`."""

    keys: Sequence[str]
    value: Any


@dataclass(frozen=True)
class JsonEdit:
    path: Path
    purpose: str
    entries: Sequence[Member | Item]

    def add(self, text: str) -> str:
        text = text if text.strip() else "{}\n"
        for entry in self.entries:
            text = _add_entry(text, entry)
        return text

    def remove(self, text: str) -> str:
        if not text.strip():
            return text
        original = text
        for entry in self.entries:
            while len(trail := _trail(text, entry)) > _depth(entry):
                # Containers that held nothing else go with it.
                while len(trail) > 2 and len(trail[-2].children) == 1:
                    trail.pop()
                text = jsonc.remove(text, trail[-2], trail[-1])
        return "" if text != original and "".join(text.split()) == "{}" else text


def _depth(entry: Member | Item) -> int:
    if isinstance(entry, Member):
        return len(entry.keys)
    return len(entry.keys) + (3 if _is_hook_group(entry.value) else 1)


def _is_hook_group(value: Any) -> bool:
    return isinstance(value, dict) and "hooks" in value


def _trail(text: str, entry: Member | Item) -> list[jsonc.Node]:
    """The nodes from the root towards our entry, as far as they exist."""
    trail = [jsonc.parse(text)]
    for depth, key in enumerate(entry.keys):
        if not isinstance(trail[-1].value, dict):
            raise ValueError(f"{'.'.join(entry.keys[:depth]) or 'the top level'} is not an object")
        if (child := trail[-1].child(key)) is None:
            return trail
        trail.append(child)
    if isinstance(entry, Member):
        return trail
    if not isinstance(trail[-1].value, list):
        raise ValueError(f"{'.'.join(entry.keys)} is not a list")
    for item in trail[-1].children:
        if item.value == entry.value and not _is_hook_group(entry.value):
            return [*trail, item]
        # A person may have put hooks of their own into our group.
        if group := item.child("hooks"):
            for hook in group.children:
                if f"/{HOOK_NAME}" in json.dumps(hook.value):
                    return [*trail, item, group, hook]
    return trail


def _add_entry(text: str, entry: Member | Item) -> str:
    trail = _trail(text, entry)
    if len(trail) > _depth(entry):
        found = trail[-1].value
        wanted = entry.value["hooks"][0] if _is_hook_group(entry.value) else entry.value
        if isinstance(found, dict):  # Keys that a person or the agent added stay.
            wanted = {**found, **wanted}
        return text if found == wanted else jsonc.replace(text, trail[-1], wanted)
    missing = entry.keys[len(trail) - 1 :]
    if not missing:
        return jsonc.insert(text, trail[-1], None, entry.value)
    value: Any = [entry.value] if isinstance(entry, Item) else entry.value
    for key in reversed(missing[1:]):
        value = {key: value}
    return jsonc.insert(text, trail[-1], missing[0], value)


@dataclass(frozen=True)
class TomlEdit:
    """`values` in the table [section.name]."""

    path: Path
    purpose: str
    section: str
    name: str
    values: Mapping[str, str]

    def add(self, text: str) -> str:
        import tomlkit

        document = tomlkit.parse(text)
        section = document.setdefault(self.section, tomlkit.table(is_super_table=True))
        if not isinstance(section, dict) or not isinstance(ours := section.get(self.name, {}), dict):
            raise ValueError(f"{self.section}.{self.name} is not a table")
        if all(ours.get(key) == value for key, value in self.values.items()):
            return text
        if self.name in section:
            ours.update(self.values)
        else:
            section[self.name] = dict(self.values)
        return tomlkit.dumps(document)

    def remove(self, text: str) -> str:
        import tomlkit

        document = tomlkit.parse(text)
        section = document.get(self.section)
        if not isinstance(section, dict) or self.name not in section:
            return text
        del section[self.name]
        if not section:
            del document[self.section]
        rest = tomlkit.dumps(document).rstrip()
        return rest and f"{rest}\n"


@dataclass(frozen=True)
class OwnFile:
    path: Path
    purpose: str
    content: str

    def add(self, text: str) -> str:
        return self.content

    def remove(self, text: str) -> str:
        return "" if HOOK_NAME in text else text


def timeout_seconds(kind: Kind) -> int:
    """Above the hook's own deadlines. Codex warns about more than 3 s at a session's end or an interrupt."""
    return {Kind.START: 15, Kind.END: 3, Kind.INTERRUPT: 3}.get(kind, 5)


def hook_groups(agent: str, hooks: Mapping[str, Kind], launchers: Launchers, *, per_second: int = 1) -> list[Item]:
    """Hooks in the shape that Claude Code, Codex and Gemini CLI share."""
    return [
        Item(
            ("hooks", hook),
            {
                "hooks": [
                    {
                        "type": "command",
                        "command": launchers.hook_command(agent, hook),
                        "timeout": timeout_seconds(kind) * per_second,
                    }
                ]
            },
        )
        for hook, kind in hooks.items()
    ]
