"""Classifies and shortens prompts and replies without a model.

Nearly all cues are English; other languages keep their order and text.
"""

import re
from functools import lru_cache

from afterword.text.command_output import error_lines
from afterword.text.lazy_regex import lazy_regex
from afterword.text.matcher import Matcher
from afterword.text.quoting import CODE_BLOCK
from afterword.text.strings import clip, counted, sentences

_LONG_QUERY_CHARS = 300
_MACHINE_LINE = lazy_regex(
    r"Traceback \(|diff --git |index \w+\.\.|--- \S|\+\+\+ \S|@@ |[=_\-*#─━]{5,}|\s{2,}at \S|\s*File \".*\", line \d"
    r"|\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:|\[?\d\d:\d\d:\d\d|\[?(?:DEBUG|INFO|WARN|WARNING|ERROR"
    r"|FATAL|FAILED|FAIL|PASS)\b"
    r"|(?:[\w.]+\.)?\w*(?:Error|Exception)\b:|E {3,}|npm (?:ERR!|error|WARN)|(?:error|warning)(?:\[[\w-]+\])?: "
    r"|\S+:\d+:|\S+::\S+|\$ \S|> \S+@\d|\s*[{}\[\]],?$|\s*\"[\w-]+\": "
)
_CODE_SIGNS = lazy_regex(r"[=_{}()\[\]<>|;/\\:]")
_CORRECTION = lazy_regex(
    r"(?i)^\W*(?:no\b(?! (?:problem|worries))|nope|wait\b|stop\b|actually\b|oh no|hm+\b|but\b|instead\b|wrong\b|never\b"
    r"|always\b|don'?t\b|do not\b|that'?s (?:not|wrong)|not that|undo\b|revert\b|i (?:said|meant"
    r"|told you|don'?t think))"
    r"|\b(?:instead(?: of|[.!,]|$)|rather than|changed my mind|i (?:don'?t|do not) (?:want|like)"
    r"|(?:should|must)(?: not|n'?t)"
    r"|(?:don'?t|do not|never) (?:use|touch|change|add|edit|modify|delete|remove|commit|push|run|make)"
    r"|not what i|we(?:'re| are) not|use \S+(?: \S+)?,? not\b)"
)
_CARRY_ON = lazy_regex(
    r"(?i)\W*(?:(?:ok(?:ay)?|yes|please|now|so|let'?s|can you|could you|just|hi|hey)\W+)*"
    r"(?:continue|carry on|keep going|go on|go ahead|resume|proceed|pick (?:it |this )?up|take over|where were we"
    r"|finish (?:it|this|that|up|the (?:task|job|work))|what(?:'?s| is) (?:next|left))\b"
    r"|\W*(?:(?:mach|bitte) )*weiter|\W*(?:continúa|continua|sigue|continuez|продолж)"
    r"|\W*(?:继续|繼續|請繼續|请继续|続き|続け|계속)"
)
_OFFER = lazy_regex(r"(?i)\b(?:would you like|want me to|anything else|(?:shall|should) i also|let me know)\b")
_GOING_ON = lazy_regex(r"(?i)\b(?:continue|proceed|go on|move on|next step|step \d|phase \d)")
_BULLET = lazy_regex(r"(?:[-*•]|\d+[.)]) (?=[^\W\d])")
_FILLER = lazy_regex(
    r"(?i)(?:\W*(?:ok(?:ay)?|yes|yep|yeah|sure|please|thanks?|thank you|thx|ty|bye|great|good|nice|cool"
    r"|perfect|hi|hello|hey|y|do it"
    r"|go ahead|go on|continue|carry on|proceed|keep going|lgtm|looks good|try again|warmup)\b)+\W*"
)
_ANSWER = lazy_regex(
    r"(?i)\W*(?:yes|yep|yeah|sure|ok(?:ay)?|no|nope|option|the (?:first|second|third|last)|both|\d\b|[a-d]\b\W*$)"
)
_WORK_LEFT = lazy_regex(
    r"(?i)^(?:next up\b|(?:remaining(?: \w+)?|left to do|not(?: yet)? done(?: yet)?|what(?:'s| is) left):|todo:$"
    r"|still (?:open|to do|missing|needs?)\b|\[ \] )"
    r"|\b(?:next,? (?:i|we)(?:'ll| will)|(?:i|we) still (?:need|have) to|remains? to be|still needs? to be"
    r"|(?:i|we) (?:haven't|have not) .{1,80} yet\b)"
)
_NEXT_STEP = lazy_regex(
    r"(?i)^(?:(?:suggested |recommended )?next(?: steps?)?:"
    r"|the next step (?:is|would be|will be)\b)"
)
_NOTHING = lazy_regex(r"(?i)^(?:nothing|none|no)\b|: (?:nothing|none)\b")
_INTENT = lazy_regex(
    r"(?i)^(?:(?:now|next|first|ok|so|good|great)\W+)*(?:let me(?! know)|let's|i'll|i will|i need to|i'm going to)\b"
)
_NARRATION = lazy_regex(r"(?i)^(?:now\b|i'm (?:\w+ )?\w+ing\b|step \d|(?:good|great|perfect)\W*$)")
_EXPLANATION = Matcher(
    r"(?i)\b(?:because|cause[ds]?|(?:problem|issue|bug|fix|reason) (?:is|was)|found|turns out|confirm(?:s|ed)"
    r"|try|instead|which means|so that|but|however|doesn't|isn't|can't|cannot|fails?)\b"
)
_PLAN_OPENING = lazy_regex(r"(?i)(?:please )?implement (?:the following|this) plan:\s*")
# Claude Code puts this after a plan.
_PLAN_CLOSING = "If you need specific details from before exiting plan mode"
_PASTE_NOTE = lazy_regex(r" ?\[pasted [\d,]+ lines?(?:\]|: (.*)\])$")
_DEAD_END = lazy_regex(
    r"(?i)\b(?:did(?: not|n'?t) (?:work|help|fix|solve)|(?:does|do|wo|will|would)(?: not"
    r"|n'?t) work\b.*\b(?:because|since)"
    r"|(?:\bi |^)tried\b.*(?:\bbut\b|\bfail|n't\b|\bnot\b)|dead end"
    r"|(?:approach|attempt|fix|idea) (?:failed|fails|was wrong|is wrong|broke)"
    r"|i(?:'ve| have)? (?:reverted|rolled back|backed out)|^revert(?:ed|ing)\b(?!.*[✓✅])"
    r"|made (?:it|things) worse|gave up on)"
)
_LIST_MARK = lazy_regex(r"\s*(?:[-*•>]|\d+[.)]|#+)\s+")


