"""Adds a rule to the markdown of a rules file, such as AGENTS.md, or brings it up to date there.

A rule is a list item that ends in a comment with its memory's id.
"""

import re
import textwrap
from collections.abc import Callable, Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from afterword.model.errors import Invalid
from afterword.text.markdown import mask_code, sub_in_prose

HEADING = "## Standing rules"
_MARKER = re.compile(r"<!-- afterword:\w+ -->")
_LINE_END = re.compile(r"\r\n?|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_BULLET = r"[ \t]*(?:[-*+]|\d+[.)])[ \t]+"
# An escape that is there already, or what would act: an agent's @import, HTML, a heading, a ruler, a link's definition.
_ACTIVE = re.compile(
    r"(?P<escaped>\\.)|(?P<before>(?<![^\W_])(?<!/)(?=@\S)|<(?=!--)|(?=<[A-Za-z/?]|<!(?!--))"
    r"|^ {0,3}(?=#{1,6}(?:\s|$)|[-=*_][-=*_ ]*$|\[[^\]\n]+\]:))(?P<sign>.)",
    re.MULTILINE,
)


class Rule(NamedTuple):
    """One wording of a memory."""

    id: str
    text: str

    @property
    def marker(self) -> str:
        return f"<!-- afterword:{self.id} -->"


def with_rule(document: str, rule: Rule, earlier: Sequence[Rule]) -> str:
    """Return the document with the rule in it, in place of an earlier wording if it has one.

    Raises Invalid if the rule was edited in the document, or nothing can be added to it.
    """
    first_line_end = _LINE_END.search(document)
    newline = first_line_end[0] if first_line_end else "\n"
    if _find_item(document, rule):
        return document
    for wording in earlier:
        if found := _find_item(document, wording):
            item = _item(rule, found["bullet"]).replace("\n", newline)
            return document[: found.start()] + item + document[found.end() :]
    if rule.marker in document:
        fix = f"Edit it there, or delete the item that ends in `{rule.marker}` and promote it again."
        raise Invalid("The rule is there already, and was edited in the file.", fix=fix)
    if _says_already(document, rule.text):
        return document
    position, addition = _addition(document, _item(rule, "- "))
    return document[:position] + addition.replace("\n", newline) + document[position:]


def _item(rule: Rule, bullet: str) -> str:
    """Return the rule as a list item. Its text acts neither on the agent's loader nor on the rest of the document."""
    text = sub_in_prose(_ACTIVE, _escaped, rule.text.strip())
    if (block := _open_block(text)) and block.type == "fence":
        text += f"\n{block.markup}"
    separator = "\n" if "\n" in text else " "
    first, _, rest = f"{text}{separator}{rule.marker}".partition("\n")
    return f"{bullet}{first}\n{textwrap.indent(rest, ' ' * len(bullet.expandtabs(4)))}".rstrip()


def _escaped(group: Callable[[str | int], str]) -> str:
    return group("escaped") or f"{group('before')}\\{group('sign')}"


def _find_item(document: str, rule: Rule) -> re.Match[str] | None:
    """Return the rule's item, even if a formatter has changed its bullet or wrapped its lines."""
    if rule.marker not in document:
        return None
    words = r"\s+".join(map(re.escape, _item(rule, "").split()))
    return re.search(rf"(?<![^\r\n])(?P<bullet>{_BULLET}){words}", document)


def _says_already(document: str, text: str) -> bool:
    """Return whether a paragraph or a list item of the document is the text, as when a person wrote it there."""
    paragraphs = (_MARKER.sub("", token.content) for token in _blocks(document) if token.type == "inline")
    return any(each.split() == text.split() for each in paragraphs)


def _addition(document: str, item: str) -> tuple[int, str]:
    """Return where a new item goes and what to put there: after the last promoted rule, or last in their section."""
    lines = _LINE.findall(document)
    for block in reversed(_blocks(document)):
        if block.type == "list_item_open" and block.level == 1 and block.map:
            start, end = block.map
            if _MARKER.search(mask_code("".join(lines[start:end]))):
                return _end_of_text(document, len("".join(lines[:end]))), f"\n{item}"
    headings = [block.map[0] for block in _blocks(document) if block.type == "heading_open" and block.map]
    if (own := next((each for each in headings if lines[each].strip() == HEADING), None)) is not None:
        end = next((each for each in headings if each > own), len(lines))
        if end < len(lines) or not _closing_line(document):
            return _end_of_text(document, len("".join(lines[:end]))), f"\n\n{item}"
    if not document:
        return 0, f"{HEADING}\n\n{item}\n"
    has_last_newline = document.endswith(("\n", "\r"))
    closing = _closing_line(document)
    gap = "\n" if closing or lines[-1].strip() else ""
    section = f"{closing}{gap}{HEADING}\n\n{item}"
    return len(document), f"{section}\n" if has_last_newline else f"\n{section}"


def _end_of_text(document: str, limit: int) -> int:
    """Return the end of the last line before `limit` that is not blank."""
    line_end = _LINE_END.search(document, len(document[:limit].rstrip()))
    return line_end.start() if line_end else len(document)


def _closing_line(document: str) -> str:
    """Return the line that closes a code fence which the document leaves open, if it does."""
    block = _open_block(document)
    if block and block.type != "fence":
        line = block.map[0] + 1 if block.map else 1
        raise Invalid(f"The HTML on line {line} is never closed, and would hide the rule.", fix="Close it first.")
    return f"{block.markup}\n" if block else ""


def _open_block(text: str) -> Token | None:
    """Return the code fence or the HTML that would take in whatever follows the text."""
    last = _blocks(f"{text}\n\nmore")[-1]
    return last if last.type in ("fence", "html_block") else None


def _blocks(text: str) -> list[Token]:
    return MarkdownIt("commonmark").disable("inline").parse(text)
