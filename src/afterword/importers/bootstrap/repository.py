"""A checkout's files, as far as its capture rules let them be read."""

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
    def __init__(self, root: str, rules: CaptureRules) -> None:
        self.root, self._rules, self._tree = root, rules, WorkingTree(root)
        self.skipped: dict[str, str] = {}

    def find(self, *patterns: str) -> list[str]:
        """Files that may be read, in the patterns' order."""
        paths = (path for pattern in patterns for path in sorted(Path(self.root).glob(pattern)))
        files = dict.fromkeys(os.path.relpath(path, self.root) for path in paths if os.path.isfile(path))
        return [file for file in files if not _NOT_ITS_OWN.search(file) and self._admits(file)]

    def allows(self, file: str) -> bool:
        return not self._rules.forbids(os.path.join(self.root, file))

    def has(self, file: str) -> bool:
        return os.path.isfile(os.path.join(self.root, file))

    def text(self, file: str) -> str:
        """Empty if it cannot be had."""
        try:
            return read_text(Path(self.root, file), MAX_FILE) if self.has(file) and self._admits(file) else ""
        except Invalid as error:
            self.skip(file, str(error))
            return ""

    def prose(self, file: str) -> str:
        """Redacted before anything is cut out of it."""
        return sub_in_prose(_COMMENT, lambda _: "", clean(self.text(file)))

    def anchors(self, *files: str) -> tuple[Anchor, ...]:
        return tuple(map(self._tree.anchor, files))

    def skip(self, what: str, why: str) -> None:
        self.skipped[clean(what)] = clean(why)

    def _admits(self, file: str) -> bool:
        if not Path(os.path.realpath(os.path.join(self.root, file))).is_relative_to(self.root):
            self.skip(file, "It links to a file outside the repository.")
        elif not self.allows(file):
            self.skip(file, "The capture rules keep it out.")
        return clean(file) not in self.skipped


def plain(markup: str) -> str:
    """On one line, without images, addresses and emphasis."""
    line = " ".join(_RST_LINK.sub(r"\1", markup).split())
    unmarked = sub_in_prose(_MARKUP, lambda _: "", line).strip()
    return " ".join(sub_in_prose(_LINK, lambda group: group(1), unmarked).split())


def opening(text: str, limit: int) -> str:
    """As many whole sentences as fit."""
    kept = ""
    for sentence in sentences(" ".join(text.split())):
        if len(longer := f"{kept} {sentence}".strip()) > limit:
            return kept if len(kept) > limit // 3 else clip(longer, limit)
        kept = longer
    return kept
