"""The kinds of edit that add Afterword's entries to a config file's text, and remove them."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any, Protocol, Self

from afterword.agents.config import jsonc
from afterword.agents.config.entries import HOOK_NAME, ListItem, Member, Part
from afterword.agents.config.formats import JSONC, STRICT, WITH_BOM, Accepts
from afterword.agents.config.jsonc import Node

SCRIPT_HEADER = "#!/bin/sh\n# Written by `afterword setup`.\n"
_MAX_CHANGES = 20
_COMMENT = re.compile(r"//|/\*|#")


_PURPOSES = {Part.HOOKS: "hooks", Part.MCP: "MCP server", Part.INSTRUCTIONS: "instructions"}


class WouldChangeMeaning(ValueError):
    """An edit would also change a setting that is not Afterword's."""

    def __init__(self) -> None:
        super().__init__("it is laid out in a way in which that would change another setting")


class ConfigEdit(Protocol):
    """A change to one config file that can be made and undone.

    `add` and `remove` raise ValueError for text that they do not understand. Empty text stands for no file.
    """

    @property
    def path(self) -> Path: ...

    @property
    def purpose(self) -> str:
        """Return what the edit is for, as setup's plan shows it."""

    def add(self, text: str) -> str:
        """Return the text with Afterword's entries added or brought up to date."""

    def remove(self, text: str) -> str:
        """Return the text without Afterword's entries."""

    def only(self, part: Part) -> "ConfigEdit | None":
        """Return as much of this edit as serves that part, or None if none of it does."""


class _Syntax(Protocol):
    """The text operations of one file format, as jsonc.py and yaml_text.py provide them."""

    def parse(self, text: str) -> Node: ...

    def insert(self, text: str, container: Node, key: str | None, value: Any) -> str: ...

    def replace(self, text: str, node: Node, value: Any) -> str: ...

    def remove(self, text: str, container: Node, node: Node) -> str: ...


@dataclass(frozen=True)
class JsonEdit:
    """A `ConfigEdit` of entries in a JSON file, with comments or without."""

    path: Path
    purpose: str
    entries: Sequence[Member | ListItem]
    # What a file holds that has no entry.
    blank: str = "{}\n"
    accepts: Accepts = STRICT

    @property
    def syntax(self) -> _Syntax:
        return jsonc

    def add(self, text: str) -> str:
        original = changed = self.blank if "".join(text.split()) in ("", "{}") else text
        for entry in self.entries:
            changed = self._with_entry(changed, entry)
        return self._verify(original, changed)

    def remove(self, text: str) -> str:
        if not text.strip():
            return text
        original = text
        for entry in self.entries:
            while len(nodes := _path_to_entry(self._parse(text), entry)) > _entry_depth(entry):
                # Containers that held nothing else go with it.
                while len(nodes) > 2 and (_holds_only(text, *nodes[-2:]) or _is_our_group(nodes[-2], entry)):
                    nodes.pop()
                text = self.syntax.remove(text, nodes[-2], nodes[-1])
        text = self._verify(original, text)
        return "" if text != original and "".join(text.split()) == "".join(self.blank.split()) else text

    def _verify(self, before: str, after: str) -> str:
        """Return `after`. Raise WouldChangeMeaning if it differs from `before` in more than our entries."""
        if after != before:
            theirs = [reduce(_without_entry, self.entries, self._settings(text)) for text in (before, after)]
            if theirs[0] != theirs[1]:
                raise WouldChangeMeaning
        return after

    def _settings(self, text: str) -> Any:
        """Return the settings as the agent reads them."""
        return self._parse(text).value

    def only(self, part: Part) -> Self | None:
        entries = [entry for entry in self.entries if entry.part is part]
        if len(entries) == len(self.entries):
            return self
        return replace(self, entries=entries, purpose=_PURPOSES[part]) if entries else None

    def _parse(self, text: str) -> Node:
        return self.syntax.parse(text)

    def _with_entry(self, text: str, entry: Member | ListItem) -> str:
        """Return the text with the entry. It makes one change at a time, so comments inside the entry stay too."""
        for _ in range(_MAX_CHANGES):
            if (changed := self._with_next_change(text, entry)) == text:
                return text
            text = changed
        raise ValueError(f"{'.'.join(entry.keys)} is laid out in a way that cannot be added to")

    def _with_next_change(self, text: str, entry: Member | ListItem) -> str:
        """Return the text with the next change that the entry needs, or as it is if none does."""
        nodes = _path_to_entry(self._parse(text), entry)
        last = nodes[-1]
        if len(nodes) > _entry_depth(entry):
            return self._with_value_updated(
                text, last, entry.value["hooks"][0] if _is_hook_group(entry) else entry.value
            )
        missing = entry.keys[len(nodes) - 1 :]
        if isinstance(last.value, dict):
            return self.syntax.insert(text, last, missing[0], _nest_under(missing[1:], entry))
        if isinstance(last.value, list):
            return self.syntax.insert(text, last, None, entry.value)
        if last.value is None:
            return self.syntax.replace(text, last, _nest_under(missing, entry))
        # One string stands in place of the list.
        return self.syntax.replace(text, last, [last.value])

    def _with_value_updated(self, text: str, found: Node, wanted: Any) -> str:
        """Return the text with the first difference between `found` and `wanted` corrected."""
        if not isinstance(found.value, dict) or not isinstance(wanted, dict):
            return text if found.value == wanted else self.syntax.replace(text, found, wanted)
        for key, value in wanted.items():  # Keys that a person or the agent added stay.
            if (child := found.child(key)) is None:
                return self.syntax.insert(text, found, key, value)
            if (changed := self._with_value_updated(text, child, value)) != text:
                return changed
        return text


