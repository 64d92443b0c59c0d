"""Separates markdown's code from its prose, so that code is never rewritten and never read as a link."""

import itertools
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# What stands for each character of code in a masked text.
MASK = "\0"
MAX_LINK_PART = 200
# In a table, the bar before the label is escaped.
WIKILINK = re.compile(
    rf"(?<!\\)\[\[(?P<name>[^\[\]|#\n]{{1,{MAX_LINK_PART}}}?)(?P<heading>#[^\[\]|\n]{{0,{MAX_LINK_PART}}}?)?"
    rf"(?:(?P<bar>\\?\|)(?P<label>[^\[\]\n]{{0,{MAX_LINK_PART}}}))?\]\]"
)
# A relative link to a page whose file is named as Afterword names them.
_PAGE_LINK = re.compile(r"\]\((?![a-z]+:)[^\s()]{0,500}-(?P<id>[0-9a-f]{12})\.md(?:#[^\s()]{0,200})?\)")
_MAY_HAVE_CODE = re.compile(r"`|~~~|\t|    |<pre|<code")
_LINE_END = re.compile(r"\r\n?|\n")
# An escape, a code span, or backticks that open none.
_INLINE = re.compile(r"\\.|(?P<ticks>`{1,20}+)(?!`).+?(?<!`)(?P=ticks)(?!`)|`+", re.DOTALL)
_HTML_CODE = re.compile(r"<(pre|code)\b(?:(?!<\1\b).)*?</\1>", re.DOTALL)
_MAX_NESTING = 100
_CODE_SPAN = r"(?<!`)(?P<ticks>`{1,20}+)(?!`).+?(?<!`)(?P=ticks)(?!`)"
_WEB_LINK = r"(?<!!)\[[^\[\]<`\\\n]{1,200}\]\(https?://[^\s()<]+\)|\bhttps?://[^\s<`\[\]]+"
# Signs that markdown, Obsidian or a forge may act on. `%%` starts a comment, `$` a formula and `#` a tag.
_SIGN = r"[\\`*\[\]$]|<(?=[A-Za-z/!?])|(?<![^\W_])_|_(?![^\W_])|%(?=%)|~(?=\S)|=(?==\S)|&(?=#?\w+;)|(?<!\S)#(?!\d)"
_SIGN_IN_LABEL = re.compile(rf"{_CODE_SPAN}|(?P<sign>{_SIGN})")
_SIGN_IN_PROSE = re.compile(rf"{_CODE_SPAN}|{_WEB_LINK}|(?P<sign>{_SIGN})")
_ESCAPED_SIGN = re.compile(rf"{_CODE_SPAN}|\\(?P<sign>[\\`*\[\]$<_%~=&#])")


@cache
def _block_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # It is slow to load, and most texts need no parsing.

    # Without HTML, a fence straight after a tag such as <details> is still code.
    options = {"html": False, "maxNesting": _MAX_NESTING}
    return MarkdownIt("commonmark", options).enable("table").disable(["inline", "reference"])


def mask_code(text: str) -> str:
    """Return the text with each character of fenced, indented and inline code replaced by MASK."""
    if not _MAY_HAVE_CODE.search(text):
        return text
    pieces, done = [], 0
    for start, end in _code_spans(text):
        pieces += [text[done:start], MASK * (end - start)]
        done = end
    return _HTML_CODE.sub(lambda code: MASK * len(code[0]), "".join([*pieces, text[done:]]))


def _code_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each code block and each piece of inline code, in order."""
    starts = [0, *(end.end() for end in _LINE_END.finditer(text)), len(text)]
    blocks = (each for each in _block_parser().parse(text) if each.type in ("fence", "code_block", "inline"))
    # The cells of a table's row share their line.
    for (kind, lines), _ in itertools.groupby(blocks, lambda block: (block.type, block.map)):
        start, end = (starts[line] for line in lines or (0, 0))
        if kind == "inline":
            yield from (found.span() for found in _INLINE.finditer(text, start, end) if found["ticks"])
        else:
            yield start, start + len(text[start:end].rstrip("\r\n"))


def sub_in_prose(pattern: re.Pattern[str], replacement: Callable[[Callable[[str | int], str]], str], text: str) -> str:
    """Return the text with the matches outside code replaced. `replacement` is given a function from group to text.

    A match may enclose code, as a link's label may. Its groups have that code as it was written.
    """
    pieces, done = [], 0
    for found in pattern.finditer(mask_code(text)):
        pieces += [text[done : found.start()], replacement(_groups_in(text, found))]
        done = found.end()
    return "".join([*pieces, text[done:]])


def _groups_in(text: str, found: re.Match[str]) -> Callable[[str | int], str]:
    """Return a function from a group of a match in masked text to that group's original text."""
    return lambda group: text[slice(*found.span(group))]


def escape(text: str) -> str:
    """Return markdown that shows the text as it is written. Its code spans and its links to the web still work."""
    return _SIGN_IN_PROSE.sub(_escape_sign, text)


def unescape(text: str) -> str:
    """Return the text as it was before `escape`."""
    return _ESCAPED_SIGN.sub(lambda found: found["sign"] or found[0], text)


def link(label: str, target: str) -> str:
    """Return a link on one line. `target` is a URL, or a path that is quoted as one."""
    return f"[{_SIGN_IN_LABEL.sub(_escape_sign, ' '.join(label.split()))}]({target})"


def _escape_sign(found: re.Match[str]) -> str:
    return f"\\{found[0]}" if found["sign"] else found[0]


def wikilink_names(text: str) -> list[str]:
    """Return what each [[wikilink]] outside code names."""
    links = WIKILINK.finditer(mask_code(text)) if "[[" in text else ()
    return [text[slice(*each.span("name"))].strip() for each in links]


def linked_page_ids(text: str) -> list[str]:
    """Return the id in the file name of each page that a markdown link outside code leads to."""
    return [each["id"] for each in _PAGE_LINK.finditer(mask_code(text))] if _PAGE_LINK.search(text) else []


def split_markdown(text: str, limit: int) -> Iterator[str]:
    """Yield the text in parts of at most `limit` characters. A fence that must be cut is closed, and opened again."""
    while len(text) > limit:
        head = text[: limit - 2 * MAX_LINK_PART]
        cut = _best_cut(head)
        head, text = text[:cut], text[cut:].removeprefix(" ").removeprefix("\n")
        last = _block_parser().parse(f"{head}\nmore")[-1]
        opening = last.markup + last.info
        if last.type == "fence" and len(opening) < MAX_LINK_PART:
            head, text = f"{head}\n{last.markup}", f"{opening}\n{text}"
        yield head.rstrip()
    yield text


def _best_cut(text: str) -> int:
    """Return where to cut the text's second half: at a heading, a line or a word, and outside code if possible."""
    for searched, separator in itertools.product((mask_code(text), text), ("\n#", "\n", " ")):
        position = searched.rfind(separator, len(text) // 2)
        if position > 0:
            return position
    return len(text)


def trim(text: str) -> str:
    """Return the text without the blank space around it, but for the indent that makes its first line code."""
    first = len(text) - len(text.lstrip())
    indent = text[text.rfind("\n", 0, first) + 1 : first]
    return ((indent if indent.expandtabs(4).startswith("    ") else "") + text[first:]).rstrip()
