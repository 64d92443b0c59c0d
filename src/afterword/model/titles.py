"""Keeps a memory's title true when its text is corrected."""

import re
from collections import Counter

from afterword.model.memory import Memory, MemoryType
from afterword.model.page_headings import Heading
from afterword.model.statement import statement
from afterword.text.strings import headline
from afterword.text.terms import content_terms

# The first line of the goal on a session's page.
_GOAL = re.compile(rf"^## {Heading.GOAL} *\n\s*+(?!#)(.+)", re.MULTILINE)


def title_after_edit(old: Memory, text: str) -> str:
    """Return the title for a memory's new text: its own, unless that would go on saying the old thing."""
    if text == old.text:
        return old.title
    before, after = _default_title(old, old.text), _default_title(old, text)
    if old.title == before or _says_what_changed(old.title, old.text, text):
        return after or old.title
    return old.title


def is_earlier_first_line(title: str, text: str) -> bool:
    """Return whether the title is the text's first line but for one word, as after a correction made elsewhere."""
    old, new = title.split(), headline(text).split()
    return len(old) == len(new) > 2 and sum(a.rstrip(".") != b.rstrip(".") for a, b in zip(old, new, strict=True)) == 1


def _default_title(memory: Memory, text: str) -> str:
    """Return the first line or, for a session's page, the goal."""
    goal = _GOAL.search(text) if memory.type is MemoryType.SESSION else None
    return headline(goal[1] if goal else text)


def _says_what_changed(title: str, old: str, new: str) -> bool:
    """Return whether the edit took a word of the title out of the text, or negated a line on its subject."""
    old_lines, new_lines = set(old.splitlines()), set(new.splitlines())
    removed, added = "\n".join(old_lines - new_lines), "\n".join(new_lines - old_lines)
    words = Counter(content_terms(removed))
    if statement(removed).words.count("not") == statement(added).words.count("not"):
        words -= Counter(content_terms(added))
    return any(word in words for word in content_terms(title))
