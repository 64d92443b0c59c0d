"""A repository's .afterword.toml: its project's name, and what may be captured there."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct
from pathspec import GitIgnoreSpec

from afterword.model.errors import Invalid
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
_LOADED = re.compile(r"(?:(?:^|[;&|\n(] *)(?:source|\.) +|--env-file[ =])\S+")
_LISTED_PATH = re.compile(r"([^\s:]{1,300}?)(?::|-\d+-)")
_DIFF_START = re.compile(r"diff --git \S+ (?:\w/)?(.+)")


class _Capture(Struct, frozen=True, forbid_unknown_fields=True):
    enabled: bool = True
    exclude: tuple[str, ...] = ()
    allow: tuple[str, ...] | None = None


class RulesFile(Struct, frozen=True, forbid_unknown_fields=True):
    project: str = ""
    capture: _Capture = _Capture()


def read_rules_file(path: Path) -> RulesFile:
    try:
        rules = msgspec.convert(read_toml(path), RulesFile)
        _spec(rules.capture.exclude + (rules.capture.allow or ()))
    except ValueError as error:
        raise Invalid(
            f"{path}: {error}.", fix="It takes `project`, and under [capture] `enabled`, `exclude` and `allow`."
        ) from error
    return rules


@lru_cache(maxsize=64)
def _spec(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(patterns, backend="simple")


class CaptureRules:
    """The rules that hold in one folder. Each file's patterns count from the folder that it is in."""

    def __init__(self, folder: str, files: Sequence[tuple[str, RulesFile]]) -> None:
        self._folder = folder
        self._files = [(base, rules.capture) for base, rules in files] or [(folder, _Capture())]
        self.enabled = all(capture.enabled for _, capture in self._files)

    def forbids(self, path: str) -> bool:
        """By its own name, or by that of the file it links to."""
        absolute = os.path.normpath(os.path.join(self._folder, path.replace("\0", "")))
        return any(self._excludes(name) or self._is_unlisted(name) for name in {absolute, os.path.realpath(absolute)})

    def forbids_command(self, command: str) -> bool:
        command = _LOADED.sub(" ", command[:8000])
        words = {*_PATH_LIKE.findall(command), *(quoted for _, quoted in _QUOTED.findall(command))}
        return any(self._forbids_word(word) for word in words)

    def filter_output(self, output: str) -> str:
        """Without the lines that a search or a diff printed from forbidden files."""
        verdicts: dict[str, bool] = {}
        kept, in_forbidden_diff = [], False
        for line in output.split("\n"):
            if diff := _DIFF_START.match(line):
                in_forbidden_diff = self.forbids(diff[1])
            name = listed[1] if (listed := _LISTED_PATH.match(line)) else ""
            if name and name not in verdicts:
                verdicts[name] = self._forbids_word(name)
            if not in_forbidden_diff and not verdicts.get(name):
                kept.append(line)
        return "\n".join(kept)

    def _forbids_word(self, word: str) -> bool:
        """A word may be no path at all, so the allowlist applies only if it names a file."""
        path = os.path.normpath(os.path.join(self._folder, word.replace("\0", "")))
        return self._excludes(path) or (os.path.isfile(path) and self.forbids(path))

    def _excludes(self, path: str) -> bool:
        return any(
            _spec(DEFAULT_EXCLUDES + capture.exclude).match_file(_seen_from(base, path))
            for base, capture in self._files
        )

    def _is_unlisted(self, path: str) -> bool:
        return any(
            capture.allow is not None and not _spec(capture.allow).match_file(_seen_from(base, path))
            for base, capture in self._files
        )


def _seen_from(base: str, path: str) -> str:
    """A path outside `base` can match only the patterns that match at any depth."""
    inside = path.removeprefix(base.rstrip("/") + "/")
    return (inside if inside != path else f"outside{path}") + ("/" if os.path.isdir(path) else "")
