"""Replaces known secrets in text and paths, in each form that Afterword or an agent's tools may have given them."""

import base64
import re
import string
from collections.abc import Collection, Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

import re2

from afterword.model.purge import MARK, MIN_SECRET_CHARS
from afterword.text.strings import digest, slug

Span = tuple[int, int]
_MARK_IN_NAMES = "purged"
# Where a long text was shortened, and where it goes on.
_CUT = re.compile(r"\n\[…|…|\Z")
_AFTER_CUT = re.compile(r"…\]\n|…")
# A text may end as a secret begins by chance, more easily than it is cut there.
_MIN_CHARS_AT_END = 12
_PAGE_NAME = re.compile(r"(?<![\w-])[\w-]{1,80}?(?=-[0-9a-f]{12}(?![\w-]))")
_MIN_ENCODED_CHARS = 9
# A terminal, an editor or a shell's backslash may break a secret of this length over lines. JSON escapes the break.
_MIN_WRAPPED_CHARS = 2 * MIN_SECRET_CHARS
_MAX_WRAPPED_CHARS = 200
_LINE_BREAK = r"(?:\\*(?:\r?\n|\\n)[ \t]*)?"
_MAX_SLUG_CHARS = len(slug("a" * 200))
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Eraser:
    """Replaces the given secrets in any letter case, also where they are escaped, encoded, wrapped or truncated."""

    def __init__(self, secrets: Collection[str]) -> None:
        self._secrets = sorted({secret.translate(_LOWER) for secret in with_base64(secrets)}, key=len, reverse=True)
        self._slugs = [name for name in map(slug, secrets) if len(name) >= MIN_SECRET_CHARS and name != slug("")]
        self._whole_pattern = pattern_for_any(self._secrets)
        ends = (end for each in self._secrets for end in (each[:MIN_SECRET_CHARS], each[-MIN_SECRET_CHARS:]))
        self._part_pattern = pattern_for_any([*ends, *(name[:MIN_SECRET_CHARS] for name in self._slugs)])

    def may_change(self, text: str | bytes) -> bool:
        """Return False, quickly, for most texts that hold no secret. The answer holds for the text's JSON too."""
        return bool(self._secrets and self._part_pattern.search(text))

    def erase_text(self, text: str, mark: str = MARK) -> str:
        """Return the text with `mark` in place of each secret."""
        if not self.may_change(text):
            return text
        text = _replace_spans(text, self._spans_in_page_names(text), _MARK_IN_NAMES)
        whole = (match.span() for match in self._whole_pattern.finditer(text))
        return _replace_spans(text, [*whole, *self._truncated_spans(text)], mark)

    def erase_path(self, path: str) -> str:
        """Return a path within the wiki without the secrets. A project's folder keeps its name."""
        if not (path.isprintable() and self.may_change(path)):
            return path
        folder = "".join(path.partition("/")[:2]) if "/" in path else ""
        suffix = ".md" if path.endswith(".md") else ""
        old = path.removeprefix(folder).removesuffix(suffix)
        new = self.erase_text(old, _MARK_IN_NAMES)
        if new != old and not _PAGE_NAME.search(PurePosixPath(new).name):
            new += f"-{digest(old, length=6)}"  # Without an id in it, it could be another file's name.
        return folder + new + suffix

    def _truncated_spans(self, text: str) -> Iterator[Span]:
        """Yield the spans of a secret's start or end that are left where the text was truncated."""
        folded = text.translate(_LOWER)
        for secret in self._secrets:
            for cut in _CUT.finditer(text):
                length = _overlap_length(folded[max(0, cut.start() - len(secret)) : cut.start()], secret)
                if length >= (MIN_SECRET_CHARS if cut[0] else _MIN_CHARS_AT_END):
                    yield cut.start() - length, cut.start()
            for cut in _AFTER_CUT.finditer(text):
                length = _overlap_length(folded[cut.end() : cut.end() + len(secret)][::-1], secret[::-1])
                if length >= MIN_SECRET_CHARS:
                    yield cut.end(), cut.end() + length

    def _spans_in_page_names(self, text: str) -> Iterator[Span]:
        """Yield the spans of secrets in the file names of pages.

        A page's file is named after its title, with hyphens for all punctuation, and cut to a length.
        """
        for name in _PAGE_NAME.finditer(text):
            for each in self._slugs:
                for found in re.finditer(re.escape(each), name[0]):
                    yield name.start() + found.start(), name.start() + found.end()
                is_truncated = len(name[0]) >= _MAX_SLUG_CHARS - 1
                length = _overlap_length(name[0], each) if is_truncated else 0
                if length >= MIN_SECRET_CHARS:
                    yield name.end() - length, name.end()


def pattern_for_any(texts: Iterable[str]) -> Any:
    """Return an RE2 pattern for the texts in any case, also where JSON, a shell or a URL has escaped them."""
    options = re2.Options()
    options.case_sensitive = False
    options.log_errors = False
    options.max_mem = 256 * 2**20
    patterns = ((_LINE_BREAK if _may_be_wrapped(text) else "").join(map(_character_pattern, text)) for text in texts)
    return re2.compile("|".join(patterns), options)


def with_base64(secrets: Collection[str]) -> set[str]:
    """Return the secrets, each with what base64 makes of it wherever in a longer text it stands."""
    forms = set(secrets)
    for data in (secret.encode() for secret in secrets):
        for offset in range(3):
            # Without the characters at either end that depend on the bytes beside it.
            encoded = base64.b64encode(bytes(offset) + data)[(offset * 4 + 2) // 3 : (offset + len(data)) * 4 // 3]
            if len(encoded) >= _MIN_ENCODED_CHARS:
                forms.add(encoded.decode())
    return forms


def _may_be_wrapped(text: str) -> bool:
    return _MIN_WRAPPED_CHARS <= len(text) <= _MAX_WRAPPED_CHARS and " " not in text


def _character_pattern(character: str) -> str:
    """Return a pattern for a character as it is, and as JSON, a shell or a URL escapes it."""
    if character.isascii() and character.isalnum():
        return character
    if character.isspace():
        return r"(?:[\s\pZ]|\\+t|%20|\+)+"
    in_json = "".join(rf"\\+u{unit}" for unit in character.encode("utf-16-be").hex(" ", 2).split())
    as_written = "'+" if character == "'" else rf"\\*\x{{{ord(character):x}}}"
    return f"(?:%{character.encode().hex('%')}|{in_json}|{as_written})"


def _overlap_length(before: str, secret: str) -> int:
    """Return the length of the longest end of `before` that the secret begins with."""
    start = before.find(secret[:MIN_SECRET_CHARS])
    while start >= 0 and not secret.startswith(before[start:]):
        start = before.find(secret[:MIN_SECRET_CHARS], start + 1)
    return len(before) - start if start >= 0 else 0


def _replace_spans(text: str, spans: Iterable[Span], mark: str) -> str:
    """Return the text with one mark in place of each span, or of those that overlap."""
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], mark]
        done = max(done, end)
    return "".join(parts) + text[done:]
