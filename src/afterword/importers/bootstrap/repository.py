"""Reads a checkout's files, as far as its capture rules allow, and shortens their text."""

import os
import re
from pathlib import Path

from afterword.exclusions.capture_rules import CaptureRules
from afterword.importers.documents import read_text
from afterword.memories.anchors import WorkingTree
from afterword.model.errors import Invalid
from afterword.model.memory import Anchor
from afterword.redaction.cleaning import clean
from afterword.text.markdown import sub_in_prose
from afterword.text.strings import clip, sentences

MAX_FILE = 1024 * 1024
_NOT_ITS_OWN = re.compile(r"(?:^|/)(?:node_modules|vendor|third[_-]party|\.?venv|tests?|fixtures|examples?|\.git)/")
_LINK = re.compile(r"\[((?:[^\[\]]|\[[^\[\]]*\]){0,300}+)\](?:\([^()]*\)|\[[^\[\]]*\])")
_RST_LINK = re.compile(r"`([^`<]*?) *<[^`>]*>`_+")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_MARKUP = re.compile(
    r"!\[[^\[\]]*\](?:\([^()]*\)|\[[^\[\]]*\])|</?(?:p|a|b|i|em|strong|br|img|div|h\d|su[bp])\b[^<>]*>|\*\*"
)


class Repository:
    """A checkout's readable files, with a record of what was skipped and why."""

    def __init__(self, root: str, rules: CaptureRules) -> None:
        self.root, self._rules, self._tree = root, rules, WorkingTree(root)
        self.skipped: dict[str, str] = {}

    def find(self, *patterns: str) -> list[str]:
        """Return the files that match and may be read, in the patterns' order."""
        paths = (path for pattern in patterns for path in sorted(Path(self.root).glob(pattern)))
        files = dict.fromkeys(os.path.relpath(path, self.root) for path in paths if os.path.isfile(path))
        return [file for file in files if not _NOT_ITS_OWN.search(file) and self._check_readable(file)]

    def allows(self, file: str) -> bool:
        """Return whether the capture rules allow the file."""
        return not self._rules.forbids(os.path.join(self.root, file))

    def has(self, file: str) -> bool:
        """Return whether the file exists."""
        return os.path.isfile(os.path.join(self.root, file))

    def text(self, file: str) -> str:
        """Return the file's text, or "" if it is missing or may not be read."""
        try:
            return read_text(Path(self.root, file), MAX_FILE) if self.has(file) and self._check_readable(file) else ""
        except Invalid as error:
            self.skip(file, str(error))
            return ""

    def prose(self, file: str) -> str:
        """Return the file's text without HTML comments. It is redacted before anything is cut out of it."""
        return sub_in_prose(_COMMENT, lambda _: "", clean(self.text(file)))

    def anchors(self, *files: str) -> tuple[Anchor, ...]:
        """Return an anchor for each file as it is now."""
        return tuple(map(self._tree.anchor, files))

    def skip(self, what: str, why: str) -> None:
        """Record that something was left out, and why."""
        self.skipped[clean(what)] = clean(why)

    def _check_readable(self, file: str) -> bool:
        """Return whether the file may be read, and record it as skipped if not."""
        if not Path(os.path.realpath(os.path.join(self.root, file))).is_relative_to(self.root):
            self.skip(file, "It links to a file outside the repository.")
        elif not self.allows(file):
            self.skip(file, "The capture rules keep it out.")
        return clean(file) not in self.skipped


def plain_text(markup: str) -> str:
    """Return marked-up text on one line, without images, addresses and emphasis."""
    line = " ".join(_RST_LINK.sub(r"\1", markup).split())
    unmarked = sub_in_prose(_MARKUP, lambda _: "", line).strip()
    return " ".join(sub_in_prose(_LINK, lambda group: group(1), unmarked).split())


def opening_sentences(text: str, limit: int) -> str:
    """Return as many whole sentences from the start of the text as fit in `limit` characters."""
    kept = ""
    for sentence in sentences(" ".join(text.split())):
        longer = f"{kept} {sentence}".strip()
        if len(longer) > limit:
            return kept if len(kept) > limit // 3 else clip(longer, limit)
        kept = longer
    return kept
