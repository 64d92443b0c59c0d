"""Compares what two memories say, word by word, to tell a restatement from a different fact and from its opposite.

Words are not stemmed, because `users` and `user` may be two tables. A change here needs a new index version.
"""

import zlib
from collections.abc import Iterable
from enum import Enum
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from afterword.text.lazy_regex import lazy_regex

# A longer text is compared only as a whole.
MAX_WORDS = 60
_NOT = "not"
_NEGATIONS = lazy_regex(r"not|no|never|cannot|dont|doesnt|isnt|(?:do|does|is|are|must|should|can|ca)n't")
_COPULAS = frozenset(("is", "are", "be", "="))
# These are left out of a statement.
_FILLER_WORDS = _COPULAS | {
    "a",
    "an",
    "the",
    "please",
    "we",
    "our",
    "do",
    "does",
    "always",
    "just",
    "again",
    "ever",
    "anymore",
    "instead",
}
# A restatement may add or drop these.
_LIGHT_WORDS = frozenset(
    """also as by currently everywhere for here in it its now of project purposes really remember repo still that this
    throughout very with""".split()  # noqa: SIM905
)
_REASON_OPENERS = frozenset(("because", "otherwise"))
_PREPOSITIONS = frozenset(("for", "in", "with", "by", "of", "as"))
_MOVABLE = frozenset(("when", "on", "at", "during"))
_SPELLINGS = {
    **dict.fromkeys(("uses", "using"), "use"),
    **dict.fromkeys(("repository", "codebase"), "repo"),
    "prefers": "prefer",
    "runs": "run",
    "has": "have",
    "needs": "need",
    "must": "should",
}
_NUMBER_WORDS = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]+teen|(?:twen|thir|for|fif|six)ty"
    "|(?:seven|eigh|nine)ty|hundred|thousand|million|half|once|twice|first|second|third|last"
)
_NUMBER = lazy_regex(rf"[$€£v+-]?\d\S*|{_NUMBER_WORDS}")
# Each narrows or reverses what is parsed, as a negation does.
_QUALIFIER = lazy_regex(
    r"[a-z]+n't|without|avoid|stop|none|nor|neither|only|except|unless|until|if|but|rarely|was|were|formerly|used"
    r"|old|new|legacy|staging|production|prod|dev|development|test|local|locally|(?:mon|tues|wednes|thurs|fri)days?"
)
# To choose one of a line is to turn down the others.
_ALTERNATIVES = """
package-manager npm pnpm yarn bun
python-installer pip uv poetry pipenv conda pdm
indentation tabs spaces
js-test-runner jest vitest mocha
python-test-runner pytest unittest
git-integration rebase merge
build-tool maven gradle
container-tool docker podman
database postgres postgresql mysql mariadb sqlite mongodb
spelling british american
language english german french spanish portuguese italian dutch polish russian chinese japanese korean
switch enabled disabled
truth true false
need required optional
"""
_FAMILY = {word: family for family, *words in map(str.split, _ALTERNATIVES.strip().splitlines()) for word in words}
_ABOUT_A_CHOICE = lazy_regex(
    r"use|prefer|not|instead|of|over|rather|than|from|now|on|in|this|repo|project|here|for|i|you|want|like|going|forward"
    r"|future|only|ever|stop|and|to|switch|switched|everywhere|all|my|projects|remember|that|actually|as|package|packages"
    r"|manager|management|installs?|installing|dependencies|indentation|indent|with|tests|testing|anymore|every|codebase"
    r"|answer|reply|respond|me"
)
_TURNED_DOWN = frozenset((_NOT, "of", "over", "than", "stop", "from"))
_CHECKSUM_MASK = 2**48 - 1


class Likeness(Enum):
    """How nearly two statements say the same."""

    DIFFERENT = 0
    # They differ in light words, in where one phrase stands, or in a reason that the newer gives.
    CLOSE = 1
    SAME = 2