@dataclass(frozen=True)
class Json5Edit(JsonEdit):
    """A `JsonEdit` for a file that may also have bare names and single quotes."""

    accepts: Accepts = JSONC

    def _parse(self, text: str) -> Node:
        return jsonc.parse(text, json5=True)


@dataclass(frozen=True)
class YamlEdit(JsonEdit):
    """A `JsonEdit` for a YAML file."""

    blank: str = ""
    accepts: Accepts = WITH_BOM

    def _settings(self, text: str) -> Any:
        from afterword.agents.config import yaml_text

        return yaml_text.load_settings(text)

    @property
    def syntax(self) -> _Syntax:
        from afterword.agents.config import yaml_text  # PyYAML is slow to load, and the spooler imports this module.

        return yaml_text


def _without_entry(settings: Any, entry: Member | ListItem, depth: int = 0) -> Any:
    """Return a copy of parsed settings without our entry, and without the empty containers on the way to it."""
    if depth == len(entry.keys):
        return None if isinstance(entry, Member) else _other_items(settings, entry)
    if not isinstance(settings, dict):
        return settings
    rest = dict(settings)
    inner = _without_entry(rest.pop(entry.keys[depth], None), entry, depth + 1)
    if inner not in (None, {}, []):
        rest[entry.keys[depth]] = inner
    return rest or None


def _other_items(listed: Any, entry: ListItem) -> list[Any]:
    """Return the items of a parsed list that are not ours."""
    if listed is None:
        return []
    items = listed if isinstance(listed, list) else [listed]
    others = []
    for item in items:
        if not _runs_our_hook(item):
            if item != entry.value:
                others.append(item)
        elif isinstance(item, dict) and isinstance(item.get("hooks"), list):
            # A group counts by the hooks that it has besides ours, with its other keys.
            theirs = [hook for hook in item["hooks"] if not _runs_our_hook(hook)]
            if theirs:
                others.append({**item, "hooks": theirs})
    return [item for item in others if not (isinstance(item, dict) and item.get("hooks") == [])]


def _entry_depth(entry: Member | ListItem) -> int:
    """Return how many levels below the root the entry lies."""
    if isinstance(entry, Member):
        return len(entry.keys)
    return len(entry.keys) + (3 if _is_hook_group(entry) else 1)


def _is_hook_group(entry: Member | ListItem) -> bool:
    return isinstance(entry, ListItem) and isinstance(entry.value, dict) and "hooks" in entry.value


def _is_our_group(node: Node, entry: Member | ListItem) -> bool:
    """Return whether the node is a group with keys of ours beside its hooks, and with no other."""
    has_more_keys = _is_hook_group(entry) and len(entry.value) > 1
    return has_more_keys and isinstance(node.value, dict) and node.value.keys() == entry.value.keys()


def _runs_our_hook(value: Any) -> bool:
    return f"/{HOOK_NAME}" in str(value)


def _holds_only(text: str, container: Node, child: Node) -> bool:
    """Return whether the container holds nothing but this child, not even a comment."""
    around = text[container.key_start : child.key_start] + text[child.end : container.end]
    return len(container.children) == 1 and not _COMMENT.search(around)


def _nest_under(keys: Sequence[str], entry: Member | ListItem) -> Any:
    """Return the entry's value inside an object for each of `keys`."""
    value = [entry.value] if isinstance(entry, ListItem) else entry.value
    for key in reversed(keys):
        value = {key: value}
    return value


