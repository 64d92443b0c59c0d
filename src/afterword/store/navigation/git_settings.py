"""What the wiki's repository must know of indexes: which it is to ignore, and how to merge the others."""

import re
from pathlib import Path

from afterword.store.git_state import common_git_folder
from afterword.store.history import History
from afterword.store.navigation.generated import INDEX, MERGE_DRIVER
from afterword.support.files import remove_drafts, write_atomically

_DRIVER = "afterword-index"
_EXCLUDE = "info/exclude"
# It tells our lines from the person's.
_COMMENT = "# Afterword: it names personal pages."
_IGNORED = re.compile(rf"{_COMMENT}\n/(.*)\n")
_PATTERN_SIGN = re.compile(r"[\\*?\[]")


class GitSettings:
    """The settings of one wiki's repository. They are in `.git`, so that none is committed."""

    def __init__(self, wiki: Path, history: History) -> None:
        self._wiki, self._history = wiki, history
        remove_drafts(common_git_folder(wiki) / "info")

    def has_remote(self) -> bool:
        return '[remote "' in self._read("config")

    def is_tracked(self, path: str) -> bool:
        self._history.repair()
        return bool(self._history.git("ls-files", "--", path))

    def set_ignored(self, path: str, *, is_ignored: bool) -> None:
        """Keep a file out of `git add --all`, or stop doing so."""
        pattern = _PATTERN_SIGN.sub(r"\\\g<0>", path)
        self._set_lines(_EXCLUDE, f"{_COMMENT}\n/{pattern}\n", is_wanted=is_ignored)

    def forget_missing(self) -> None:
        """Stop ignoring the files that are gone, so that a purged project's name does not stay behind."""
        for found in _IGNORED.finditer(self._read(_EXCLUDE)):
            if not (self._wiki / re.sub(r"\\(.)", r"\1", found[1])).exists():
                self._set_lines(_EXCLUDE, found[0], is_wanted=False)

    def keep_ours_in_merges(self) -> None:
        """Have git keep our side of an index, so that two machines' indexes never conflict. It is written again."""
        if f'[merge "{_DRIVER}"]' not in self._read("config"):
            self._history.repair()
            self._history.git("config", f"merge.{_DRIVER}.driver", MERGE_DRIVER)
        self._set_lines("info/attributes", f"{INDEX} merge={_DRIVER}\n", is_wanted=True)

    def _set_lines(self, name: str, lines: str, *, is_wanted: bool) -> None:
        """Add the lines to one of git's files, or take them out of it."""
        if (lines in self._read(name)) != is_wanted:
            self._history.repair()
            old = self._read(name)
            new = "\n".join([*old.splitlines(), lines]) if is_wanted else old.replace(lines, "")
            write_atomically(common_git_folder(self._wiki) / name, new.encode(errors="surrogateescape"))

    def _read(self, name: str) -> str:
        try:
            return (common_git_folder(self._wiki) / name).read_text("utf-8", "surrogateescape")
        except (FileNotFoundError, NotADirectoryError):
            return ""
