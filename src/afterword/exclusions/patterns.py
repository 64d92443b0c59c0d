"""Matches paths against patterns as people type them, in any letter case."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from afterword.text.strings import well_formed

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_ALTERNATIVES = 256
_ALTERNATIVES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_HOME = re.compile(r"\A(?:\$HOME|\$\{HOME\})(?=/|\Z)")
_GROUP_NAME = re.compile(r"\(\?P<\w+>")
_UNSUPPORTED = (
    (re.compile(r"[\x00-\x1f]"), "has a line break or a control character; write / between folders"),
    (re.compile(r"\A(?:\$(?!HOME/)\w+|%\w+%)[/\\]|\$\{(?!HOME\})"), "has a variable; only ~ and $HOME are understood"),
    (re.compile(r"\A[A-Za-z]:[/\\]"), "has a drive letter; write the path as this system does"),
    (re.compile(r"\A\^|\$\Z|\||\.[*+]\\\.|[@+]\("), "is a regular expression or an extended glob; use * and {a,b}"),
    (re.compile(r"\{\w+\.\.\w+\}"), "has a range; list its values, as in {1,2,3}"),
)


class Patterns:
    """The patterns of one list in one rules file. As in .gitignore, the last that matches decides."""

    def __init__(self, typed: Iterable[str], folder: str) -> None:
        """Compile the patterns. Raises ValueError, which names the pattern, if one cannot be honoured."""
        relative: list[str] = []
        absolute: list[str] = []
        for pattern in typed:
            sign = "!" if pattern.lstrip().startswith("!") else ""
            for interpretation in _interpretations(pattern.strip().removeprefix("!").strip()):
                from_folder, from_root = _gitignore_lines(interpretation, folder)
                relative += [sign + fold_case(each) for each in from_folder]
                absolute += [sign + fold_case(each) for each in from_root]
        self._relative, self._absolute = _Spec(relative), _Spec(absolute)
        # Nearly every word of every command has none of these.
        literals = {_longest_literal(line) for line in (*relative, *absolute) if not line.startswith("!")}
        self._literals = re.compile("|".join(map(re.escape, sorted(literals))))

    def match(self, base: str, path: str) -> bool:
        """Return whether they match an absolute path, with relative patterns counted from `base`."""
        absolute = fold_case(path)
        if not self._literals.search(f"outside{absolute}"):
            return False
        inside = absolute.removeprefix(fold_case(base).rstrip("/") + "/")
        # A path outside `base` can match only the patterns that match at any depth.
        relative = inside if inside != absolute else f"outside{absolute}"
        if not (self._relative.may_match(relative) or self._absolute.may_match(absolute[1:])):
            return False
        end = "/" if os.path.isdir(path) else ""
        verdict = self._relative.verdict(relative + end)
        if inside != absolute and verdict is not None:
            return verdict or self._covers(base)
        by_whole_path = self._absolute.verdict(absolute[1:] + end)
        return bool(verdict if by_whole_path is None else by_whole_path)

    def _covers(self, base: str) -> bool:
        """Return whether an absolute pattern names `base` or a folder above it. Then nothing in it is taken back."""
        return bool(self._absolute.verdict(fold_case(base)[1:] + "/"))


class _Spec:
    """Compiled .gitignore lines, with a quick test that rules out most paths."""

    def __init__(self, lines: list[str]) -> None:
        from pathspec import GitIgnoreSpec  # Slow to import, and a session can start without it.

        self.may_match = lru_cache(maxsize=2048)(self._may_match)
        # Python's engine can take years over `*a*a*a*a*a*a*a*a*b`, and no other thread runs meanwhile.
        if any(line.count("*") - line.count("**/") > 2 for line in lines):
            self._spec = _re2_spec(lines)
            self._any = re.compile("")
            return
        self._spec = GitIgnoreSpec.from_lines(lines, backend="simple")
        sources = [each.regex.pattern for each in self._spec.patterns if each.include and each.regex]
        self._any = re.compile("|".join(f"(?:{_GROUP_NAME.sub('(?:', source)})" for source in sources) or "(?!)")

    def _may_match(self, path: str) -> bool:
        """Return False for most paths, quickly and without a look at the disk."""
        return bool(self._any.search(path) or self._any.search(f"{path}/"))

    def verdict(self, path: str) -> bool | None:
        """Return True if the last line that matches includes the path, False if it is negated, None if none matches."""
        return self._spec.check_file(path).include


def _longest_literal(line: str) -> str:
    """Return the longest text that each path has which a .gitignore line matches. It may be empty."""
    before_escapes = re.split(r"[\[\\]", line)[0]
    return max(re.split(r"[*?/\s]", before_escapes), key=len)


def _re2_spec(lines: list[str]) -> "GitIgnoreSpec":
    """Return the lines compiled for RE2, which matches in linear time."""
    import re2
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(lines, backend="re2")
    except re2.error as error:
        raise ValueError("its patterns are too intricate") from error


def fold_case(text: str) -> str:
    """Return the spelling that is compared. macOS tells apart neither letter case nor the two forms of an accent."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", well_formed(text)).lower()


