"""Takes out of a tool's output what a search, a listing or a diff printed from forbidden files."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from afterword.exclusions.capture_rules import CaptureRules, folder_prefix
from afterword.text.lazy_regex import lazy_regex

# `path:text` or `path:12:text`, perhaps after a revision as in `git grep`; and `path-12-text` for the lines around.
_BEFORE_COLON = lazy_regex(r"\s*([^:]{1,300}):(?:([^:]{1,300}):)?")
_NUMBER_BETWEEN_DASHES = lazy_regex(r"-(?=\d+-)")
# A path on a line of its own, as `ls`, `tree`, `git status`, `head` and agents' search tools print it.
_HEADING = lazy_regex(
    r"(?:==> |--- |#+ |File: |[ \t│├└─]*+(?:[?MAD]{1,2} +|(?:modified|new file|deleted): +)?)"
    r"(?=[^:]*+:?\Z)([^:]{1,300}?)(?: <==| ---|:)?"
)
_MAX_WORDS_IN_NAME = 6
_NUMBERED = lazy_regex(r"[>\s]*+(?:L|Line )?\d+ ?[:|-]")
_PATH_IN_JSON = lazy_regex(r'"(?:path|file\w{0,5}|\w{0,10}[pP]ath)": ?(?:\{"text":)?"([^"\n]{1,300})"')
_DIFF_START = lazy_regex(
    r"(?:diff (?:-\S+ )+|Index: |\*\*\* (?:Add|Update|Delete) File: |(?:Added|Modified|Removed) \w+ file )(.{1,700}?):?"
)
_MAY_START_DIFF = lazy_regex(r"\n(?:---|\*\*\*|diff|Index:|Added|Modified|Removed) ")
_COMMIT = lazy_regex(r"commit [0-9a-f]{7,64}\b")
# Where an agent left out the middle of an output, and with it perhaps a diff's header.
_GAP = lazy_regex(r"(?i)(?:\.\.\.|…|\[).{0,40}(?:truncated|omitted|left out)")


class OutputFilter:
    """Removes the content of forbidden files from a tool's output."""

    def __init__(self, rules: CaptureRules, folders: Sequence[str] = ("",)) -> None:
        """Take the rules, and the folders that a printed path may be relative to besides those of the rules files."""
        self._rules = rules
        self._prefixes = list(dict.fromkeys(map(folder_prefix, [*folders, *rules.folders])))
        self._verdicts: dict[str, bool] = {}

    def apply(self, output: str, *, is_diff: bool = False, is_cut: bool = False) -> str:
        """Return the lines that may be kept. With `is_diff`, changes are kept only below a header with their file.

        With `is_cut`, the diff's beginning may be missing.
        """
        if any(map(self._is_forbidden, _PATH_IN_JSON.findall(output))):
            return ""
        lines = output.split("\n")
        if is_diff or is_cut or _MAY_START_DIFF.search(f"\n{output}"):
            lines = list(self._without_diffs(lines, is_diff, is_cut))
        return "\n".join(self._without_sections(self._without_matches(lines)))

    def _without_matches(self, lines: list[str]) -> list[str]:
        """Return the lines without those that begin with a forbidden path, and the numbered lines that follow one."""
        names = {name for line in set(lines) for name in _leading_names(line) if self._is_forbidden(name)}
        if not names:
            return lines
        starts = tuple(name + mark for name in names for mark in ":-")
        kept = []
        is_inside = False
        for line in lines:
            text = line.lstrip()
            is_own = text.startswith(starts) or text.partition(":")[2].startswith(starts)
            is_inside = is_own or (is_inside and bool(_NUMBERED.match(line)))
            if not is_inside:
                kept.append(line)
        return kept

    def _without_sections(self, lines: list[str]) -> Iterator[str]:
        """Yield the lines without each forbidden path that stands alone, and what is printed below it."""
        is_inside = ends_at_blank = False
        for line, following in zip(lines, [*lines[1:], ""], strict=False):
            is_framed = line.startswith(("==> ", "--- ")) and line.endswith((" <==", " ---"))
            name = _heading_name(line, following, is_framed=is_framed)
            if name and (is_framed or ends_at_blank or not is_inside):
                is_path = is_framed or ("/" in name and " " not in name) or _NUMBERED.match(following)
                if self._is_forbidden(name) and (is_path or self._exists(name)):
                    is_inside, ends_at_blank = True, not is_framed
                elif is_framed or (is_inside and self._exists(name)):
                    is_inside = False
            elif ends_at_blank and line in ("", "---"):
                is_inside = False
            if not is_inside:
                yield line

    def _without_diffs(self, lines: list[str], is_diff: bool, is_cut: bool) -> Iterator[str]:
        """Yield the lines without the diffs of forbidden files, and without changes whose file is unknown."""
        is_forbidden = False
        is_nameless = is_cut or (is_diff and _starts_without_header(lines))
        for line, following in zip(lines, [*lines[1:], ""], strict=True):
            if paths := _diffed_paths(line, following):
                is_forbidden = self._forbids_diff(paths)
                is_nameless = False
            elif _COMMIT.match(line):
                is_forbidden = is_nameless = False
            elif is_diff and _GAP.match(line):
                is_nameless = True
            if not (is_forbidden or (is_nameless and line.startswith(("+", "-", " ", "@@")))):
                yield line

    def _forbids_diff(self, paths: list[str]) -> bool:
        """Return whether a diff's header names a forbidden file.

        A path may have a folder such as `a/` before it, and the file may be gone.
        """
        names = {name for path in paths for name in (path, path.partition("/")[2]) if name and path != "/dev/null"}
        placed = (path for name in names for path in self._places(name))
        return any(map(self._is_forbidden, names)) or all(map(self._rules.forbids, placed))

    def _is_forbidden(self, name: str) -> bool:
        if name not in self._verdicts:
            self._verdicts[name] = self._forbids(name)
        return self._verdicts[name]

    def _forbids(self, name: str) -> bool:
        name = _unquoted(name)
        # With a space, it is more likely a sentence that ends in something like a file's name.
        forbids = self._rules.forbids_file if " " in name and "/" not in name else self._rules.forbids_word
        return any(map(forbids, self._places(name)))

    def _exists(self, name: str) -> bool:
        return any(os.path.lexists(self._rules.absolute(path)) for path in self._places(name))

    def _places(self, name: str) -> list[str]:
        """Return the paths that a printed name may stand for."""
        return [name] if name.startswith("/") else [prefix + name for prefix in self._prefixes]


