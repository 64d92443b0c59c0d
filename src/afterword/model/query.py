"""How text is split for keyword search. Stored text and queries must agree, so both are here."""

import itertools
import re
import unicodedata

MAX_TERMS = 64
_CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0002fa1f"
_CJK_CHARACTER = re.compile(f"[{_CJK}]")
_WORD = re.compile(rf"[{_CJK}]+|[^\W_{_CJK}]+")
_STOP_WORDS = frozenset(
    """a about an and any are as at be been but by can could did do does for from had has have how i if in into is it
    its me my of on or our s should so t than that the their them then there these they this to us was we were what
    when where which who why will with would you your""".split()  # noqa: SIM905
)

# Words that must stand next to each other.
Term = tuple[str, ...]


def searchable(text: str) -> str:
    """CJK has no spaces, so each of its characters is made a word."""
    return text if text.isascii() else _CJK_CHARACTER.sub(r" \g<0> ", unicodedata.normalize("NFKC", text))


def terms(query: str) -> list[Term]:
    """A text matches if it holds any of these. `src/app.py` counts whole and in its parts."""
    found: list[Term] = []
    for chunk in unicodedata.normalize("NFKC", query).lower().split():
        words = _WORD.findall(chunk)
        for word in words:
            if _CJK_CHARACTER.match(word) and len(word) > 1:
                found += itertools.pairwise(word)
            else:
                found.append((word,))
        if len(words) > 1 and not _CJK_CHARACTER.search(chunk):
            found.append(tuple(words))
    telling = [term for term in found if len(term) > 1 or term[0] not in _STOP_WORDS]
    return list(dict.fromkeys(telling or found))[:MAX_TERMS]