def summarise_prompt(prompt: str, limit: int) -> tuple[str, bool]:
    """Return the prompt on one line, and whether it has any words of the person's own.

    Pasted logs and code are reduced to a note.
    """
    lines = prompt.replace("\\\n", "\n").replace("[binary data]", "").splitlines()
    pasted = _pasted_line_numbers(lines)
    own = " ".join(line for number, line in enumerate(lines) if number not in pasted).strip()
    if not pasted:
        return clip(own, limit), bool(own)
    paste = "\n".join(lines[number] for number in sorted(pasted))
    errors = [line for line in error_lines(paste, 1) if re.search(r"(?i)error|fail|exception", line)]
    note = f"[pasted {counted(len(pasted), 'line')}{': ' + clip(errors[0], 140) if errors else ''}]"
    return f"{clip(own, limit)} {note}".strip(), bool(own)


def without_paste_note(summary: str) -> str:
    """Return a summarised prompt's own words or, if it has none, the error that was pasted."""
    note = _PASTE_NOTE.search(summary)
    return (summary[: note.start()] or note[1] or "") if note else summary


def plan_in(prompt: str) -> str:
    """Return the approved plan that a program sent as a prompt, or an empty string."""
    opening = _PLAN_OPENING.match(prompt)
    return prompt[opening.end() :].partition(_PLAN_CLOSING)[0].strip() if opening else ""


def own_lines(prompt: str) -> list[str]:
    """Return the lines of a prompt that the person wrote, without pasted logs and code."""
    lines = prompt.splitlines()
    pasted = _pasted_line_numbers(lines)
    return [line for number, line in enumerate(lines) if number not in pasted]


def searchable_text(query: str) -> str:
    """Return what to search for: a person's own words and, of a long pasted log, its errors."""
    lines = query.splitlines()
    pasted = _pasted_line_numbers(lines) if len(query) > _LONG_QUERY_CHARS else set()
    own = [line for number, line in enumerate(lines) if number not in pasted]
    return "\n".join([*own, *error_lines("\n".join(lines[number] for number in sorted(pasted)), 2)]).strip()


def _pasted_line_numbers(lines: list[str]) -> set[int]:
    """Return the numbers of the pasted lines.

    Those are fenced blocks, and each run from a line that a program printed up to the next that a person wrote.
    """
    pasted: set[int] = set()
    run: list[int] = []
    is_in_fence = False
    for number, line in enumerate([*lines, "end of the prompt"]):
        is_fence = line.lstrip().startswith("```") and line.count("```") == 1
        is_in_fence = (is_in_fence != is_fence) and number < len(lines)
        after_blank = number > 0 and not lines[number - 1].strip()
        is_last = number >= len(lines) - 1
        is_printed = is_in_fence or is_fence or _MACHINE_LINE.match(line)
        if is_printed or (run and not _is_prose(line, after_blank, is_last)):
            run.append(number)
            continue
        # A line or two belong to what the person is saying.
        if sum(bool(lines[each].strip()) for each in run) > 2 or len(run) == len(lines) > 1:
            pasted.update(run)
        run = []
    return pasted


def _is_prose(line: str, after_blank: bool, is_last: bool) -> bool:
    if bullet := _BULLET.match(line):
        line = line[bullet.end() :]
        after_blank = True
    starts_like_prose = line[:1].isalpha() and len(_CODE_SIGNS.findall(line)) <= len(line) / 12
    return starts_like_prose and (is_last or (after_blank and len(line.split()) >= 3))


