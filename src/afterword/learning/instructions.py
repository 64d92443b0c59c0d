"""Finds standing instructions and settled decisions in what a user typed. Precision comes first."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from afterword.learning import phrases
from afterword.learning.topics import topic_of
from afterword.model.memory import MemoryType
from afterword.text.for_now import FOR_NOW
from afterword.text.own_words import typed_lines
from afterword.text.strings import sentences

MAX_INSTRUCTION_CHARS = 400
MAX_PER_PROMPT = 10
# A longer prompt, or one with headings, is a task's specification. Its "always" and "never" end with the task.
_MAX_CHAT_CHARS = 800

_HEADING = re.compile(r"^(?:#+ |<\w+>)", re.MULTILINE)
_MISSPELT_ALWAYS = re.compile(r"\b(?:alwasy|allways|alwyas|alawys|alway)\b")
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+")


class Instruction(NamedTuple):
    """A preference, a decision or a fact, in the user's words."""

    type: MemoryType
    text: str


def find_instructions(prompt: str) -> list[Instruction]:
    """Return the preferences, decisions and facts to remember that a prompt plainly states."""
    lines = typed_lines(prompt)
    is_chat = sum(map(len, lines)) <= _MAX_CHAT_CHARS and not _HEADING.search(prompt)
    found = [
        each
        for each in _find_in_lines(lines, is_chat)
        if len(each.text) <= MAX_INSTRUCTION_CHARS and len(each.text) > 3 and topic_of(each.text)
    ]
    is_meant = not prompt.startswith("/") and not any(map(phrases.SARCASM.search, lines))
    return list(dict.fromkeys(found))[:MAX_PER_PROMPT] if is_meant else []


def _find_in_lines(lines: list[str], is_chat: bool) -> Iterator[Instruction]:
    """Yield the instructions in a prompt's lines.

    `is_chat` is false for a task's specification, where only outright rules count.
    """
    # What the last line that ended in a colon makes of the list below it.
    list_type: MemoryType | None = None
    is_other_list = False
    for line in lines:
        bullet = _BULLET.match(line)
        text = line[bullet.end() if bullet else 0 :].replace("**", "").strip()
        if bullet and list_type:
            if not FOR_NOW.search(text):
                yield Instruction(list_type, text)
        elif text.endswith(":") and not bullet:
            *texts, heading = sentences(text)
            yield from _find_in_sentences(texts, is_chat)
            heading = heading[-MAX_INSTRUCTION_CHARS:]
            is_other_list = bool(FOR_NOW.search(heading))
            has_rules = is_chat and not is_other_list and phrases.INTRODUCES_RULES.search(heading)
            list_type = _instruction_type(heading, is_chat) or (MemoryType.PREFERENCE if has_rules else None)
        elif not (bullet and is_other_list):
            list_type = None
            yield from _find_in_sentences(_split_sentences(text), is_chat)


def _split_sentences(text: str) -> list[str]:
    """Return the sentences of a line.

    A rule in brackets stands by itself. Sentences inside quotation marks stay together.
    """
    asides = [aside for aside in re.findall(r"\(([^()]{20,300})\)", text) if phrases.LASTING.search(aside)]
    for aside in asides:
        text = text.replace(f"({aside})", "")
    text = _MISSPELT_ALWAYS.sub("always", phrases.TAG_QUESTION.sub("", text))
    glued = phrases.QUOTED.sub(lambda quote: quote[0].replace(" ", "\0"), text)
    return [each.replace("\0", " ") for each in sentences(glued)] + asides


def _find_in_sentences(texts: list[str], is_chat: bool) -> Iterator[Instruction]:
    """Yield the instructions among a line's sentences, each with a neighbour that it needs to make sense."""
    if any(FOR_NOW.search(each) and len(each.split()) <= 6 for each in texts):
        texts = [each for each in texts if phrases.LASTING.search(each)]
    taken: dict[int, Instruction] = {}
    for index, sentence in enumerate(texts):
        points_back = index > 0 and bool(phrases.POINTS_BACK.search(sentence))
        kind = None if _specifies_a_task(sentence, texts[:index]) else _instruction_type(sentence, is_chat)
        if not kind and is_chat and points_back and _generalises(sentence, texts[index - 1]):
            kind = MemoryType.PREFERENCE
        if kind:
            # As in "It's decided.", where the next sentence says what.
            is_bare = len(sentence.split()) <= 3 and index + 1 < len(texts) and kind is MemoryType.DECISION
            first = index - 1 if points_back else index
            last = index + 1 if is_bare else index
            taken.pop(first, None)
            taken[index] = Instruction(kind, tidy(" ".join(texts[first : last + 1])))
        elif fact := _fact_to_remember(sentence):
            taken[index] = Instruction(MemoryType.FACT, fact)
    yield from taken.values()


