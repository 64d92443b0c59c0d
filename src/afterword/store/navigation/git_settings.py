"""What the wiki's repository must know of indexes: which it is to ignore, and how to merge the others."""

import re
from pathlib import Path

from afterword.store.git_state import common_git_folder
from afterword.store.history import History
from afterword.store.navigation.generated import INDEX, MERGE_DRIVER
from afterword.support.files import write_atomically

_DRIVER = "afterword-index"
_PATTERN_SIGN = re.compile(r"[\\*?\[]")


class GitSettings:
    """The settings of one wiki's repository. They are in `.git`, so that none is committed."""

    def __init__(self, wiki: Path, history: History) -> None:
        self._wiki, self._history = wiki, history

    def has_remote(self) -> bool:
        return any(line.lstrip().startswith("[remote ") for line in self._lines("config"))

    def is_tracked(self, path: str) -> bool:
        self._history.repair()
        return bool(self._history.git("ls-files", "--", path))

    def set_ignored(self, path: str, *, is_ignored: bool) -> None:
        """Keep a file out of `git add --all`, or stop doing so."""
        self._set_line("info/exclude", "/" + _PATTERN_SIGN.sub(r"\\\g<0>", path), is_wanted=is_ignored)

    def keep_ours_in_merges(self) -> None:
        """Have git keep our side of an index, so that two machines' indexes never conflict. It is written again."""
        if f'[merge "{_DRIVER}"]' not in self._lines("config"):
            self._history.repair()
            self._history.git("config", f"merge.{_DRIVER}.driver", MERGE_DRIVER)
        self._set_line("info/attributes", f"{INDEX} merge={_DRIVER}", is_wanted=True)

    def _set_line(self, name: str, line: str, *, is_wanted: bool) -> None:
        lines = self._lines(name)
        if (line in lines) != is_wanted:
            self._history.repair()
            lines = [*lines, line] if is_wanted else [each for each in lines if each != line]
            text = "".join(f"{each}\n" for each in lines)
            write_atomically(common_git_folder(self._wiki) / name, text.encode(errors="surrogateescape"))

    def _lines(self, name: str) -> list[str]:
        try:
            return (common_git_folder(self._wiki) / name).read_text("utf-8", "surrogateescape").splitlines()
        except (FileNotFoundError, NotADirectoryError):
            return []
