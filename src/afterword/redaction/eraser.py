"""Takes secrets out of texts, in each form that Afterword or an agent's tools may have given them."""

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
_CUT, _AFTER_CUT = re.compile(r"\n\[…|…|\Z"), re.compile(r"…\]\n|…")
# A text may end as a secret begins by chance, more easily than it is cut there.
_SHORTEST_AT_END = 12
_PAGE_NAME = re.compile(r"(?<![\w-])[\w-]{1,80}?(?=-[0-9a-f]{12}(?![\w-]))")
_SHORTEST_ENCODED = 9
# A terminal, an editor or a shell's backslash may break a secret of this length over lines. JSON escapes the break.
_SHORTEST_WRAPPED, _LONGEST_WRAPPED = 2 * MIN_SECRET_CHARS, 200
_LINE_BREAK = r"(?:\\*(?:\r?\n|\\n)[ \t]*)?"
_LONGEST_SLUG = len(slug("a" * 200))
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Eraser:
    def __init__(self, secrets: Collection[str]) -> None:
        self._secrets = sorted({secret.translate(_LOWER) for secret in with_base64(secrets)}, key=len, reverse=True)
        self._slugs = [name for secret in secrets if len(name := slug(secret)) >= MIN_SECRET_CHARS and name != slug("")]
        self._whole = any_of(self._secrets)
        ends = (end for each in self._secrets for end in (each[:MIN_SECRET_CHARS], each[-MIN_SECRET_CHARS:]))
        self._part = any_of([*ends, *(name[:MIN_SECRET_CHARS] for name in self._slugs)])

    def may_change(self, text: str | bytes) -> bool:
        """Quick, and it holds for the text's JSON too."""
        return bool(self._secrets and self._part.search(text))

    def text(self, text: str, mark: str = MARK) -> str:
        if not self.may_change(text):
            return text
        text = _replaced(text, self._in_page_names(text), _MARK_IN_NAMES)
        whole = (match.span() for match in self._whole.finditer(text))
        return _replaced(text, [*whole, *self._cut_short(text)], mark)

    def path(self, path: str) -> str:
        """Within the wiki. A project's folder keeps its name."""
        if not (path.isprintable() and self.may_change(path)):
            return path
        folder = "".join(path.partition("/")[:2]) if "/" in path else ""
        suffix = ".md" if path.endswith(".md") else ""
        old = path.removeprefix(folder).removesuffix(suffix)
        if (new := self.text(old, _MARK_IN_NAMES)) != old and not _PAGE_NAME.search(PurePosixPath(new).name):
            new += f"-{digest(old, length=6)}"  # Without an id in it, it could be another file's name.
        return folder + new + suffix

    def _cut_short(self, text: str) -> Iterator[Span]:
        folded = text.translate(_LOWER)
        for secret in self._secrets:
            for cut in _CUT.finditer(text):
                length = _overlap(folded[max(0, cut.start() - len(secret)) : cut.start()], secret)
                if length >= (MIN_SECRET_CHARS if cut[0] else _SHORTEST_AT_END):
                    yield cut.start() - length, cut.start()
            for cut in _AFTER_CUT.finditer(text):
                length = _overlap(folded[cut.end() : cut.end() + len(secret)][::-1], secret[::-1])
                if length >= MIN_SECRET_CHARS:
                    yield cut.end(), cut.end() + length

    def _in_page_names(self, text: str) -> Iterator[Span]:
        """A page's file is named after its title, with hyphens for all punctuation, and cut to a length."""
        for name in _PAGE_NAME.finditer(text):
            for each in self._slugs:
                for found in re.finditer(re.escape(each), name[0]):
                    yield name.start() + found.start(), name.start() + found.end()
                if len(name[0]) >= _LONGEST_SLUG - 1 and (length := _overlap(name[0], each)) >= MIN_SECRET_CHARS:
                    yield name.end() - length, name.end()


def any_of(texts: Iterable[str]) -> Any:
    """A pattern for the texts in any case, also where JSON, a shell or a URL has escaped them."""
    options = re2.Options()
    options.case_sensitive, options.log_errors, options.max_mem = False, False, 256 * 2**20
    patterns = ((_LINE_BREAK if _may_be_wrapped(text) else "").join(map(_spellings, text)) for text in texts)
    return re2.compile("|".join(patterns), options)


def with_base64(secrets: Collection[str]) -> set[str]:
    """Return the secrets, each with what base64 makes of it wherever in a longer text it stands."""
    forms = set(secrets)
    for data in (secret.encode() for secret in secrets):
        for offset in range(3):
            # Without the characters at either end that depend on the bytes beside it.
            encoded = base64.b64encode(bytes(offset) + data)[(offset * 4 + 2) // 3 : (offset + len(data)) * 4 // 3]
            forms.update([encoded.decode()] if len(encoded) >= _SHORTEST_ENCODED else [])
    return forms


def _may_be_wrapped(text: str) -> bool:
    return _SHORTEST_WRAPPED <= len(text) <= _LONGEST_WRAPPED and " " not in text


def _spellings(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    if character.isspace():
        return r"(?:[\s\pZ]|\\+t|%20|\+)+"
    in_json = "".join(rf"\\+u{unit}" for unit in character.encode("utf-16-be").hex(" ", 2).split())
    as_written = "'+" if character == "'" else rf"\\*\x{{{ord(character):x}}}"
    return f"(?:%{character.encode().hex('%')}|{in_json}|{as_written})"


def _overlap(before: str, secret: str) -> int:
    """The length of the longest end of `before` that the secret begins with."""
    start = before.find(secret[:MIN_SECRET_CHARS])
    while start >= 0 and not secret.startswith(before[start:]):
        start = before.find(secret[:MIN_SECRET_CHARS], start + 1)
    return len(before) - start if start >= 0 else 0


def _replaced(text: str, spans: Iterable[Span], mark: str) -> str:
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], mark]
        done = max(done, end)
    return "".join(parts) + text[done:]
