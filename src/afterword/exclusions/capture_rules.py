"""A repository's .afterword.toml: its project's name, and what may be captured there."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from afterword.exclusions import command_paths
from afterword.exclusions.patterns import Patterns
from afterword.model.errors import Invalid
from afterword.support.files import signature
from afterword.support.settings import read_toml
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


class _Capture(Struct, frozen=True, forbid_unknown_fields=True):
    enabled: bool = True
    exclude: tuple[str, ...] | str = ()
    allow: tuple[str, ...] | str | None = None


class RulesFile(Struct, frozen=True, forbid_unknown_fields=True):
    project: str = ""
    capture: _Capture = _Capture()


class _PlacedRulesFile(RulesFile, frozen=True):
    # Where it lies. In a linked worktree, that is not where its relative patterns count from.
    folder: str = ""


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
        written = msgspec.convert(read_toml(path), RulesFile)
    except ValueError as error:
        raise Invalid(
            f"{path}: {error}.", fix="It takes `project`, and under [capture] `enabled`, `exclude` and `allow`."
        ) from error
    try:
        _compiled(written.capture, str(path.parent))
    except (ValueError, re.error) as error:
        raise Invalid(f"{path}: {error}.", fix="Patterns are written as in .gitignore.") from error
    return _PlacedRulesFile(**asdict(written), folder=str(path.parent))


@lru_cache(maxsize=256)
def _compiled(capture: _Capture, folder: str) -> tuple[Patterns, Patterns | None]:
    """Return what is excluded, and what is allowed if there is a list of that."""
    excluded = Patterns((*DEFAULT_EXCLUDES, *_listed(capture.exclude)), folder)
    return excluded, None if capture.allow is None else Patterns(_listed(capture.allow), folder)


def _listed(patterns: tuple[str, ...] | str) -> tuple[str, ...]:
    return (patterns,) if isinstance(patterns, str) else patterns


class CaptureRules:
    """The rules that hold in one folder. Each file's patterns count from the folder that it is in."""

    def __init__(self, folder: str, files: Sequence[tuple[str, RulesFile]]) -> None:
        self._folder = folder
        self._files = [
            (base, *_compiled(rules.capture, rules.folder if isinstance(rules, _PlacedRulesFile) else base))
            for base, rules in files
        ] or [(folder, *_compiled(_Capture(), "/"))]
        self._rules_in = cache(rules_in)
        # Those that have a rules file.
        self.folders = [base for base, _ in files]
        self.has_files = bool(files)
        self.enabled = all(rules.capture.enabled for _, rules in files)

    def forbids(self, path: str) -> bool:
        """By its own name or that of the file it links to, under these rules or those where it lies."""
        absolute = self.absolute(path)
        return any(
            not rules.enabled or rules._excludes(name) or rules._is_unlisted(name)
            for name in {absolute, os.path.realpath(absolute)}
            for rules in (self, *filter(lambda there: there.has_files, [self._rules_in(os.path.dirname(name))]))
        )

    def forbids_word(self, word: str) -> bool:
        """A word may be no path at all, so the allowlist applies only if it names a file."""
        path = self.absolute(word)
        return self._excludes(path) or (os.path.isfile(path) and self.forbids(path))

    def forbids_file(self, word: str) -> bool:
        """Return whether there is such a file, and it is forbidden."""
        return os.path.isfile(self.absolute(word)) and self.forbids(word)

    def forbids_command(self, command: str, workdir: str = "") -> bool:
        """Return whether a command names a forbidden file, or is too long or too wide to be checked."""
        if len(command) <= MAX_CHECKED_COMMAND:
            command = command_paths.resolved(command)
        if len(command) > MAX_CHECKED_COMMAND:
            return True
        folders = [self.absolute(os.path.join(workdir, folder)) for folder in command_paths.folders_of(command)]
        named, mentioned = command_paths.words_of(command)
        others = [folder for folder in folders if folder != self._folder]
        if any(map(self._excludes, folders)) or not all(self._rules_in(folder).enabled for folder in others):
            return True
        if any(self.forbids_word(_joined(folder, word)) for folder in folders for word in named):
            return True
        # A path in `git show HEAD:a/b`, or after a variable, counts from the repository's root.
        paths = {_joined(folder, word) for folder in folders for word in mentioned}
        paths |= {_joined(base, word) for base in self.folders if base not in folders for word in named if "/" in word}
        try:
            return any(map(self.forbids_file, chain(paths, command_paths.globbed(command, folders))))
        except command_paths.TooManyFiles:
            return True

    def absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._folder, os.path.expanduser(possible_path(path))))

    def _excludes(self, path: str) -> bool:
        return any(excluded.match(base, path) for base, excluded, _ in self._files)

    def _is_unlisted(self, path: str) -> bool:
        return any(allowed is not None and not allowed.match(base, path) for base, _, allowed in self._files)


def _joined(folder: str, word: str) -> str:
    return word if word.startswith("~/") else os.path.join(folder, word)