def is_correction(text: str) -> bool:
    """Return whether a prompt objects to what the agent did, or redirects it."""
    return any(_CORRECTION.search(sentence.replace("’", "'")) for sentence in sentences(text))


def asks_to_continue(text: str) -> bool:
    """Return whether a prompt begins by asking to continue earlier work."""
    return bool(_CARRY_ON.match(text[:200]))


def is_offer(question: str) -> bool:
    """Return whether an agent's question only offers more work.

    Agents end finished work with one. Nothing waits on the answer.
    """
    return bool(_OFFER.search(question)) and not asks_to_go_on(question)


def asks_to_go_on(question: str) -> bool:
    """Return whether a question or a prompt is about going on with work that has begun."""
    return bool(_GOING_ON.search(question))


def adds_to_last_request(text: str) -> bool:
    """Return whether a prompt begins like "also"."""
    return text.lower().startswith(("also", "and ", "plus "))


def is_filler(text: str) -> bool:
    """Return whether a prompt is only assent or a greeting, which asks for nothing new."""
    return len(text) < 60 and bool(_FILLER.fullmatch(text))


def is_answer(text: str) -> bool:
    """Return whether a prompt is a short answer, which makes sense only beside the question."""
    return len(text) < 80 and bool(_ANSWER.match(text))


def questions(reply: str) -> list[str]:
    """Return the questions near a reply's end. Earlier ones are mostly rhetorical."""
    statements = _prose_sentences(reply)
    asked = [number for number in range(len(statements))[-8:] if statements[number].endswith(("?", "？"))]
    return [clip(statements[number], 300) for number in asked[-3:]]


def stated_work_left(text: str) -> str:
    """Return where a text last says that work is still to be done, or an empty string."""
    return _last_statement(text, _WORK_LEFT)


def stated_next_step(text: str) -> str:
    """Return what a text last names as the next step, which may be a mere suggestion, or an empty string."""
    return _last_statement(text, _NEXT_STEP)


def _last_statement(text: str, cue: re.Pattern[str]) -> str:
    """Return the last sentence with the cue. For a heading, return what follows it."""
    statements = _prose_sentences(text)
    for number in reversed(range(len(statements))):
        if cue.search(statements[number].replace("’", "'")) and not statements[number].endswith("?"):
            is_heading = statements[number].endswith(":")
            said = "; ".join(statements[number + 1 : number + 4]) if is_heading else statements[number]
            return "" if _NOTHING.search(said) else clip(said.replace(".; ", ". ").replace(":; ", ": "), 400)
    return ""


def stated_intent(reply: str) -> str:
    """Return the reply's last sentence if that says what the agent is about to do, or an empty string."""
    last = "".join(_prose_sentences(reply)[-1:])
    return clip(last.rstrip(":"), 300) if _INTENT.match(last.replace("’", "'")) else ""


def leads_up_to_a_call(reply: str) -> bool:
    """Return whether a reply ends as if the agent were about to act."""
    last = [each.replace("’", "'") for each in _prose_sentences(reply)[-2:]]
    if len(reply) >= 600:  # A final report often ends with what the agent will do if it is asked.
        last = [each for each in last[-1:] if "let me" in each.lower()]
    return reply.rstrip().endswith((":", "：")) or any(map(_INTENT.match, last))


def without_narration(text: str) -> str:
    """Return the text without the sentences at its ends that only say what the agent is doing."""
    kept = sentences(text)
    if kept and kept[-1].endswith((":", "：")):
        kept.pop()
    for end in (-1, 0):
        while kept and _is_narration(kept[end].replace("’", "'")):
            kept.pop(end)
    return " ".join(kept)


def _is_narration(sentence: str) -> bool:
    return bool(_INTENT.match(sentence) or _NARRATION.match(sentence)) and not explains(sentence)


def explains(text: str) -> bool:
    """Return whether a text has a word that gives a cause, a result or a reason."""
    return _EXPLANATION.occurs_in(text.replace("’", "'"))


def dead_ends(reply: str) -> list[str]:
    """Return the sentences in which a reply says that an approach failed."""
    statements = _prose_sentences(reply)
    return [
        clip(each, 300) for each in statements if _DEAD_END.search(each.replace("’", "'")) and not each.endswith("?")
    ]


@lru_cache(maxsize=4)  # Several rules read one reply in turn.
def _prose_sentences(reply: str) -> tuple[str, ...]:
    """Return a reply's sentences, without code blocks, tables and list marks."""
    text = CODE_BLOCK.sub("", reply) if "```" in reply else reply
    lines = (_without_list_marks(line) for line in text.splitlines() if not line.startswith("|"))
    return tuple(sentences("\n".join(lines)))


def _without_list_marks(line: str) -> str:
    mark = _LIST_MARK.match(line)
    return line[mark.end() if mark else 0 :].replace("**", "")
