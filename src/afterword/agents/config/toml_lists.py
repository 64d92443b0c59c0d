"""The edit that adds tables to a list in a TOML file, as in [[hooks]], and removes them."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from afterword.agents.config.edits import WouldChangeMeaning
from afterword.agents.config.entries import HOOK_NAME, SERVER_NAME, Part
from afterword.agents.config.formats import STRICT, Accepts


@dataclass(frozen=True)
class TomlListEdit:
    """A `ConfigEdit` that keeps `tables` in the list under the top-level `key`."""

    path: Path
    purpose: str
    key: str
    tables: Sequence[Mapping[str, object]]
    part: Part
    accepts: Accepts = STRICT

    def add(self, text: str) -> str:
        import tomlkit  # The spooler imports this module, and must start quickly.

        ours, others = self._split(text)
        if len(ours) == len(self.tables):
            # Keys that a person or the agent added stay.
            wanted = [{**found, **table} for found, table in zip(ours, self.tables, strict=True)]
            if wanted == ours:
                return text
        else:
            wanted = [dict(table) for table in self.tables]
        rest = self.remove(text)
        document = tomlkit.parse(rest)
        if isinstance(listed := document.get(self.key), tomlkit.items.Array):
            listed.extend(wanted)
            changed = tomlkit.dumps(document)
        else:
            changed = "\n\n".join(filter(None, [rest.removesuffix("\n"), tomlkit.dumps({self.key: wanted})]))
        return self._verify(changed, wanted, others)

    def remove(self, text: str) -> str:
        import tomlkit

        ours, others = self._split(text)
        if not ours:
            return text
        document = tomlkit.parse(text)
        if not isinstance(listed := document[self.key], tomlkit.items.Array):
            return self._verify(self._without_our_sections(text), [], others)
        for index in reversed([index for index, table in enumerate(listed) if _is_ours(table)]):
            del listed[index]
        return self._verify(tomlkit.dumps(document), [], others)

    def only(self, part: Part) -> Self | None:
        return self if part is self.part else None

    def _without_our_sections(self, text: str) -> str:
        """Return the text without our [[key]] sections. Comments stay: they may be about the next section."""
        # A section runs to the next header that is not one of its own subtables.
        sections = re.split(rf"(?m)^(?=[ \t]*\[(?!\[?{re.escape(self.key)}\.)\[?[\w\"' .-]+\]\]?[ \t]*(?:#.*)?$)", text)
        kept = "".join(_comments_in(section) if self._is_our_section(section) else section for section in sections)
        # The blank line that set ours apart goes too.
        return kept.removesuffix("\n") if kept.endswith("\n\n") and self._is_our_section(sections[-1]) else kept

    def _is_our_section(self, section: str) -> bool:
        with suppress(ValueError):
            return bool(self._split(section)[0])
        return False

    def _verify(self, text: str, ours: list[dict[str, Any]], others: dict[str, Any]) -> str:
        """Return the text. Raise WouldChangeMeaning unless it holds just these tables and settings."""
        with suppress(ValueError):
            if self._split(text) == (ours, others):
                return text
        raise WouldChangeMeaning

    def _split(self, text: str) -> tuple[list[dict[str, Any]], dict[str, Any]]:
        """Return our tables and all other settings, as a parser of its own reads them."""
        import tomllib

        # As a float, nan would differ from itself.
        settings = tomllib.loads(text, parse_float=lambda number: number if "nan" in number else float(number))
        listed = settings.get(self.key, [])
        if not isinstance(listed, list):
            raise ValueError(f"{self.key} is not a list")
        theirs = [table for table in listed if not _is_ours(table)]
        return list(filter(_is_ours, listed)), {**settings, self.key: theirs}


def _comments_in(section: str) -> str:
    return "".join(line for line in section.splitlines(keepends=True) if line.lstrip().startswith("#"))


def _is_ours(table: object) -> bool:
    return isinstance(table, dict) and (
        table.get("name") == SERVER_NAME or f"/{HOOK_NAME}" in str(table.get("command"))
    )
