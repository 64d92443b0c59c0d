"""Turns text into the terms of keyword search. Stored text and queries must agree, so both are here.

A term is letters and digits only. A change here needs a new index version.
"""

import re
import unicodedata
import zlib
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

from afterword.text import entities

try:
    from Stemmer import Stemmer

    # Its own cache costs more than it saves, behind ours. It has one buffer, and keeps the GIL while it uses that.
    _stem: Callable[[str], str] = Stemmer("english", 0).stemWord
except ImportError:  # It has no build for the newest Python. This gives the same stems, more slowly.
    import snowballstemmer  # type: ignore[import-not-found, unused-ignore]

    def _stem(word: str, /) -> str:
        return str(snowballstemmer.stemmer("english").stemWord(word))


MAX_TERMS = 64
_CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0002fa1f"
_CJK_RUN = re.compile(f"([{_CJK}]+)")
_ACCENT = re.compile("[\u0300-\u036f]")
_LETTER = r"(?:[^\W_]|[\u0900-\u0963\u0980-\u0e7f])"  # With the vowel signs of Indic scripts and Thai.
_WORD = re.compile(rf"{_LETTER}+")
_COMPOUND = re.compile(r"\w+(?:(?:[./-]|::)\w+)*")
_SEPARATOR = re.compile(r"[./:-]")
_CASE_CHANGE = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# Every name has one of these.
_MAY_NAME = re.compile(r"[A-Z_/]|\w(?:[.-]+|::)\w")
# One word, number or hash with its punctuation, which names nothing.
_SIMPLE_WORD = re.compile(r"""[("'`*\[]*(?!Makefile|Dockerfile)([a-z0-9]+|[A-Z][a-z0-9]*[a-z])[)"'`*\],.;:!?]*""")
_VERSIONED = re.compile(r"([A-Za-z]{3,})\d{1,3}")  # OAuth2 is found by oauth.
_LANGUAGES = {"c++": "cpp", "c#": "csharp", "f#": "fsharp"}
_LANGUAGE = re.compile(r"(?i)\b(?:c\+\+|[cf]#)(?!\w)")
_MAX_WORD_CHARS = 64
# Of characters between two spaces.
_MAX_RUN_CHARS = 2000
_MAX_CACHED_WORDS = 50_000
_MAX_CACHED_WORD_CHARS = 100
_STOP_WORDS = """a about after again all also am an and any are as at be because been before being both but by can could
d did do does doing during each few for from had has have having he her here hers him his how i if in into is it its
just ll m many me more most much my myself no nor not now of off on once only or other our out over own re s same she
should so some such t than that the their them then there these they this those through to too under until up us ve
very was we were what when where which while who whom why will with would you your"""
# Each line is searched as one word.
_SYNONYMS = """
database db
authentication auth authn authenticate
authorization authz authorisation
configuration config cfg
repository repo
environment env
dependency dep deps
documentation doc docs
directory dir folder
function func fn
parameter param
argument arg
variable var
message msg
error err
password passwd
production prod
development dev
application app
package pkg
library lib
kubernetes k8s
postgresql postgres pg
javascript js
typescript ts
regex regexp
deploy deployment
internationalization i18n
accessibility a11y
"""
_CANONICAL = {_stem(word): _stem(line.split()[0]) for line in _SYNONYMS.strip().splitlines() for word in line.split()}
STOP_WORDS = frozenset(_STOP_WORDS.split())


def exact_term(name: str) -> str:
    """Return the single term that stands for an identifier, a path or an entity as a whole."""
    data = name.lower().encode(errors="replace")
    return f"0x{zlib.crc32(data):08x}{zlib.adler32(data) & 0xFFFF:04x}"


def index_terms(text: str) -> list[str]:
    """Return the terms under which a text is indexed."""
    return spaced_terms(text).split()


def spaced_terms(text: str) -> str:
    """Return the text's index terms, with one space between each two."""
    found = [*filter(None, map(_cached_terms, text.split()))]
    return " ".join(found + [exact_term(entity.name) for entity in entities.in_phrases(text)])