def alternatives(text: str) -> list[str]:
    """Return what `*.{csv,xlsx}` stands for. Raises ValueError if that is too much."""
    done, waiting = [], [text]
    while waiting:
        each = waiting.pop()
        if group := _ALTERNATIVES.search(each):
            options = reversed(group[1].split(","))
            waiting += [each[: group.start()] + option.strip() + each[group.end() :] for option in options]
        else:
            done.append(each)
        if len(done) + len(waiting) > MAX_ALTERNATIVES:
            raise ValueError(f"the pattern {text!r} stands for more than {MAX_ALTERNATIVES} others")
    return done


def _interpretations(pattern: str) -> Iterator[str]:
    """Yield each thing that the person may have meant."""
    for unsupported, reason in _UNSUPPORTED:
        if unsupported.search(pattern):
            raise ValueError(f"the pattern {pattern!r} {reason}")
    if pattern.count("{") != pattern.count("}"):
        raise ValueError(f"the pattern {pattern!r} has a brace without its partner")
    for whole in alternatives(pattern):
        # Several patterns in one string, or a name with a comma.
        for part in filter(None, dict.fromkeys([whole, *map(str.strip, re.split("[,;]", whole))])):
            # A backslash separates folders on Windows, and escapes the next character in .gitignore.
            slashed = part.replace("\\", "/")
            yield slashed
            if re.search(r"\\[^\w.]", part) and not part.endswith("\\"):
                yield part
            # Routes in web frameworks have names such as [id].
            if "[" in slashed:
                yield re.sub(r"[\[\]]", r"\\\g<0>", slashed)


def _gitignore_lines(pattern: str, folder: str) -> tuple[list[str], list[str]]:
    """Return .gitignore lines for a pattern: those that count from `folder`, and those that count from /."""
    end = "/" if pattern.endswith("/") else ""
    expanded = os.path.expanduser(_HOME.sub("~", pattern))
    if expanded.startswith("~") and "/" in expanded.rstrip("/"):
        raise ValueError(f"the pattern {pattern!r} names a home folder that does not exist")
    normal = os.path.normpath(re.sub("/+", "/", expanded))
    if normal == "." or pattern == "/":
        return ["**"], []
    if not (normal.startswith(("/", "../")) or normal == ".."):
        is_anchored = pattern.startswith("./") or "/" in normal
        return [("/" if is_anchored else "**/") + normal + end], []
    # A leading slash is either the rules file's folder, as in .gitignore, or the root.
    from_folder = [normal + end] if pattern.startswith("/") else []
    from_root = []
    path = os.path.normpath(os.path.join(folder, normal))
    for name in dict.fromkeys([path, os.path.realpath(path)]):
        from_root.append("**" if name == "/" else name + end)
        # As a relative pattern, it holds in a linked worktree too.
        for base in {fold_case(folder), fold_case(os.path.realpath(folder))}:
            if fold_case(name).startswith(f"{base}/"):
                from_folder.append(fold_case(name).removeprefix(base) + end)
    return from_folder, from_root