class Statement(NamedTuple):
    """A text as the normalised words by which it is compared."""

    words: tuple[str, ...]
    # Numbers, names, paths and negations: what a restatement must keep.
    essentials: tuple[str, ...]
    # Where a value stands: in "the port is 80", at "80".
    values: tuple[int, ...]

    @property
    def core(self) -> tuple[str, ...]:
        """Return the words without the light ones."""
        return tuple(word for word in self.words if word not in _LIGHT_WORDS)

    @property
    def gist(self) -> str:
        """Return a checksum that is the same for any order of the same core words."""
        return _gist(self.core)

    def shorter_gists(self) -> list[str]:
        """Return the gists of the statements that this one could restate: itself, and itself without its reason."""
        return [each.gist for each in (self, *self.without_reason())]

    def without_reason(self) -> list["Statement"]:
        """Return the statement cut before each "because" or "otherwise"."""
        starts = [at for at, word in enumerate(self.words[:MAX_WORDS]) if word in _REASON_OPENERS and at > 1]
        return [self._replace(words=self.words[:at]) for at in starts]

    @property
    def is_negative(self) -> bool:
        return self.words.count(_NOT) % 2 == 1

    def frames(self) -> list[str]:
        """Return checksums of the statement without its negations, and with each value blanked in turn.

        Two statements that share one differ only in a negation, or in one value.
        """
        if not 1 < len(self.words) <= MAX_WORDS:
            return []
        words = self.words
        blanked = [
            (*words[:at], f"<{kind}>", *words[at + 1 :]) for at in self.values for kind in _value_kinds(words, at)
        ]
        frames = [tuple(word for word in self.words if word != _NOT), *([] if self.is_negative else blanked)]
        return [_label(_checksum(" ".join(frame))) for frame in frames]

    @property
    def choice(self) -> tuple[str, str] | None:
        """Return the family of tools and the one picked, if the statement does nothing but pick among them."""
        rivals = [(at, word) for at, word in enumerate(self.words) if word in _FAMILY]
        rest = (word for word in self.words if word not in _FAMILY)
        if len({_FAMILY[word] for _, word in rivals}) != 1 or not all(map(_ABOUT_A_CHOICE.fullmatch, rest)):
            return None
        picked = [word for at, word in rivals if not self._is_turned_down(at)]
        return (_FAMILY[picked[0]], picked[0]) if len(picked) == 1 else None

    def _is_turned_down(self, at: int) -> bool:
        before = [word for word in self.words[:at] if word not in ("use", "ever")]
        return bool(before) and before[-1] in _TURNED_DOWN


@lru_cache(maxsize=256)
def statement(text: str) -> Statement:
    """Parse a text into its normalised words, its essentials and the positions of its values."""
    words: list[str] = []
    essentials, values = [], []
    previous = "."
    has_copula = False
    for token in text.replace("’", "'").strip().rstrip(".!").split():
        bare = token.strip("\"'`“”,;").rstrip(".:").rstrip("\"'`“”") or token
        word, looks_literal, changes_meaning = _read_word(bare)
        is_name = "`" in token or (not bare.islower() and previous[-1] not in ".!?:")
        if is_name or word not in _FILLER_WORDS:
            is_literal = is_name or looks_literal
            if is_literal or changes_meaning:
                essentials.append(word)
            follows_copula = previous in _COPULAS and (is_literal or word in ("on", "off"))
            if words and (follows_copula or _is_value(word, words, is_name=is_name, has_copula=has_copula)):
                values.append(len(words))
            words.append(word)
        previous = token
        has_copula = has_copula or token in _COPULAS
    return Statement(tuple(words), tuple(essentials), tuple(values[-4:]))


@lru_cache(maxsize=2048)
def _read_word(bare: str) -> tuple[str, bool, bool]:
    """Return a word's normal form, whether that is a literal, and whether it changes a statement's meaning."""
    word = _normal_form(bare)
    return word, _is_literal(word), _changes_meaning(word)


def _normal_form(bare: str) -> str:
    """Return the one spelling in which a word is compared. Capitals inside it stay, as in a name."""
    if _NEGATIONS.fullmatch(bare.lower()):
        return _NOT
    word = bare.lower() if bare.isalpha() and (bare[1:].islower() or bare in ("A", "I")) else bare
    return _SPELLINGS.get(word, word)


def _is_literal(word: str) -> bool:
    """Return whether the word is a number, a single character, or has more than ASCII letters, as a path does."""
    return len(word) == 1 or not (word.isascii() and word.isalpha()) or bool(_NUMBER.fullmatch(word))