def query_terms(query: str) -> list[str]:
    """Return a query's distinct terms, without stop words unless there is nothing else."""
    pairs = [pair for word in query.split() for pair in _analyse(word[:_MAX_RUN_CHARS], is_query=True)]
    content = [term for term, is_stop in pairs if not is_stop] or [term for term, _ in pairs]
    terms = list(dict.fromkeys(content))
    return terms if len(terms) <= MAX_TERMS else terms[: MAX_TERMS // 2] + terms[-MAX_TERMS // 2 :]


def matching_words(query: str, text: str) -> list[str]:
    """Return the text's distinct words that match a term of the query."""
    wanted = set(query_terms(query))
    return [word for word in dict.fromkeys(_WORD.findall(text)) if not wanted.isdisjoint(_cached_terms(word).split())]


def content_terms(text: str) -> list[str]:
    """Return the text's terms without stop words, each as often as it occurs."""
    terms: list[str] = []
    for word in text.split():
        if word not in STOP_WORDS:
            is_plain = entities.is_plain(word)
            terms += [_cached_terms(word)] if is_plain else _content_terms_of(word[:_MAX_RUN_CHARS])
    return terms


@lru_cache(maxsize=4096)  # Turns, segments, topics and pages each read the same words.
def _content_terms_of(word: str) -> tuple[str, ...]:
    return tuple([term for term, is_stop in _analyse(word, is_query=True) if not is_stop])


def count_content_terms(text: str) -> int:
    """Return how many terms the text has, without stop words."""
    return len(content_terms(text))


class _TermCache(dict[str, str]):
    """A cache from a word to its index terms.

    A look-up here takes half as long as in an `lru_cache`, and there is one for every word.
    """

    def __missing__(self, word: str) -> str:
        if len(self) >= _MAX_CACHED_WORDS:
            self.clear()
        if entities.is_plain(word):
            stem = _stem(word[:_MAX_WORD_CHARS])
            terms = _CANONICAL.get(stem, stem)  # `_term`, without the call.
        else:
            terms = " ".join([term for term, _ in _analyse(word[:_MAX_RUN_CHARS], is_query=False)])
        if len(word) <= _MAX_CACHED_WORD_CHARS:
            self[word] = word if terms == word else terms  # One string in place of two.
        return terms


_cached_terms = _TermCache().__getitem__


def _term(lowered: str) -> str:
    """Return the stem of a word in lower case, or the stem that stands for all its synonyms."""
    stem = _stem(lowered[:_MAX_WORD_CHARS])
    return _CANONICAL.get(stem, stem)


def _analyse(text: str, *, is_query: bool) -> list[tuple[str, bool]]:
    """Return each term, and whether it is a stop word.

    `getUserById` and `src/app.py` count whole and in their parts.
    """
    if simple := _SIMPLE_WORD.fullmatch(text):
        return list(_word_and_parts(simple[1], is_query))
    runs = [text]
    if not text.isascii():
        runs = _CJK_RUN.split(unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text))))
    found: list[tuple[str, bool]] = []
    for position, run in enumerate(runs):
        if position % 2 == 1:  # The split leaves the CJK runs at the odd positions.
            # CJK has no spaces, so pairs of characters stand in for words.
            pairs = [a + b for a, b in pairwise(run)]
            terms = pairs if is_query and pairs else [*run, *pairs]
            found += [(term, False) for term in terms]
            continue
        spelled = _LANGUAGE.sub(lambda name: _LANGUAGES[name[0].lower()], run) if "+" in run or "#" in run else run
        for word in _WORD.findall(spelled):
            found += _word_and_parts(word, is_query)
        if _MAY_NAME.search(run) and (not run.isalpha() or _CASE_CHANGE.search(run)):
            found += [(exact_term(name), False) for name in _names(run, is_query=is_query)]
    return found


@lru_cache(maxsize=4096)  # Code repeats its words in ever new combinations.
def _word_and_parts(word: str, is_query: bool) -> tuple[tuple[str, bool], ...]:
    """Return the terms of a word and of its camel-case parts, each with whether it is a stop word."""
    parts = _CASE_CHANGE.split(word)
    if not is_query and (versioned := _VERSIONED.fullmatch(word)):
        parts.append(versioned[1])
    lowered = [part.casefold() for part in (parts if len(parts) == 1 else [word, *parts])]
    return tuple([(_term(part), part in STOP_WORDS) for part in lowered])


def _names(text: str, *, is_query: bool) -> list[str]:
    """Return the identifiers, paths and entities in the text that get a term as a whole."""
    names = [entity.name for entity in entities.in_word(text)]
    for compound in _COMPOUND.findall(text):
        if not compound.isalnum():
            names.append(compound)
            # A stored path is also found by its last parts and its folders, and a name by itself.
            if not is_query:
                steps = compound.split("/")
                names += ["/".join(steps[start:]) for start in range(max(1, len(steps) - 4), len(steps))]
                names += ["/".join(steps[:stop]) for stop in range(2, min(len(steps), 6))]
                names += [piece for piece in _SEPARATOR.split(compound) if "_" in piece or _CASE_CHANGE.search(piece)]
    return [name for name in dict.fromkeys(names) if not name.isalnum() or not name.islower()]
