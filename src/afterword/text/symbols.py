"""Finds a symbol's definition in source text of any language, by its look and its indentation."""

import re

_KEYWORDS = (
    "def|class|function|func|fn|fun|struct|enum|trait|interface|type|module|object|const|let|var|val|static|record"
    "|define|macro_rules!|table|view|message|service"
)
_NOT_A_TYPE = re.compile(r"\s*(?:return|await|if|else|elif|while|for|new|throw|raise|yield|assert|print|with|not)\b")
_CLOSING = re.compile(r"[)\]}{]|end\b")
_MAX_LINE_CHARS = 1000


def definition(source: str, symbol: str) -> str | None:
    """Return the source text that defines a symbol, or None.

    `Cart.total` is looked for inside `Cart`, and failing that by itself, as Go and Rust keep methods apart.
    """
    lines = source.splitlines()
    *owners, name = re.split(r"\.|::|#", symbol)
    inside = lines
    for owner in owners:
        inside = _definition_lines(inside, owner) or inside
    found = _definition_lines(inside, name)
    if not found and owners:
        found = _definition_lines([line for line in lines if _is_not_python(line)], name)
    return "\n".join(found) if found else None


def _is_not_python(line: str) -> bool:
    """Return whether a line is anything but a Python `def`.

    In Python, a method of the same name in another class is another method.
    """
    return not line.lstrip().startswith(("def ", "async def "))


def _definition_lines(lines: list[str], name: str) -> list[str]:
    """Return the lines of the name's first definition, or none."""
    naming = [at for at, line in enumerate(lines) if name and name in line[:_MAX_LINE_CHARS]]
    word = re.escape(name)
    for pattern in (
        rf"(?:[\w()]+ +)*(?i:{_KEYWORDS}) +(?:\([^)]*\) *|self\.|\*)?{word}\b",
        rf"(?:[\w<>\[\]*&:,? ]*[ *])?{word} *(?:<[^>]*>)?\(.*(?:[{{,(]|\) *(?:const|throws .*)?)$(?<!;)",
        rf"(?:[\w<>\[\]]+ +)*[\"']?{word}[\"']? *(?::|=(?!=))",
    ):
        for at in naming:
            line = lines[at][:_MAX_LINE_CHARS]
            if re.match(pattern, line.strip()) and not _NOT_A_TYPE.match(line) and not _is_call(lines, at, name):
                return _indented_block(lines, at)
    return []


def _is_call(lines: list[str], at: int, name: str) -> bool:
    line = lines[at].strip()
    return line.startswith(f"{name}(") and not (line.endswith("{") or "".join(lines[at + 1 : at + 2]).strip() == "{")


def _indented_block(lines: list[str], start: int) -> list[str]:
    """Return the line at `start` with the deeper lines below it, and its closing bracket or `end`."""
    depth = _indentation(lines[start])
    stop = start + 1
    while stop < len(lines):
        line = lines[stop]
        is_closing = _indentation(line) == depth and _CLOSING.match(line.lstrip())
        if line.strip() and _indentation(line) <= depth and not is_closing:
            break
        stop += 1
    return lines[start:stop]


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
