"""Scores how much a person's words look like a standing rule, by the signs that they show.

No sign is enough alone. `bench/proposals.py` fits the weights, and checks them on projects that it leaves out.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from afterword.learning.instructions import MAX_INSTRUCTION_CHARS
from afterword.learning.messages import Message, Occasion
from afterword.learning.topics import topic_of
from afterword.text.for_now import FOR_NOW
from afterword.text.lazy_regex import lazy_regex
from afterword.text.own_words import typed_lines
from afterword.text.strings import sentences

# A longer message is a specification or a paste.
MAX_MESSAGE_CHARS = 1200
_FEW_WORDS_CHARS, _SHORT_CHARS, _LONG_CHARS = 70, 200, 500

_WORDING = {
    "forbids": (
        r"\b(?:don'?t|do not|never|stop|avoid|no more|no need|shouldn'?t|must not)\b(?! (?:know|think|see|understand"
        r"|get|care|have|work|exist|match))|\b(?:nie|niemals|keine?)\b|しないで|ないように|禁止|不要|别再|不能"
    ),
    "opens with a ban": r"^(?:don'?t|do not|stop \w+ing|no more)\b(?!.*\b(?:it|that|this|know|think|worry)\b)",
    "contrasts": r"\b(?:instead|rather than|statt)\b"
    r"|(?:,|\bbut|[`!]) not (?!sure|work)|^wrong\b|ではなく|じゃなくて|而不是",
    "obliges": (
        r"\b(?:must|make sure|ensure|follow|(?:should|needs? to|ha(?:ve|s) to) (?:\w+ly )?(?:use|run|stay"
        r"|be (?:run|kept|checked|commit\w*))|muss)\b|^(?:\w+, )?(?:keep|assume|treat|stick)\b(?! going)"
        r"|べき|必ず|正しい|必须|务必"
    ),
    "says should": r"\b(?:should|needs? to|ha(?:ve|s) to|soll\w*)\b|应该",
    "generalises": (
        r"\b(?:always|never|ever|whenever|(?:any|every) ?time|in general|future|from now|next time|immer)\b"
        r"|常に|今後|毎回|总是|以后|每次|始终"
    ),
    "says only or every": r"\b(?:only|every\w*|again|by default)\b",
    "says how we work": (
        r"(?<!can )(?<!should )(?<!do )(?<!did )(?<!could )\bwe (?:\w+ly |also |only |always |never )?"
        r"(?:use|are|have|do|don'?t|want|keep|run|follow|said|agreed|prefer)\b|\bwe're\b|\bour \w+|\bwir\b|我们"
    ),
    "says how to work": (
        r"(?<!can )(?<!could )(?<!do )(?<!did )\b(?:you|u) (?:\w+ly )?(?:can|should|need|must|have to|keep|forgot"
        r"|didn'?t|did not|are (?:not )?(?:allowed|supposed))\b|\byourself\b|\bwhy (?:did|do|are|would)\w*'?t? you\b"
        r"|\b(?:i|we) (?:want|told|asked) you\b"
    ),
    "states a taste": (
        r"\bi (?:\w+ly |do not |don'?t )?(?:(?:prefer|like)(?! (?:the|that|it|option)\b)"
        r"|value|hate|use|am using|work)\b"
        r"|^prefer\b|\bis fine\b|好き|喜欢"
    ),
    "names a moment": (
        r"\b(?:before|after|when|whenever|while|each|until)\b(?: \S+){0,3} "
        r"(?:commit|push|prs?\b|pull req|merg|releas|deploy|add|chang|creat|test|edit|writ|done|finish)"
    ),
    "names the process": (
        r"\b(?:commit (?:messages?|titles?)|conventional|changesets?|changelog|version|patch|lint\w*|verify|tests?"
        r"|e2e|convention\w*|style|format\w*|naming|comments|specs?|co-?author\w*|branch(?:es)?|rebase|squash)\b"
    ),
    "names the machine": (
        r"\b(?:local(?:ly)?|envs?|environment|credentials?|permissions?"
        r"|sandbox\w*|installed|port|vpn|ssh|wsl|windows|macos|lives? in|located|configuration|configured)\b"
    ),
    "tells of my machine": (
        r"\b(?:my|this) (?:\w+ )?(?:machine|laptop|mac(?:book)?|pc|box|computer|shell is|os|dev setup)\b"
        r"|\bi(?:'?m| am) (?:on|running) (?:an? )?(?:mac\w*|windows|wsl\w*|linux"
        r"|ubuntu|arch|nixos|m\d|arm\w*)\b"
        r"|\bthe \w+ (?:box|host|server) is (?:at|on)\b|\bi use (?:zsh|fish|bash|nushell|powershell|podman)\b"
        r"|\b(?:my|our) (?:\w+ )?(?:server|cluster|host|vm|nas|runner)s? (?:has|have|is|are|runs?|uses?)\b"
        r"|\bi (?:don'?t |do not )?have \S+ installed|\b(?:isn'?t|not) installed (?:here|locally)"
    ),
    "asks to remember": r"\b(?:(?<!i )remember|keep in mind|note that|don'?t forget|fyi|your memory)\b|覚えて|记住",
    "names a rules file": r"\b(?:in|to|update|extend|your|through) @?(?:the )?(?:claude|agents|gemini)\.?md\b",
    "says what to use": r"(?:^|[,.!] |\b(?:just|please|pls|only|to|should) )use (?!th(?:e|is|at) \S+ skill|it\b)",
    "quotes a command": r"`[^`\n]{2,40}`",
    "is irritated": (
        r"!!|\?\?|\.{4}|\b(?:ugh|wtf|fuck\w*|damn|dude|nono+|told you)\b|^no+\b|(?-i:\b(?:NOT|ONLY|NEVER|NO)\b)"
    ),
    "thinks aloud": (
        r"\b(?:i (?:think|feel|guess|would)|i'd like|we (?:could|might|should|can|need)|maybe|let'?s|what about"
        r"|wonder\w*)\b"
    ),
    "tells what happened": r"\bi(?:'ve)? (?:just |already )?(?:\w+ed|ran|did|got|saw)\b|\b(?:worked|works|seems?)\b",
    "says to go on": r"\b(?:continue|go on|carry on|stuck|wait|sorry|hang|resume|try again)\b|^[!-~]+$",
    "reports a fault": (
        r"\b(?:errors?|fail\w*|bugs?|broken|crash\w*|still|issues?|not work\w*|doesn'?t work|i see|i'?m getting)\b"
        r"|エラー|报错"
    ),
    "is about the screen": r"\b(?:buttons?|page|modal|display\w*|click\w*|shows?|ui|icons?|tabs?|colou?rs?|visible)\b",
    "gives a task": (
        r"^(?:\w+[,.!] )?(?:please |now |also |can you |let'?s )*(?:add|implement|create|fix|update|remove|review|check"
        r"|commit|push|investigate|write|delete|move|rename|change|continue)\b|https?://|(?:^|\s)@\S+"
    ),
}
_PATTERNS = {name: lazy_regex(pattern, re.IGNORECASE | re.MULTILINE) for name, pattern in _WORDING.items()}
_NO_SIGN = lazy_regex(r'(?i)"[^"\n]*"|“[^”\n]*”|\bnever ?mind\b')
_QUESTION = lazy_regex(r"(?i)[?？]\W*$|^(?:what|how|where|which|is|are|does|can we|could we)\b|ですか|でしょうか|吗")
# It corrects, or asks politely.
_POINTED = lazy_regex(
    r"(?i)\bwhy (?:did|do|are|would|have)\w*'?t? (?:you|u)\b|\b(?:didn'?t|haven'?t) (?:i|we)\b"
    r"|(?:claude|agents)\.?md|\b(?:can|could) you (?:please )?(?:stop|not|always|never|use|keep|remember)\b"
    r"|\bshouldn'?t (?:you|we)\b|, right\?"
)
_OCCASIONS = {
    Occasion.OPENING: "opens the session",
    Occasion.AFTER_REPLY: "follows a reply",
    Occasion.MID_TURN: "comes in mid-turn",
    Occasion.AFTER_STOPPING: "stops the agent",
    Occasion.ANSWER: "answers a question",
}
_CORRECTING = frozenset(
    (
        "forbids",
        "contrasts",
        "generalises",
        "says how we work",
        "says how to work",
        "states a taste",
        "is irritated",
        "says what to use",
        "opens with a ban",
    )
)
_NORMATIVE = _CORRECTING | {"obliges", "names a moment", "asks to remember", "names a rules file"}
_PASSING = frozenset(("asks", "gives a task", "reports a fault", "tells what happened", "says to go on"))
_DESIGNING = frozenset(("thinks aloud", "is about the screen"))
_SUBJECTS = frozenset(("names the process", "names the machine"))
WEIGHTS = {
    "states a taste": 1.4,
    "obliges": 1.2,
    "names a rules file": 1.0,
    "names the machine": 1.0,
    "names a moment": 0.7,
    "names the process": 0.6,
    "says how we work": 0.6,
    "says only or every": 0.6,
    "forbids": 0.5,
    "generalises": 0.5,
    "asks to remember": 0.4,
    "says how to work": 0.4,
    "says should": 0.4,
    "contrasts": 0.3,
    "opens with a ban": 0.3,
    "tells of my machine": 0.3,
    "comes in mid-turn": 0.2,
    "says what to use": 0.2,
    "stops the agent": 0.2,
    "answers a question": 0.1,
    "is irritated": 0.1,
    "quotes a command": 0.1,
    "follows a reply": -0.2,
    "opens the session": -0.2,
    "reports a fault": -0.2,
    "is about the screen": -0.3,
    "thinks aloud": -0.3,
    "says to go on": -0.4,
    "asks": -0.5,
    "is short": -0.5,
    "gives a task": -0.6,
    "is long": -0.7,
    "tells what happened": -0.7,
}
# The scores from which words are proposed, and from which the agent is asked about them.
PROPOSE_AT, ASK_AT = 0.3, 1.3


class Passage(NamedTuple):
    """A part of a message, with the signs that it shows."""

    text: str
    signs: frozenset[str]

    def score(self, weights: Mapping[str, float] = WEIGHTS) -> float:
        return round(sum(weights.get(sign, 0) for sign in self.signs), 1)

    @property
    def corrects(self) -> bool:
        """Return whether the wording is that of a correction."""
        return not self.signs.isdisjoint(_CORRECTING)

    @property
    def is_blunt_correction(self) -> bool:
        """Return whether the person cut in to say how the agent is to work, or put it right in a few clear words."""
        if "stops the agent" in self.signs:
            return self.corrects or (len(self.text) <= _FEW_WORDS_CHARS and self.signs.isdisjoint(_PASSING))
        if "opens the session" in self.signs or "is short" not in self.signs:
            return False
        return len(self.signs & (_CORRECTING | {"comes in mid-turn"})) > 1

    def is_worth_asking_about(self) -> bool:
        """Return whether the agent should be asked if this is a rule. That takes its attention, so it takes more."""
        return self.is_worth_proposing(threshold=ASK_AT)

    @property
    def tells_of_the_machine(self) -> bool:
        return "tells of my machine" in self.signs and "reports a fault" not in self.signs

    def is_worth_proposing(self, weights: Mapping[str, float] = WEIGHTS, threshold: float = PROPOSE_AT) -> bool:
        is_more_than_a_task = len(self.signs & _SUBJECTS) > 1 or not self.signs.isdisjoint(_NORMATIVE)
        is_a_design = "names a rules file" not in self.signs and not self.signs.isdisjoint(_DESIGNING)
        is_likely = is_more_than_a_task and not is_a_design and self.score(weights) >= threshold
        return is_likely or self.is_blunt_correction or self.tells_of_the_machine


def best_passage(passages: Iterable[Passage]) -> Passage | None:
    """Return the passage that looks most like a standing rule, or None if none is worth proposing."""
    worthy = (each for each in passages if each.is_worth_proposing())
    return max(worthy, key=Passage.score, default=None)


def passages_of(message: Message) -> Iterator[Passage]:
    """Yield each part of a message that has a subject, and is not said to be for this once."""
    lines = [] if message.text.startswith("/") else [line.strip() for line in typed_lines(message.text)]
    length = sum(map(len, lines))
    if length > MAX_MESSAGE_CHARS:
        return
    size = ["is short"] if length <= _SHORT_CHARS else ["is long"] if length > _LONG_CHARS else []
    for text in ["\n".join(lines)] if length <= _SHORT_CHARS else _split(lines):
        if topic_of(text) and not FOR_NOW.search(text):
            yield Passage(text, frozenset([_OCCASIONS[message.occasion], *size, *_signs_in(text)]))


def _signs_in(text: str) -> list[str]:
    """Return the signs in a text's wording. Quotations show none, nor do questions that only ask."""
    parts = sentences(_NO_SIGN.sub("X", text))
    stated = [each for each in parts if not _QUESTION.search(each) or _POINTED.search(each)]
    found = [name for name, pattern in _PATTERNS.items() if pattern.search("\n".join(stated))]
    return [*found, "asks"] if len(stated) < len(parts) else found


def _split(lines: list[str]) -> Iterator[str]:
    """Yield each line or, of one that is too long, each pair of sentences."""
    for line in lines:
        if len(line) <= MAX_INSTRUCTION_CHARS:
            yield line
            continue
        parts = sentences(line)
        pairs = (" ".join(parts[start : start + 2]) for start in range(len(parts)))
        yield from (pair for pair in pairs if len(pair) <= MAX_INSTRUCTION_CHARS)