def _path_to_entry(root: Node, entry: Member | ListItem) -> list[Node]:
    """Return the nodes from the root towards our entry, as far as they exist. A key without a value ends the path."""
    nodes = [root]
    for depth, key in enumerate(entry.keys):
        if depth and nodes[-1].value is None:
            return nodes
        if not isinstance(nodes[-1].value, dict):
            raise ValueError(f"{'.'.join(entry.keys[:depth]) or 'the top level'} is not an object")
        if (child := nodes[-1].child(key)) is None:
            return nodes
        nodes.append(child)
    listed = nodes[-1].value
    if isinstance(entry, Member) or listed is None or (entry.may_be_single and isinstance(listed, str)):
        return nodes
    if not isinstance(listed, list):
        raise ValueError(f"{'.'.join(entry.keys)} is not a list")
    for item in nodes[-1].children:
        if not _is_hook_group(entry):
            if item.value == entry.value or (_runs_our_hook(entry.value) and _runs_our_hook(item.value)):
                return [*nodes, item]
        # A person may have put hooks of their own into our group.
        elif group := item.child("hooks"):
            for hook in group.children:
                if _runs_our_hook(hook.value):
                    return [*nodes, item, group, hook]
    return nodes


@dataclass(frozen=True)
class TomlEdit:
    """A `ConfigEdit` that sets `values` in the TOML table [section.name]."""

    path: Path
    purpose: str
    section: str
    name: str
    values: Mapping[str, object]
    # Keys that belong at the file's top level. In our table they have no effect, and must not be deleted with it.
    top_level_keys: Sequence[str] = ()
    accepts: Accepts = WITH_BOM

    def add(self, text: str) -> str:
        import tomlkit

        ours, others = self._split(text)
        if all(ours.get(key) == value for key, value in self.values.items()):
            return text
        document = tomlkit.parse(text)
        section = document.setdefault(self.section, tomlkit.table(is_super_table=True))
        if self.name in section:
            section[self.name].update(self.values)
        else:
            section[self.name] = dict(self.values)
        # After a dotted key, tomlkit puts our header above the settings that follow. At the end it takes none in.
        table = tomlkit.dumps({self.section: {self.name: self.values}})
        appended = "".join([text.removesuffix("\n"), "\n\n", table])
        for changed in (tomlkit.dumps(document), appended):
            with suppress(ValueError):
                if self._split(changed) == ({**ours, **self.values}, others):
                    return changed
        raise WouldChangeMeaning

    def remove(self, text: str) -> str:
        import tomlkit

        document = tomlkit.parse(text)
        section = document.get(self.section)
        if not isinstance(section, dict) or self.name not in section:
            return text
        others = self._split(text)[1]
        del section[self.name]
        if not document.get(self.section):
            document.pop(self.section, None)
        rest = tomlkit.dumps(document).rstrip()
        if self._split(rest) != ({}, others):
            raise WouldChangeMeaning
        return f"{rest}\n" if rest else ""

    def _split(self, text: str) -> tuple[dict[str, Any], Any]:
        """Return our table and all other settings, as a parser of its own reads them."""
        import tomllib

        settings = tomllib.loads(text, parse_float=str)  # As a float, nan would differ from itself.
        section = settings.get(self.section, {})
        ours = section.get(self.name, {}) if isinstance(section, dict) else None
        if not isinstance(ours, dict):
            raise ValueError(f"{self.section}.{self.name} is not a table")
        if strays := [key for key in ours if key in self.top_level_keys]:
            raise ValueError(
                f"[{self.section}.{self.name}] has taken in {', '.join(strays)}; move what is yours above that header"
            )
        return ours, _without_entry(settings, Member((self.section, self.name), None))

    def only(self, part: Part) -> Self | None:
        return self if part is Part.MCP else None


@dataclass(frozen=True)
class OwnFile:
    """A `ConfigEdit` that writes a whole file whose name, or whose folder's name, is Afterword's."""

    path: Path
    purpose: str
    content: str

    @classmethod
    def of_json(cls, path: Path, purpose: str, value: Any) -> Self:
        """Return the edit that writes `value` as JSON."""
        return cls(path, purpose, json.dumps(value, indent=2) + "\n")

    def add(self, text: str) -> str:
        return self.content

    def remove(self, text: str) -> str:
        return "" if HOOK_NAME in text or text == self.content else text

    def only(self, part: Part) -> Self | None:
        return self if part is Part.HOOKS else None


class Script(OwnFile):
    """An executable whose name the agent dictates. A person's own, by that name, stays."""

    def add(self, text: str) -> str:
        return text if text and not text.startswith(SCRIPT_HEADER) else self.content

    def remove(self, text: str) -> str:
        return "" if text.startswith(SCRIPT_HEADER) else text


def json_or_jsonc(path: Path) -> Path:
    """Return the .jsonc beside this path if only that exists, or else the path. A new .json could hide it."""
    commented = path.with_suffix(".jsonc")
    return commented if os.path.exists(commented) and not os.path.exists(path) else path
