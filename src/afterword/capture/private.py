"""Takes out the text that a person put between `<private>` tags."""

import re

PRIVATE_MARK = "[private]"
_PRIVATE_TAG = re.compile(r"(?<!`)<(/?)private>|<(/?)private>(?!`)", re.IGNORECASE)


def without_private(text: str) -> str:
    """Return the text with a mark in place of each private part.

    Tags may nest. One that is never closed hides the rest, unless it is only mentioned, as `<private>`.
    """
    # Not the whole word: to the pattern, a Turkish İ is an i too.
    if "ate>" not in text.lower():
        return text
    parts, depth, done = [], 0, 0
    for tag in _PRIVATE_TAG.finditer(text):
        if not (tag[1] or tag[2]):
            if depth == 0:
                parts += [text[done : tag.start()], PRIVATE_MARK]
            depth += 1
        elif depth:
            depth, done = depth - 1, tag.end()
    return "".join(parts) + ("" if depth else text[done:])