def _instruction_type(sentence: str, is_chat: bool) -> MemoryType | None:
    """Return whether a sentence is a preference or a decision, or None if it is neither."""
    text = phrases.QUOTED.sub(_mask_quotation, phrases.LEAD_IN.sub("", sentence))
    if len(text) > MAX_INSTRUCTION_CHARS:
        return None
    # The cues come first, since most sentences have none.
    kind = _type_by_cues(text, is_chat)
    if kind is None or phrases.QUESTION.search(text) or phrases.UNSETTLED.search(text):
        return None
    return kind


def _type_by_cues(text: str, is_chat: bool) -> MemoryType | None:
    """Return the type that a sentence's wording points to, be it a question or not."""
    if phrases.DECIDED.search(text) and not re.search(r"(?i)\bfor (?:now|the moment|this (?:task|pr|run))\b", text):
        return MemoryType.DECISION if is_chat else None
    if phrases.LASTING.search(text):
        is_rule = not (phrases.ABOUT_THE_PROGRAM.search(text) and re.search(" (?:should|must|will) ", text))
    elif is_chat and (phrases.STATES_A_RULE.search(text) or (phrases.HERE.search(text) and phrases.NORM.search(text))):
        is_rule = not phrases.ABOUT_THE_PROGRAM.search(text)
    else:
        is_rule = False
    return MemoryType.PREFERENCE if is_rule and not FOR_NOW.search(text) else None


def _specifies_a_task(sentence: str, before: list[str]) -> bool:
    """Return whether a sentence is a detail of a task, like "Never retry on 404" after "Add a retry helper"."""
    is_bare = phrases.SPECIFIES.match(sentence) and not phrases.LASTING.search(sentence)
    return bool(is_bare) and any(map(phrases.GIVES_A_TASK.match, before))


def _fact_to_remember(sentence: str) -> str:
    """Return what follows "remember that", or an empty string."""
    opening = phrases.REMEMBER.match(sentence)
    if opening is None or sentence.endswith(("?", "？")) or FOR_NOW.search(sentence):
        return ""
    fact = sentence[opening.end() :]
    return fact if phrases.HAS_A_VERB.search(fact) or ":" in opening[0] else ""


def _mask_quotation(quote: re.Match[str]) -> str:
    """Return a quoted name as it is, and a placeholder for a longer quotation, which is someone else's words."""
    max_words = 3 if quote[0].startswith("`") else 2
    return quote[0] if len(quote[0].split()) <= max_words else "X"


def _generalises(sentence: str, before: str) -> bool:
    """Return whether a sentence makes a rule of the one before, unlike "it happens every time"."""
    if re.search(r"(?i)\b(?:crash|fail|error|broke|hang|bug)", before) or phrases.QUESTION.search(before):
        return False
    is_report = re.match(r"(?i)(?:it|this|that) (?:always |never )?(?!is\b|applies|goes|holds)\w+s\b", sentence)
    is_no_rule = phrases.QUESTION.search(sentence) or phrases.ABOUT_THE_PROGRAM.search(sentence)
    return bool(phrases.GENERALISES.search(sentence)) and not is_report and not is_no_rule


def tidy(text: str) -> str:
    """Return the text without its lead-in, and with a capital letter."""
    text = phrases.LEAD_IN.sub("", text[bullet.end() :] if (bullet := _BULLET.match(text)) else text).strip() or text
    # A command's name keeps its case.
    is_word = re.match(
        r"(?:always|never|we|i|from|use|do|don'?t|in|when\w*|the|going|stop|let'?s|it'?s|every|all)\b", text
    )
    return text[0].upper() + text[1:] if is_word else text
