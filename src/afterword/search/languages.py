"""Adapts a search to a query that is not in English."""

import re

from afterword.embeddings.download import DEFAULT_CHECKSUM
from afterword.model.vectors import Vector
from afterword.text.terms import index_terms, query_terms

# Letters of scripts other than the Latin one.
_OTHER_LETTER = re.compile(r"[^\W\d_\u0000-\u024f\u1e00-\u1eff]")
_LATIN_WORD = re.compile(r"[a-zA-Z\u00c0-\u024f]+")
# In other scripts, a word is about this long.
_LETTERS_PER_WORD = 2
# Enough to put noise in some order where no word matches.
_MIN_SHARE = 0.05
# German shares many roots with English.
GERMAN_SHARE = 0.3
_GERMAN_GRAMMAR = """aber auch auf aus bei beim das dass dem den der des die ein eine einem einen einer es für haben hat
hatten ich im ist kann man mit nach nicht noch oder sich sind und uns unser unsere vom von wann war waren warum welche
welcher welches wer werden weshalb wie wieso wir wird wo wurde wurden zu zum zur"""
_GERMAN_WORDS, _GERMAN_TERMS = frozenset(_GERMAN_GRAMMAR.split()), frozenset(index_terms(_GERMAN_GRAMMAR))
# Japanese writes its endings and particles so.
_HIRAGANA = re.compile("[\u3040-\u309f]+")
_CHINESE_GRAMMAR = re.compile("为什么|什么|怎么|如何|时候|我们|可以|后来|总是|这个|那个|[的了是吗呢吧]")


def search_terms(query: str) -> list[str]:
    """Return a query's terms, without Chinese, Japanese or German grammar unless there is nothing else."""
    if _is_german(query):
        return [term for term in query_terms(query) if term not in _GERMAN_TERMS] or query_terms(query)
    grammar = _HIRAGANA if _HIRAGANA.search(query) else _CHINESE_GRAMMAR
    return query_terms(grammar.sub(" ", query)) or query_terms(query)


def readable_share(query: str, vector: Vector | None) -> float:
    """Return the share of a query's words that the model which made its vector knows.

    The default model knows only English. To it, any two texts in another language are alike.
    """
    if vector is None or f":{DEFAULT_CHECKSUM}:" not in vector.space:
        return 1
    if _is_german(query):
        return GERMAN_SHARE
    words = _LATIN_WORD.findall(query)
    other_words = len(_OTHER_LETTER.findall(query)) / _LETTERS_PER_WORD
    return max(_MIN_SHARE, len(words) / (len(words) + other_words)) if other_words else 1


def _is_german(query: str) -> bool:
    words = _LATIN_WORD.findall(query.lower())
    return len(_GERMAN_WORDS.intersection(words)) >= 2 and 4 * sum(word in _GERMAN_WORDS for word in words) >= len(
        words
    )
