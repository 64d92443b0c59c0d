"""Finds the text that a person put between `<private>` tags, and ignores code that looks like those tags."""

import re
from collections.abc import Iterator
from typing import NamedTuple

PRIVATE_MARK = "[private]"
_TAG = re.compile(r"""<(/?)\s?private(?:\s?|(?-i:(?<=private)) \w{1,20}=["'][^<>"'\n]{0,100}["'])>""", re.IGNORECASE)
_FENCE = re.compile(r"^[ \t]*(?:```|~~~)", re.MULTILINE)
# As in `Key<Private>`, `parse::<Private>` and `#include <private>`.
_CODE_BEFORE = re.compile(r"(?:[A-Za-z0-9_]|::|#\s?(?:include|import) )\Z")
_MENTION_AFTER = re.compile(r"['\"]? (?:tags?|elements?|components?)\b")
_XML_FLAG = re.compile(r"\s*(?:true|false|[01])\s*", re.IGNORECASE)
_JSX_CHILDREN = re.compile(r"\s*(?:<.*>|\{[\w.]+\})\s*", re.DOTALL)
# Beside another placeholder, as in `keygen <public> <private>`; or after words that introduce a name.
_PLACEHOLDER_BEFORE = re.compile(r"(?:=|<\w+>\W{0,3}|\b(?:the(?: \w+)?|shows?|prints?|says|literal) )\Z", re.IGNORECASE)


class _Part(NamedTuple):
    """A private part of a text: where it starts and ends with its tags, and what stands between them."""

    start: int
    end: int
    content: str


def may_have_tags(text: str) -> bool:
    """Return False, quickly, for nearly all text that has no private tag."""
    return "<" in text and _TAG.search(text) is not None and "priv" in text.lower()


def without_private(text: str) -> str:
    """Return the text with a mark in place of each private part. A tag that is never closed hides the rest."""
    if not may_have_tags(text):
        return text
    pieces, done = [], 0
    for part in _private_parts(text):
        pieces += [text[done : part.start], PRIVATE_MARK]
        done = part.end
    return "".join(pieces) + text[done:]


def private_contents(text: str) -> list[str]:
    """Return what stands between the tags of each private part."""
    if not may_have_tags(text):
        return []
    return [_TAG.sub(" ", part.content) for part in _private_parts(text)]


def quote_unclosed_tags(text: str) -> str:
    """Return the text with backticks around each tag that is never closed, so that it hides nothing.

    This is for what no person typed. The logs of macOS, for one, print `<private>` in place of a value.
    """
    if not may_have_tags(text):
        return text
    pieces, done = [], 0
    for tag in _paired_tags(text)[1]:
        pieces += [text[done : tag.start()], f"`{tag[0]}`"]
        done = tag.end()
    return "".join(pieces) + text[done:]


def _private_parts(text: str) -> Iterator[_Part]:
    """Yield the outermost private parts, in order."""
    pairs, unclosed = _paired_tags(text)
    parts = [_Part(opening.start(), closing.end(), text[opening.end() : closing.start()]) for opening, closing in pairs]
    parts += [_Part(tag.start(), len(text), text[tag.end() :]) for tag in unclosed[:1]]
    done = 0
    for part in sorted(parts):
        if part.start >= done:
            done = part.end
            yield part


def _paired_tags(text: str) -> tuple[list[tuple[re.Match[str], re.Match[str]]], list[re.Match[str]]]:
    """Return the outermost pairs of tags, and the opening tags that are never closed. Code is in neither."""
    pairs: list[tuple[re.Match[str], re.Match[str]]] = []
    opened: list[re.Match[str]] = []
    for tag in _TAG.finditer(text):
        if text[tag.start() - 1 : tag.start()] == text[tag.end() : tag.end() + 1] == "`":
            continue
        if not tag[1]:
            # A type's name inside a private part must not use up that part's closing tag.
            if not (opened and _follows_code(text, tag)):
                opened.append(tag)
        elif opened:
            opening = opened.pop()
            while pairs and pairs[-1][0].start() > opening.start():
                pairs.pop()
            pairs.append((opening, tag))
    return [pair for pair in pairs if not _is_markup(text, *pair)], _tags_outside_code(text, opened)


def _is_markup(text: str, opening: re.Match[str], closing: re.Match[str]) -> bool:
    """Return whether the pair is a flag in XML, or a JSX component with its children."""
    content = opening.end(), closing.start()
    is_component = opening[0] == "<Private>" and _JSX_CHILDREN.fullmatch(text, *content)
    return bool(is_component or _XML_FLAG.fullmatch(text, *content))


def _tags_outside_code(text: str, tags: list[re.Match[str]]) -> list[re.Match[str]]:
    """Return the unclosed tags that are not code, nor a mention of the tag."""
    found = []
    fences = 0
    done = 0
    for tag in tags:
        fences += len(_FENCE.findall(text, done, tag.start()))
        done = tag.start()
        line = text[max(0, tag.start() - 500) : tag.start()].rpartition("\n")[2]
        is_in_code = fences % 2 == 1 or line.count("`") % 2 == 1
        # `pw<private>hunter2` is meant, where `Key<Private>` and `Key<private>,` are types.
        is_type = _follows_code(text, tag) and not text[tag.end() : tag.end() + 1].isalnum()
        # A value follows its tag at once, as a rule.
        following = text[tag.end() : tag.end() + 1]
        is_placeholder = following == "/" or (following in " ,.)" and bool(_PLACEHOLDER_BEFORE.search(line)))
        if not (is_in_code or is_type or is_placeholder or _MENTION_AFTER.match(text, tag.end())):
            found.append(tag)
    return found


def _follows_code(text: str, tag: re.Match[str]) -> bool:
    return bool(_CODE_BEFORE.search(text, max(0, tag.start() - 12), tag.start()))