def _changes_meaning(word: str) -> bool:
    """Return whether the word is a negation, a qualifier, or one of several alternatives."""
    return word == _NOT or word in _FAMILY or bool(_QUALIFIER.fullmatch(word))


def _is_value(word: str, before: list[str], *, is_name: bool, has_copula: bool) -> bool:
    """Return whether the word is an alternative, a name after "use", or a number that is no part of the subject."""
    if word in _FAMILY or (is_name and before[-1] == "use"):
        return True
    return (has_copula or len(before) > 2) and bool(_NUMBER.fullmatch(word))


def likeness(older: Statement, newer: Statement) -> Likeness:
    """Return how nearly the newer statement says what the older one does."""
    if older.words == newer.words:
        return Likeness.SAME if older.words else Likeness.DIFFERENT
    if len(newer.words) > MAX_WORDS or not agree_in_essentials(older, newer):
        return Likeness.DIFFERENT
    for candidate in (newer, *newer.without_reason()):
        ours, theirs = (set(each.words) & _LIGHT_WORDS for each in (older, candidate))
        # A light word may come or go, but "paid by" is not "paid for".
        if (ours <= theirs or theirs <= ours) and _is_at_most_one_move(older, candidate):
            return Likeness.CLOSE
    return Likeness.DIFFERENT


def jaccard(first: Iterable[str], second: Iterable[str]) -> float:
    """Return the share of their distinct words that both have."""
    ours, theirs = set(first), set(second)
    return len(ours & theirs) / max(len(ours | theirs), 1)


def agree_in_essentials(older: Statement, newer: Statement) -> bool:
    """Return whether both have the same numbers, names, paths and negations, in the same order.

    A name at the start of a sentence does not look like one, so the other text's view of a word counts too.
    """
    essentials = {*older.essentials, *newer.essentials}
    return [word for word in older.words if word in essentials] == [word for word in newer.words if word in essentials]


def _is_at_most_one_move(older: Statement, newer: Statement) -> bool:
    """Return whether the core words are the same, but for the place of one phrase.

    Only a phrase like "for installs" may move. Any other order, as in "replace a with b", says something else.
    """
    first, second = older.core, newer.core
    ours, theirs = _prepositional_objects(older), _prepositional_objects(newer)
    if not first or len(first) != len(second):
        return False
    if any(ours[word] != theirs[word] for word in ours.keys() & theirs.keys()):
        return False
    differing = [at for at, (a, b) in enumerate(zip(first, second, strict=True)) if a != b]
    if not differing:
        return True
    span, moved = (words[differing[0] : differing[-1] + 1] for words in (first, second))
    openers = {*_MOVABLE, *(word for each in (ours, theirs) for key in ("for", "in") for word in each.get(key, ()))}
    return any(span[cut:] + span[:cut] == moved and openers & {span[0], span[cut]} for cut in range(1, len(span)))


def _prepositional_objects(parsed: Statement) -> dict[str, list[str]]:
    """Return the words that follow each preposition."""
    found: dict[str, list[str]] = {}
    for word, following in pairwise(parsed.words):
        if word in _PREPOSITIONS and following not in _LIGHT_WORDS:
            found.setdefault(word, []).append(following)
    return found


def _value_kinds(words: tuple[str, ...], at: int) -> set[str]:
    """Return the kinds of the value at a position: number, name, or its family of alternatives."""
    if _NUMBER.fullmatch(words[at]):
        return {"number"}
    # "Use tabs" and "use pnpm" are no rivals, unless both go on to say what for.
    is_for_something = words[at - 1] != "use" or "for" in words[at:]
    kinds = {"name"} if is_for_something else set()
    if words[at] in _FAMILY:
        kinds.add(_FAMILY[words[at]])
    return kinds


@lru_cache(maxsize=256)  # One save asks three times.
def _gist(core: tuple[str, ...]) -> str:
    return _label(sum(map(_checksum, core)))


def _checksum(word: str) -> int:
    data = word.encode(errors="replace")
    return zlib.crc32(data) << 16 ^ zlib.adler32(data)


def _label(checksum: int) -> str:
    return f"{checksum & _CHECKSUM_MASK:x}"
