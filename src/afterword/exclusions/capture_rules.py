"""Reads a repository's .afterword.toml, and decides which paths and commands its rules forbid capturing."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import chain
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from afterword.exclusions import command_paths
from afterword.exclusions.patterns import Patterns
from afterword.model.errors import Invalid
from afterword.support.files import signature
from afterword.support.settings import read_toml
from afterword.support.typed_values import convert_fields
from afterword.text.strings import possible_path

FILE_NAME = ".afterword.toml"
DEFAULT_EXCLUDES = (
    *(".env", ".env.*", "*.env", ".envrc", "!.env.example", "!.env.sample", "!.env.template"),
    *("!process.env", "!import.meta.env"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.kdbx", "*.tfvars", "*.tfstate"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".ssh/", ".gnupg/", "**/.aws/credentials", "**/.kube/config"),
    *(".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials"),
)
MAX_CHECKED_COMMAND = 100_000
_MAX_CACHED_WORDS = 2_000


class _CaptureSection(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[capture]` table of a rules file."""

    enabled: bool = True
    exclude: tuple[str, ...] | str = ()
    allow: tuple[str, ...] | str | None = None


class RulesFile(Struct, frozen=True, forbid_unknown_fields=True):
    """The content of an .afterword.toml."""

    project: str = ""
    capture: _CaptureSection = _CaptureSection()


class _LocatedRulesFile(RulesFile, frozen=True):
    """A rules file that was read from disk, with its folder."""

    # Where it lies. In a linked worktree, that is not where its relative patterns count from.
    folder: str = ""


def folder_and_parents(folder: str) -> Iterator[str]:
    """Yield the folder and each folder above it."""
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        folder = parent
        yield folder


def rules_files(folder: str) -> list[tuple[str, RulesFile]]:
    """Return the rules files in the folder and above it, each with its folder, nearest first.

    Raises Invalid rather than guess at what a faulty one means.
    """
    return [(each, rules) for each in folder_and_parents(folder) if (rules := rules_file_in(each))]


def rules_in(folder: str) -> "CaptureRules":
    """Return the rules that hold in a folder."""
    return CaptureRules(folder, rules_files(folder))


def rules_file_in(folder: str) -> RulesFile | None:
    """Return the folder's own rules file, if it has one."""
    path = f"{folder}/{FILE_NAME}"
    found = signature(path)
    return _read_rules_file(Path(path), found) if found else None


@lru_cache(maxsize=256)
def _read_rules_file(path: Path, _signature: tuple[int, ...]) -> RulesFile:
    """Read and validate a rules file. The signature is only there to make the cache notice a change."""
    try:
        written = RulesFile(**convert_fields(read_toml(path), RulesFile))
    except ValueError as error:
        raise Invalid(
            f"{path}: {error}.", fix="It takes `project`, and under [capture] `enabled`, `exclude` and `allow`."
        ) from error
    try:
        _compile_patterns(written.capture, str(path.parent))
    except (ValueError, re.error) as error:
        raise Invalid(f"{path}: {error}.", fix="Patterns are written as in .gitignore.") from error
    return _LocatedRulesFile(**asdict(written), folder=str(path.parent))


@lru_cache(maxsize=256)
def _compile_patterns(capture: _CaptureSection, folder: str) -> tuple[Patterns, Patterns | None]:
    """Return what is excluded, and what is allowed if there is a list of that."""
    excluded = Patterns((*DEFAULT_EXCLUDES, *_as_tuple(capture.exclude)), folder)
    return excluded, None if capture.allow is None else Patterns(_as_tuple(capture.allow), folder)


def _as_tuple(patterns: tuple[str, ...] | str) -> tuple[str, ...]:
    return (patterns,) if isinstance(patterns, str) else patterns


