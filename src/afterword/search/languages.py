"""Tells how much of a query the embedding model can read."""

import re

from afterword.embeddings.download import DEFAULT_CHECKSUM
from afterword.model.vectors import Vector

# Letters of scripts other than the Latin one.
_OTHER_LETTER = re.compile(r"[^\W\d_\u0000-\u024f\u1e00-\u1eff]")
_LATIN_WORD = re.compile(r"[a-zA-Z\u00c0-\u024f]+")
# In other scripts, a word is about this long.
_LETTERS_PER_WORD = 2
# Enough to put noise in some order where no word matches.
_MIN_SHARE = 0.05


def readable_share(query: str, vector: Vector | None) -> float:
    """Return the share of a query's words that the model which made its vector knows.

    The default model knows only English. To it, any two texts in another language are alike.
    """
    if vector is None or f":{DEFAULT_CHECKSUM}:" not in vector.space:
        return 1
    words = _LATIN_WORD.findall(query)
    other_words = len(_OTHER_LETTER.findall(query)) / _LETTERS_PER_WORD
    return max(_MIN_SHARE, len(words) / (len(words) + other_words)) if other_words else 1
