"""A repository's .afterword.toml: its project's name, and what may be captured there."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct
from pathspec import GitIgnoreSpec

from afterword.files import signature
from afterword.model import shell
from afterword.model.errors import Invalid
from afterword.model.text import possible_path, well_formed
from afterword.settings import read_toml

FILE_NAME = ".afterword.toml"
DEFAULT_EXCLUDES = (
    *(".env", ".env.*", "*.env", ".envrc", "!.env.example", "!.env.sample", "!.env.template"),
    *("!process.env", "!import.meta.env"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.kdbx", "*.tfvars", "*.tfstate"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".ssh/", ".gnupg/", "**/.aws/credentials", "**/.kube/config"),
    *(".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials"),
)
_PATH_LIKE = re.compile(r"""[^\s'"`;|&<>()=,:]+""")
_QUOTED = re.compile(r"""(['"])([^'"\n]{1,300})\1""")
# These hand a file to a program without printing it.
_LOADED = re.compile(r"(?:(?:^|[;&|\n(] *)(?:source|\.) +|--env-file[ =]|\bcp \S+\.(?:example|sample|template) )\S+")
_LISTED_PATH = re.compile(r"([^\s:]{1,300}?)(?::|-\d+-)")
_NUMBERED = re.compile(r"\d+[:-]")
_GROUP_NAME = r"\(\?P<\w+>"
_MOST_EXPANDED = 200
_DIFF_START = re.compile(r"diff --git \S+ (?:\w/)?(.+)")


class _Capture(Struct, frozen=True, forbid_unknown_fields=True):
    enabled: bool = True
    exclude: tuple[str, ...] = ()
    allow: tuple[str, ...] | None = None


class RulesFile(Struct, frozen=True, forbid_unknown_fields=True):
    project: str = ""
    capture: _Capture = _Capture()


def upward(folder: str) -> Iterator[str]:
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


def rules_files(folder: str) -> list[tuple[str, RulesFile]]:
    """Those in the folder and above it, nearest first. Raises Invalid rather than guess at one."""
    return [(each, rules) for each in upward(folder) if (rules := rules_file_in(each))]


def rules_in(folder: str) -> "CaptureRules":
    return CaptureRules(folder, rules_files(folder))


def rules_file_in(folder: str) -> RulesFile | None:
    path = f"{folder}/{FILE_NAME}"
    return _read(Path(path), found) if (found := signature(path)) else None


@lru_cache(maxsize=256)
def _read(path: Path, _signature: tuple[int, ...]) -> RulesFile:
    try:
        rules = msgspec.convert(read_toml(path), RulesFile)
        for patterns in (DEFAULT_EXCLUDES + rules.capture.exclude, rules.capture.allow or ()):
            _spec(patterns)
    except (ValueError, re.error) as error:
        raise Invalid(
            f"{path}: {error}.", fix="It takes `project`, and under [capture] `enabled`, `exclude` and `allow`."
        ) from error
    return rules


@lru_cache(maxsize=64)
def _spec(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    if not _is_intricate(patterns):
        return GitIgnoreSpec.from_lines(patterns, backend="simple")
    import re2

    try:
        return GitIgnoreSpec.from_lines(patterns, backend="re2")
    except re2.error as error:
        raise ValueError("its patterns are too intricate") from error


def _is_intricate(patterns: tuple[str, ...]) -> bool:
    """Python's engine can take years over `*a*a*a*a*a*a*a*a*b`, and no other thread runs meanwhile."""
    return any(pattern.count("*") - pattern.count("**/") > 2 for pattern in patterns)


@lru_cache(maxsize=4096)
def _may_exclude(patterns: tuple[str, ...], path: str) -> bool:
    """Without a look at the disk. Nearly every word of a command ends here."""
    if _is_intricate(patterns):
        return True
    matches = _any_of(DEFAULT_EXCLUDES + patterns).search
    return bool(matches(path) or matches(f"{path}/"))


@lru_cache(maxsize=64)
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    sources = (pattern.regex.pattern for pattern in _spec(patterns).patterns if pattern.include and pattern.regex)
    return re.compile("|".join(f"(?:{re.sub(_GROUP_NAME, '(?:', source)})" for source in sources))


class CaptureRules:
    """The rules that hold in one folder. Each file's patterns count from the folder that it is in."""

    def __init__(self, folder: str, files: Sequence[tuple[str, RulesFile]]) -> None:
        self._folder = folder
        self._files = [(base, rules.capture) for base, rules in files] or [(folder, _Capture())]
        self.has_files = bool(files)
        self.enabled = all(capture.enabled for _, capture in self._files)

    def forbids(self, path: str) -> bool:
        """By its own name or that of the file it links to, under these rules or those where it lies."""
        absolute = self._absolute(path)
        return any(
            not rules.enabled or rules._excludes(name) or rules._is_unlisted(name)
            for name in {absolute, os.path.realpath(absolute)}
            for rules in (self, *filter(lambda there: there.has_files, [rules_in(os.path.dirname(name))]))
        )

    def forbids_command(self, command: str) -> bool:
        command = _LOADED.sub(" ", command[:8000])
        quoted = [text for _, text in _QUOTED.findall(command)]
        # In a commit message or a sed script, `item.key` is no file unless there is one of that name.
        prose = [text for text in quoted if " " in text or text.startswith(("s/", "s|"))]
        plain = _QUOTED.sub(lambda match: " " if match[2] in prose else match[0], command)
        folders = {"", *(call.folder for call in shell.calls(command))} if "cd " in command else {""}
        named = {os.path.join(folder, word) for folder in folders for word in _PATH_LIKE.findall(plain)}
        mentioned = {
            os.path.join(f, word) for f in folders for text in prose for word in (text, *_PATH_LIKE.findall(text))
        }
        # One level only: a pattern is expanded on a hook's time.
        patterns = [word for word in named if "*" in os.path.basename(word) and "*" not in os.path.dirname(word)]
        mentioned |= {path for word in patterns for path in islice(glob.iglob(self._absolute(word)), _MOST_EXPANDED)}
        return any(map(self._forbids_word, named)) or any(map(self._forbids_file, mentioned))

    def filter_output(self, output: str) -> str:
        """Without the lines that a search or a diff printed from forbidden files."""
        lines = output.split("\n")
        names = {listed[1] for line in lines if (listed := _LISTED_PATH.match(line))}
        forbidden = tuple(name + mark for name in names if self._forbids_word(name) for mark in ":-")
        kept, in_diff, under_heading = [], False, False
        for line, following in zip(lines, [*lines[1:], ""], strict=True):
            if diff := _DIFF_START.match(line):
                in_diff = self.forbids(diff[1])
            is_heading = _NUMBERED.match(following) and not _NUMBERED.match(line) and 0 < len(line) < 300
            under_heading = bool(line) and (under_heading or bool(is_heading and self._forbids_word(line)))
            if not (in_diff or under_heading or line.startswith(forbidden)):
                kept.append(line)
        return "\n".join(kept)

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._folder, os.path.expanduser(possible_path(path))))

    def _forbids_word(self, word: str) -> bool:
        """A word may be no path at all, so the allowlist applies only if it names a file."""
        path = self._absolute(word)
        return self._excludes(path) or (os.path.isfile(path) and self.forbids(word))

    def _forbids_file(self, word: str) -> bool:
        return os.path.isfile(self._absolute(word)) and self.forbids(word)

    def _excludes(self, path: str) -> bool:
        return any(_may_exclude(capture.exclude, _inside(base, path)) for base, capture in self._files) and any(
            _spec(DEFAULT_EXCLUDES + capture.exclude).match_file(_seen_from(base, path))
            for base, capture in self._files
        )

    def _is_unlisted(self, path: str) -> bool:
        return any(
            capture.allow is not None and not _spec(capture.allow).match_file(_seen_from(base, path))
            for base, capture in self._files
        )


def _seen_from(base: str, path: str) -> str:
    return well_formed(_inside(base, path)) + ("/" if os.path.isdir(path) else "")


def _inside(base: str, path: str) -> str:
    """A path outside `base` can match only the patterns that match at any depth."""
    inside = path.removeprefix(base.rstrip("/") + "/")
    return inside if inside != path else f"outside{path}"