class CaptureRules:
    """The rules that hold in one folder. Each file's patterns count from the folder that it is in.

    They remember what they have seen on the disk, so each hook call or transcript gets new ones.
    """

    def __init__(self, folder: str, files: Sequence[tuple[str, RulesFile]]) -> None:
        self._folder = folder
        self._prefix = folder_prefix(folder)
        self._rules_in = cache(rules_in)
        self._real_folder = cache(os.path.realpath)
        self._word_verdicts: dict[str, bool] = {}
        # The folders that have a rules file.
        self.folders = [base for base, _ in files]
        self.sources = list(files)
        self.has_files = bool(files)
        self.enabled = all(rules.capture.enabled for _, rules in files)

    @cached_property
    def _files(self) -> list[tuple[str, Patterns, Patterns | None]]:
        """Each file's folder, what it excludes, and what it allows. Many callers never look at a path."""
        return [
            (base, *_compile_patterns(rules.capture, rules.folder if isinstance(rules, _LocatedRulesFile) else base))
            for base, rules in self.sources
        ] or [(self._folder, *_compile_patterns(_CaptureSection(), "/"))]

    def forbids(self, path: str) -> bool:
        """Return whether a file may not be captured.

        Its own name counts and that of the file it links to, under these rules and under those of the folder where it
        lies.
        """
        absolute = self.absolute(path)
        for name in {absolute, self._real_path(absolute)}:
            local_rules = self._rules_in(os.path.dirname(name))
            if self._rejects(name) or (local_rules.has_files and local_rules._rejects(name)):
                return True
        return False

    def forbids_word(self, word: str) -> bool:
        """Return whether a word names a forbidden path.

        A word may be no path at all, so the allowlist applies only if it names a file.
        """
        verdict = self._word_verdicts.get(word)
        if verdict is None:
            path = self.absolute(word)
            verdict = self._excludes(path) or (_is_file(path) and self.forbids(path))
            if len(self._word_verdicts) < _MAX_CACHED_WORDS:
                self._word_verdicts[word] = verdict
        return verdict

    def forbids_file(self, word: str) -> bool:
        """Return whether there is such a file, and it is forbidden."""
        return _is_file(self.absolute(word)) and self.forbids(word)

    def forbids_command(self, command: str, workdir: str = "") -> bool:
        """Return whether a command names a forbidden file, or is too long or too wide to be checked."""
        if len(command) <= MAX_CHECKED_COMMAND:
            command = command_paths.resolve_command(command)
        if len(command) > MAX_CHECKED_COMMAND:
            return True
        folders = [self.absolute(os.path.join(workdir, folder)) for folder in command_paths.folders_of(command)]
        named, mentioned = command_paths.words_of(command)
        others = [folder for folder in folders if folder != self._folder]
        if any(map(self._excludes, folders)) or not all(self._rules_in(folder).enabled for folder in others):
            return True
        if any(self.forbids_word(_join_path(folder, word)) for folder in folders for word in named):
            return True
        # A path in `git show HEAD:a/b`, or after a variable, counts from the repository's root.
        paths = {_join_path(folder, word) for folder in folders for word in mentioned}
        paths |= {
            _join_path(base, word) for base in self.folders if base not in folders for word in named if "/" in word
        }
        try:
            return any(map(self.forbids_file, chain(paths, command_paths.glob_matches(command, folders))))
        except command_paths.TooManyFiles:
            return True

    def absolute(self, path: str) -> str:
        """Return a path as an absolute one, counted from these rules' folder."""
        path = possible_path(path)
        if path.startswith("~"):
            path = os.path.expanduser(path)
        return os.path.normpath(path if path.startswith("/") else self._prefix + path)

    def _real_path(self, path: str) -> str:
        """Return a normalised absolute path without links. Most files share their folder with an earlier one."""
        folder, _, name = path.rpartition("/")
        if not folder.strip("/") or os.path.islink(path):
            return os.path.realpath(path)
        return folder_prefix(self._real_folder(folder)) + name

    def _rejects(self, path: str) -> bool:
        """Return whether these rules alone forbid an absolute path."""
        return not self.enabled or self._excludes(path) or self._is_unlisted(path)

    def _excludes(self, path: str) -> bool:
        return any(excluded.match(base, path) for base, excluded, _ in self._files)

    def _is_unlisted(self, path: str) -> bool:
        """Return whether a rules file has an allowlist that the path is not on."""
        return any(allowed is not None and not allowed.match(base, path) for base, _, allowed in self._files)


def folder_prefix(folder: str) -> str:
    """Return what `os.path.join` would put before a name. That is too slow for each word of each output."""
    return folder if not folder or folder.endswith("/") else f"{folder}/"


def _join_path(folder: str, word: str) -> str:
    return word if word.startswith(("~/", "/")) else folder_prefix(folder) + word


def _is_file(path: str) -> bool:
    # Most words name nothing, and `access` says so without the cost of an exception.
    return os.access(path, os.F_OK) and os.path.isfile(path)
