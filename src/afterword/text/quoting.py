"""Shortens an agent's markdown for quoting: without layout, and cut at whole lines or sentences."""

import re
from collections.abc import Iterator

from afterword.text.strings import clip, sentences

CODE_BLOCK = re.compile(r"^[ \t]*```[^\n]*\n?(.*?)(?:^[ \t]*```|\Z)", re.DOTALL | re.MULTILINE)
_HEADING = re.compile(r"^#+ +(.*?)[:：]?$", re.MULTILINE)
_RULE = re.compile(r"[-=*_|:─━ ]*")
_LINK = re.compile(r"\[([^\]\n]{1,200})\]\((?!http)[^)\n]{1,500}\)")
# Only around words, since `**` is also an operator and a glob. A pattern that begins with a literal is far quicker.
_BOLD = re.compile(r"\*\*(?<![\w*/]\*\*)(?=[^\s*/])(.{1,300}?)(?<=[^\s*/])\*\*(?!/)")
_MAX_CODE_CHARS = 160


def plain_lines(markdown: str, max_code_chars: int = _MAX_CODE_CHARS) -> list[str]:
    """Return the text's lines without emphasis, rules or empty ones. A longer block of code becomes `[code]`."""
    return [line for block in _blocks(markdown, max_code_chars) for line in block]


def paragraphs(markdown: str, limit: int, at_least: int = 0, max_code_chars: int = _MAX_CODE_CHARS) -> Iterator[str]:
    """Yield the text's paragraphs, each on one line of at most `limit` characters.

    A heading, a lead-in or a paragraph of less than `at_least` stays with what follows it. A long one is split.
    """
    held = ""
    for block in _blocks(markdown, max_code_chars):
        is_heading = len(block[0]) < 100 and block[0].endswith(":")
        if is_heading and len(held) > at_least // 3 and not held.endswith((":", "：")):
            yield clip(held, limit)
            held = ""
        for line in block:
            for piece in [line] if len(held) + len(line) < limit else sentences(line):
                if len(held) + len(piece) >= limit and len(held) > limit // 4:
                    yield clip(held, limit)
                    held = ""
                held = f"{held} {piece}".strip()
        if len(held) >= at_least and not held.endswith((":", "：")):
            yield clip(held, limit)
            held = ""
    if held:
        yield clip(held, limit)


def excerpt(markdown: str, limit: int) -> str:
    """Return about `limit` characters in whole lines from the start and the end, which tell the result and the rest."""
    lines = plain_lines(markdown)
    if sum(map(len, lines)) <= limit:
        return "\n".join(lines)
    if len(lines) < 3:
        lines = [sentence for line in lines for sentence in sentences(line)]
    lines = [clip(line, limit // 2) for line in lines]
    head, tail = lines[:1], lines[1:][-1:]
    middle = lines[1:-1]
    chars_left = limit - sum(map(len, head + tail))
    while middle and len(middle[-1]) + sum(map(len, tail)) <= limit // 4 and len(middle[-1]) <= chars_left:
        chars_left -= len(middle[-1])
        tail.insert(0, middle.pop())
    while middle and len(middle[0]) <= chars_left:
        chars_left -= len(middle[0])
        head.append(middle.pop(0))
    while len(head) > 1 and head[-1].endswith(":"):
        middle.append(head.pop())
    return "\n".join([*head, *(["…"] if middle else []), *tail])


def _blocks(markdown: str, max_code_chars: int = _MAX_CODE_CHARS) -> Iterator[list[str]]:
    """Yield the lines of each block between empty lines."""
    text = markdown
    if "```" in text:
        text = CODE_BLOCK.sub(lambda block: _short_code(block, max_code_chars), text)
    if "# " in text:
        text = _HEADING.sub(r"\1:", text)
    text = _BOLD.sub(r"\1", _LINK.sub(r"\1", text))
    for block in re.split(r"\n[ \t]*\n", text):
        lines = [" ".join(line.split()) for line in block.splitlines()]
        if kept := [line for line in lines if not _RULE.fullmatch(line)]:
            yield kept


def _short_code(block: re.Match[str], limit: int) -> str:
    lines = [line.strip() for line in block[1].splitlines() if line.strip()]
    if sum(map(len, lines)) > limit:
        return "[code]"
    return "\n".join(f"`{line}`" for line in lines)