def _heading_name(line: str, following: str, *, is_framed: bool) -> str:
    """Return the name in a line that may be a path on its own, or an empty string."""
    if not 0 < len(line) <= 320 or _NUMBERED.match(line):
        return ""
    # Asking the disk about each line of prose would slow every hook.
    if not is_framed and len(line.split()) > _MAX_WORDS_IN_NAME and not _NUMBERED.match(following):
        return ""
    heading = _HEADING.fullmatch(line)
    return heading[1] if heading else ""


def _leading_names(line: str) -> Iterator[str]:
    """Yield what may be the path at the start of a search's line."""
    if ":" in line and (listed := _BEFORE_COLON.match(line)):
        yield from filter(None, listed.groups())
    if not _NUMBER_BETWEEN_DASHES.search(line):
        return
    start = line[:300].lstrip()
    for dash in islice(_NUMBER_BETWEEN_DASHES.finditer(start), 5):
        yield start[: dash.start()]


def _diffed_paths(line: str, following: str) -> list[str]:
    """Return the paths in a diff's header, or none if the line is no header."""
    if (line[:4], following[:4]) in (("--- ", "+++ "), ("*** ", "--- ")) and not line.endswith("****"):
        return [_unquoted(each[4:704].partition("\t")[0]) for each in (line, following)]
    if not (start := _DIFF_START.fullmatch(line)):
        return []
    # Two paths, either of which may have spaces.
    sides = re.split(r' (?="?[a-z]/)', start[1], maxsplit=1)
    return [_unquoted(side) for side in (sides if len(sides) == 2 else [start[1], *start[1].split()[-2:]])]


def _unquoted(path: str) -> str:
    """Return a path without git's quoting.

    Git quotes a path with unusual characters, and writes their bytes in octal.
    """
    if not path.startswith('"'):
        return path
    escaped = path.strip('"').encode(errors="replace")
    return re.sub(rb"\\([0-3][0-7]{2})", lambda byte: bytes([int(byte[1], 8)]), escaped).decode(errors="replace")


def _starts_without_header(lines: list[str]) -> bool:
    """Return whether a change comes before any header, as after `git diff | tail`."""
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if _diffed_paths(line, following):
            return False
        if line.startswith(("+", "-")) and line.strip("-"):
            return True
    return False
