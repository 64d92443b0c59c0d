"""Makes the links between a folder's notes lead to the memories that those notes become."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol
from urllib.parse import unquote

from afterword.importers.upsert import Draft
from afterword.text.markdown import MAX_LINK_PART, WIKILINK, mask_code, sub_in_prose

_ADDRESS = r"(?:<(?P<bracketed>[^<>\n]{1,1000})>|(?P<address>(?:[^\s()<>]|\([^\s()]*\)){1,1000}+))"
_DEFINITION = re.compile(rf"^ {{0,3}}\[(?P<reference>[^\[\]\n]{{1,200}})\]:[ \t]*{_ADDRESS}", re.MULTILINE)
_LINK = re.compile(
    rf"{WIKILINK.pattern}|(?<!\\)\[(?P<words>[^\[\]]{{0,1000}}+)\]"
    rf"""(?:\( *{_ADDRESS}(?: +["'][^\n)]{{0,200}})? *\)|\[(?P<reference>[^\[\]\n]{{0,200}})\]|(?![:(]))"""
)
_SUFFIX = re.compile(r"\.(?:md|markdown)$")
_URL = re.compile(r"[a-zA-Z][\w+.-]*:|//")


class Note(NamedTuple):
    """One markdown file that links can lead to."""

    path: Path
    draft: Draft
    # Other names by which a link may mean it.
    aliases: tuple[str, ...] = ()


class LinkNamer(Protocol):
    """A function that returns the name by which a link leads to a draft's memory."""

    def __call__(self, target: Draft, *, has_namesake: bool) -> str: ...


class Vault:
    """A folder's notes, for resolving links as Obsidian does.

    A link is tried as a path, then as a file name, the nearest first. Aliases and titles come last.
    """

    def __init__(self, root: Path, notes: Sequence[Note]) -> None:
        self._root = _path_key(str(root))
        self._by_path = {_path_key(str(note.path)): note for note in notes}
        self._paths_by_name: dict[str, list[str]] = {}
        self._paths_by_alias: dict[str, list[str]] = {}
        for path, note in self._by_path.items():
            self._paths_by_name.setdefault(os.path.basename(path), []).append(path)
            for alias in (*note.aliases, note.draft.title):
                self._paths_by_alias.setdefault(_path_key(alias), []).append(path)
        self._titles = Counter(_path_key(note.draft.full_title) for note in notes)

    def relink(self, path: Path, text: str, name_of: LinkNamer) -> str:
        """Return a note's text with each link to another note as a wikilink that `name_of` has named."""
        if "[" not in text:
            return text
        folder = _path_key(f"{path.parent}/.").removesuffix("/.")
        definitions = {
            found["reference"].casefold(): found["bracketed"] or found["address"]
            for found in _DEFINITION.finditer(mask_code(text) if "]:" in text else "")
        }
        # A bare bar would end a table's cell.
        bar = r"\|" if re.search(r"(?m)^\|[-:| ]+$", text) else "|"

        def name(note: Note) -> str:
            return name_of(note.draft, has_namesake=self._titles[_path_key(note.draft.full_title)] > 1)

        def rewrite(group: Callable[[str | int], str]) -> str:
            if written := group("name").strip():
                note = self._find(written.removeprefix("memory://"), folder, is_wikilink=True)
                if note is None or name(note).lower() == written.lower():
                    return group(0)
                label = group("label") or written + group("heading")
                return _wikilink(name(note), group("heading"), group("bar") or bar, label)
            reference = (group("reference") or group("words")).casefold()
            address = group("bracketed") or group("address") or definitions.get(reference, "")
            file, sign, heading = address.partition("#")
            if not file or _URL.match(file):
                return group(0)
            note = self._find(unquote(file), folder, is_wikilink=False)
            if note is None:
                return group(0)
            return _wikilink(name(note), sign + unquote(heading), bar, group("words"))

        return sub_in_prose(_LINK, rewrite, text)

    def _find(self, written: str, folder: str, *, is_wikilink: bool) -> Note | None:
        name = _path_key(written)
        relative, from_root = os.path.normpath(f"{folder}/{name}"), os.path.normpath(f"{self._root}/{name}")
        if name.startswith(("./", "../")):
            return self._by_path.get(relative)
        exact = (from_root, relative) if is_wikilink or name.startswith("/") else (relative, from_root)
        ending = f"/{name.lstrip('/')}"
        paths = (
            [path for path in exact if path in self._by_path][:1]
            or [path for path in self._paths_by_name.get(os.path.basename(name), ()) if path.endswith(ending)]
            or (self._paths_by_alias.get(name, []) if is_wikilink else [])
        )
        nearest = min(paths, key=lambda path: (not path.startswith(f"{folder}/"), path.count("/")), default=None)
        return self._by_path[nearest] if nearest else None


def _path_key(path: str) -> str:
    """Return a path as it is compared. macOS stores accents apart from their letters."""
    return _SUFFIX.sub("", unicodedata.normalize("NFC", path).lower())


def _wikilink(name: str, heading: str, bar: str, label: str) -> str:
    heading = heading if len(heading) <= MAX_LINK_PART and not re.search(r"[][|\n]", heading) else ""
    if len(label) > MAX_LINK_PART or re.search(r"[][`\n]", label):
        return f"{label} ([[{name}{heading}]])"
    return f"[[{name}{heading}{bar}{label}]]" if label else f"[[{name}{heading}]]"
