"""Finds what a person says to their agent in their own voice, without the prose that they paste, quote or dictate."""

import re
from functools import lru_cache

from afterword.text.lazy_regex import lazy_regex
from afterword.text.prose import own_lines
from afterword.text.strings import sentences

_MAX_LINE_CHARS = 3000
_KINDS_OF_TEXT = (
    r"(?:advice|tips?|comments?|review|feedback|findings?|suggestions?|message|e-?mail|post|article|blog|thread|tweet"
    r"|text|paragraph|passage|excerpt|snippet|quote|prompt|guide(?:lines?)?|ticket|report|reply|response|transcript)"
)
# Such a line is someone else's, or a program's.
_NOT_TYPED = lazy_regex(
    r"(?i)\s*(?:>|#|//|/\*|\*\s*@|\||\[|<|\"|“|\$ |\+\s|-\s\s|[➜⏺⎿│]|\w+ ?\|"
    r"|(?:warning|error|help|hint|tip|info|notice)\S*:)"
)
# Such a line begins a review, a persona or another text that nobody types to their own agent.
_BEGINS_A_PASTE = lazy_regex(
    r"\s*(?:[-*] )?\*\*[^*]{1,40}(?::\*\*|\*\*:)|\s*(?:[-*] )?(?:In `?@|Around lines? \d|Lines? \d+(?:-\d+)?:)"
    r"|\s*(?:File|Path|Comment|Severity|Subject|From): |\s*`?[\w./-]+\.\w+:\d+(?:-\d+)?`?\s*$|\s*(?:---+|\"\"\")\s*$"
    r"|.{0,40} (?:commented|reviewed|wrote) (?:on|\d|yesterday|last)|You are (?:an?|the) |Act as "
)
_ENDS_BEFORE_A_PASTE = lazy_regex(
    r"(?i)\b(?:says?|said|wrote|reads|output|logs?|errors?|message|post|article|readme|docs?|page|e-?mail|comments?|text"
    r"|prompt|following|below|this|these|got|from \w+|guide|issue|ticket|file|\w+\.\w+|notes?|reply|review|spec"
    r"|feedback|requirements?|returned|printed|shows?|result|response)\b[^:]*:$"
)
_REPORTS_SPEECH = lazy_regex(
    r"(?i)(?<!\bi )(?<!\bwe )\b(?:wrote|writes|says|said|commented|replied|reads|feedback|review|comment"
    r"|notes|readme|text to):"
    r"(?= +[^\s\"“`'])"
)
_ANNOUNCES_RULES = lazy_regex(
    r"(?i)(?!.*\b(?:lint\w*|validation|business|password|their|says?|said|wrote)\b).*\b(?:from now on|going forward"
    r"|always|never|remember|decided|agreed|(?:my|our|few|some|repo|project|house|team|ground)\b.*"
    r"\b(?:conventions|preferences|rules))\b"
)
_POINTS_AT_A_TEXT = lazy_regex(
    rf"(?i)\b(?:this|these|the following|here(?:'s| is| are)(?: an?| the| some)?) (?:\w+ ){{0,2}}{_KINDS_OF_TEXT}\b"
    rf"|\b{_KINDS_OF_TEXT} below\b|\b(?:i |just )(?:found|copied|pasted|read|got) (?:this|these)\b"
)
# A last line like this says that all above it was pasted.
_POINTS_UP = lazy_regex(
    rf"(?i)\s*\^|.*\b(?:that'?s|this is|above is|it'?s) from\b"
    rf"|.*\b(?:this|that|the above) (?:\w+ )?{_KINDS_OF_TEXT}\b.*\?"
    r"|(?:any )?thoughts\b|what do you (?:think|make)\b|(?:do you )?agree\?"
)
# A line of a name or so, with a colon: what follows is theirs.
_NAMES_A_SOURCE = lazy_regex(
    r"(?i)(?!.*\b(?:also|and|things?|notes?|todo|next|please|rules?|feedback)\b)(?:\S+ ){0,5}\S+:$"
)
_ASKS_FOR_A_TEXT = lazy_regex(
    r"(?i)^(?:please |can you )?(?:translate|proofread|draft|rephrase|summari[sz]e th(?:is|ese))\b"
    r"|\b(?:write|draft|compose|generate|create|rewrite|give me)\b(?: \S+){0,5}? "
    r"(?:prompt|persona|instructions|guidelines|style guide|policy|e-?mail|letter|post|article|poem|story|announcement"
    r"|release note|checklist|faq|copy|slogan|(?<!commit )message|text)s?\b"
)


def typed_lines(prompt: str) -> list[str]:
    """Return a prompt's lines in the person's own voice.

    Only a code fence shows where a paste ends. After any other, the rest is left out.
    """
    return list(_typed_lines(prompt))


@lru_cache(maxsize=4)  # Several rules read one prompt in turn.
def _typed_lines(prompt: str) -> list[str]:
    text = prompt.replace("\\\n", "\n").replace("[binary data]", "").replace("’", "'")
    lines = [line.rstrip() for line in own_lines(text) if line.strip() and len(line) <= _MAX_LINE_CHARS]
    if len(lines) > 1 and _POINTS_UP.match(lines[-1][:400]):
        return lines[-1:]
    typed: list[str] = []
    for line in lines:
        if _BEGINS_A_PASTE.match(line):
            break
        if _NOT_TYPED.match(line):
            continue
        if report := _REPORTS_SPEECH.search(line):
            return [*typed, line[: report.end()]]
        last = next(filter(_introduces_other_words, sentences(line)), "")
        if last and not re.search(rf"{re.escape(last)}[^\S\n]*\n\s*```", text):
            return [*typed, line[: line.index(last) + len(last)]]
        typed.append(line)
    return typed


def _introduces_other_words(sentence: str) -> bool:
    """Return whether what follows a sentence is a text that it points at or asks for."""
    sentence = sentence[-400:]
    if _ANNOUNCES_RULES.match(sentence):
        return False
    return bool(_NAMES_A_SOURCE.match(sentence)) or any(
        each.search(sentence) for each in (_ENDS_BEFORE_A_PASTE, _POINTS_AT_A_TEXT, _ASKS_FOR_A_TEXT)
    )
