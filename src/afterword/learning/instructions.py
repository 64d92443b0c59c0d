"""Standing instructions and settled decisions in what a user typed. Precision comes first."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from afterword.learning import phrases
from afterword.model.memory import MemoryType
from afterword.text.prose import own_lines
from afterword.text.strings import sentences

MAX_LENGTH = 400
MAX_IN_A_PROMPT = 10
# A longer prompt, or one with headings, is a task's specification. Its "always" and "never" end with the task.
_LONGEST_CHAT = 1500

_LONGEST_LINE = 3000
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+")


class Instruction(NamedTuple):
    type: MemoryType
    text: str


def instructions(prompt: str) -> list[Instruction]:
    lines = [line for line in own_lines(prompt.replace("’", "'")) if len(line) <= _LONGEST_LINE]
    is_chat = sum(map(len, own_lines(prompt))) <= _LONGEST_CHAT and not any(
        re.match(r"#+ |<\w+>", line) for line in lines
    )
    found = [each for each in _read(lines, is_chat) if len(each.text) <= MAX_LENGTH and len(each.text.split()) > 1]
    return [] if prompt.startswith("/") else list(dict.fromkeys(found))[:MAX_IN_A_PROMPT]


def _read(lines: list[str], is_chat: bool) -> Iterator[Instruction]:
    # What the last line that ended in a colon makes of the list below it.
    listed: MemoryType | None = None
    is_other_list = False
    for line in filter(str.strip, lines):
        bullet = _BULLET.match(line)
        text = line[bullet.end() if bullet else 0 :].replace("**", "").strip()
        if bullet and listed:
            if not phrases.FOR_NOW.search(text):
                yield Instruction(listed, text)
        elif text.endswith(":") and not bullet:
            *said, heading = sentences(text)
            yield from _in_sentences(said, is_chat)
            heading = heading[-MAX_LENGTH:]
            is_other_list = bool(phrases.FOR_NOW.search(heading))
            has_rules = is_chat and not is_other_list and phrases.INTRODUCES_RULES.search(heading)
            listed = _kind(heading, is_chat) or (MemoryType.PREFERENCE if has_rules else None)
            if not listed and phrases.INTRODUCES_A_PASTE.search(heading):
                return
        elif not phrases.NOT_TYPED.match(text) and not (bullet and is_other_list):
            listed = None
            yield from _in_sentences(_with_asides(text), is_chat)


def _with_asides(text: str) -> list[str]:
    """A rule in brackets stands by itself. Sentences inside quotation marks stay together."""
    asides = [aside for aside in re.findall(r"\(([^()]{20,300})\)", text) if phrases.LASTING.search(aside)]
    for aside in asides:
        text = text.replace(f"({aside})", "")
    glued = phrases.QUOTED.sub(lambda quote: quote[0].replace(" ", "\0"), text)
    return [each.replace("\0", " ") for each in sentences(glued)] + asides


def _in_sentences(said: list[str], is_chat: bool) -> Iterator[Instruction]:
    if any(phrases.FOR_NOW.search(each) and len(each.split()) <= 6 for each in said):
        said = [each for each in said if phrases.LASTING.search(each)]
    taken: dict[int, Instruction] = {}
    for at, sentence in enumerate(said):
        points_back = at > 0 and bool(phrases.POINTS_BACK.search(sentence))
        kind = _kind(sentence, is_chat)
        if not kind and is_chat and points_back and _generalises(sentence):
            is_about_a_fault = re.search(r"(?i)\b(?:crash|fail|error|broke|hang|bug)", said[at - 1])
            kind = None if is_about_a_fault or phrases.QUESTION.search(said[at - 1]) else MemoryType.PREFERENCE
        if kind:
            # As in "It's decided.", where the next sentence says what.
            is_bare = len(sentence.split()) <= 3 and at + 1 < len(said) and kind is MemoryType.DECISION
            first, last = at - 1 if points_back else at, at + 1 if is_bare else at
            taken.pop(first, None)
            taken[at] = Instruction(kind, _tidied(" ".join(said[first : last + 1])))
    yield from taken.values()


def _kind(sentence: str, is_chat: bool) -> MemoryType | None:
    text = phrases.QUOTED.sub(_unless_a_name, phrases.LEAD_IN.sub("", sentence))
    if len(text) > MAX_LENGTH or phrases.QUESTION.search(text) or phrases.UNSETTLED.search(text):
        return None
    if phrases.DECIDED.search(text) and not re.search(r"(?i)\bfor (?:now|the moment|this (?:task|pr|run))\b", text):
        return MemoryType.DECISION if is_chat else None
    if phrases.FOR_NOW.search(text):
        return None
    is_about_the_program = phrases.ABOUT_THE_PROGRAM.search(text)
    if phrases.LASTING.search(text):
        return None if is_about_the_program and re.search(" (?:should|must|will) ", text) else MemoryType.PREFERENCE
    is_standing = phrases.STANDING.search(text) or (phrases.HERE.search(text) and phrases.NORM.search(text))
    return MemoryType.PREFERENCE if is_chat and is_standing and not is_about_the_program else None


def _unless_a_name(quote: re.Match[str]) -> str:
    """Longer quotations are someone else's words."""
    return quote[0] if len(quote[0].split()) <= (3 if quote[0][0] == "`" else 2) else "X"


def _generalises(sentence: str) -> bool:
    """It makes a rule of the sentence before, unlike "it happens every time"."""
    is_report = re.match(r"(?i)(?:it|this|that) (?:always |never )?(?!is\b|applies|goes|holds)\w+s\b", sentence)
    is_doubtful = phrases.QUESTION.search(sentence) or phrases.ABOUT_THE_PROGRAM.search(sentence)
    return bool(phrases.GENERALISES.search(sentence)) and not is_report and not is_doubtful


def _tidied(text: str) -> str:
    text = phrases.LEAD_IN.sub("", text).strip()
    # A command's name keeps its case.
    is_word = re.match(
        r"(?:always|never|we|i|from|use|do|don'?t|in|when\w*|the|going|stop|let'?s|it'?s|every|all)\b", text
    )
    return text[0].upper() + text[1:] if is_word else text
