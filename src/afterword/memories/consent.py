"""Decides what an agent may do to a person's memories.

Its word that the user asked is not enough: a prompt must show it.
"""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from afterword.api.context import Context
from afterword.model import conflict
from afterword.model.errors import Forbidden, Invalid
from afterword.model.event import Event, Kind, now
from afterword.model.memory import RETIRED, Memory, Origin
from afterword.model.speaker import apply_amendments, is_typed_prompt
from afterword.model.statement import Statement, statement
from afterword.text.for_now import FOR_NOW
from afterword.text.own_words import typed_lines
from afterword.text.strings import sentences
from afterword.text.terms import content_terms

_MAX_SESSION_AGE = timedelta(hours=12)
_MAX_SESSIONS = 3
_MIN_QUOTED_SHARE = 0.8
_WORDS_BEFORE, _WORDS_AFTER = 5, 2
_EARLIEST_TIME = datetime.min.replace(tzinfo=UTC)
_NEGATION = re.compile(r"(?:n['’]t|(?<!why )\bnot|\bnever)\b(?: \w+){0,3} \Z", re.I)
_ASKS_TO_PIN = re.compile(r"\bpin(?:ned|ning)?\b", re.I)
_ASKS_FOR_EVERY_SESSION = re.compile(
    r"\b(?:(?:in|of|for|to|with) (?:every|each|all) (?:\w+ )?(?:session|brief)s?"
    r"|(?:every|each|all) (?:\w+ )?(?:session|brief)s? (?:should|must|needs?|has to))\b",
    re.I,
)
_ASKS_TO_CHANGE = re.compile(
    r"\b(?:forget|restore|slots?|memories|(?:the|that|this|your|my) (?:notes?|memory(?! (?:leak|usage|use|limit)))"
    r"|wrong|outdated|out of date|no longer|any ?more)\b",
    re.I,
)
_POINTS_BACK = re.compile(r"\b(?:it|that|this|these|those|them)\b", re.I)
_AGREES = re.compile(r"\W*(?:y|yes|yeah|yep|sure|ok|okay|please|do it|go ahead)\b", re.I)
# A prompt with no more content words than this has no subject of its own.
_MAX_BARE_REQUEST_WORDS = 3


def is_person(context: Context) -> bool:
    """Return whether the caller is a person, and not an agent."""
    return context.actor.origin is Origin.PERSON


def check_may_change(context: Context, memory: Memory, command: str) -> None:
    """Raise unless the caller may change or retire the memory. `command` is how the user would do it."""
    if is_person(context):
        return
    fix = f"They can run `afterword {command} {memory.id}`."
    if memory.pinned:
        raise Invalid("The user pinned this memory.", fix=fix)
    if not may_overrule(context, memory):
        raise Forbidden(f"Memory {memory.id} is as the user left it, and no prompt of theirs asks for this.", fix=fix)


def may_overrule(context: Context, memory: Memory) -> bool:
    """Return whether the memory is no person's word, or they have asked for a change since."""
    if not (conflict.is_backed_by_person(memory) or was_retired_by_person(context, memory)):
        return True
    since = last_decided_at(context, [memory])
    subject = f"{memory.title} {memory.text}"
    return _is_asked_for(_ASKS_TO_CHANGE, memory.id, subject, _recent_prompts(context, memory.project, since))


def check_may_pin(context: Context, project: str, text: str, stored: Memory | None) -> None:
    """Raise unless the caller is a person, or the user asked for this pin."""
    if is_person(context) or (stored and stored.pinned and stored.is_live(now())):
        return
    since = max(_times_of_persons_versions(context, stored), default=_EARLIEST_TIME) if stored else _EARLIEST_TIME
    prompts = _recent_prompts(context, project, since)
    id = stored.id if stored else ""
    is_asked = _is_asked_for(_ASKS_FOR_EVERY_SESSION, id, text, prompts) or _asks_to_pin(context, text, prompts)
    # The user's own words may be pinned in whatever language they asked.
    if not (is_asked or prompt_that_says(context, project, text, since)):
        raise Forbidden(
            "Only the user can pin a memory, and no prompt of theirs asks for this pin.",
            fix="Save it without the pin. They can then run `afterword edit ID --pin`.",
        )


def _asks_to_pin(context: Context, text: str, prompts: Sequence[Event]) -> bool:
    """Return whether a prompt asks to pin this text. Versions are pinned too, so one shared word is not enough."""
    for age, prompt in enumerate(prompts):
        earlier = _texts_before(context, prompt) if age == 0 else []
        was_offered = bool(earlier) and earlier[-1].rstrip().endswith("?") and _ASKS_TO_PIN.search(earlier[-1][-300:])
        if was_offered and _AGREES.match(prompt.text):
            return True
        requests = [each for each in _typed_sentences(prompt) if _makes_request(each, _ASKS_TO_PIN)]
        if not requests:
            continue
        own_words = _ASKS_TO_PIN.sub("", prompt.text)
        if _is_about(text, own_words):
            return True
        if age == 0 and any(_points_back(each, _ASKS_TO_PIN) for each in requests):
            is_short = len(content_terms(own_words)) <= _MAX_BARE_REQUEST_WORDS
            is_bare = is_short and not requests[0].lower().startswith("why is")
            if is_bare or _is_about(text, " ".join(earlier)):
                return True
    return False


def _texts_before(context: Context, prompt: Event) -> list[str]:
    """Return the last words of the user and the agent before the prompt."""
    events = apply_amendments(context.store.events(prompt.project, prompt.session))
    said = [each for each in events if is_typed_prompt(each) or (each.kind is Kind.REPLY and not each.subagent)]
    return [each.text for each in said[: said.index(prompt)][-2:]]


def _is_about(text: str, said: str) -> bool:
    """Return whether what was said has at least half of the text's words, or the text nearly all of its own."""
    ours, theirs = set(content_terms(text)), set(content_terms(said))
    shared = len(ours & theirs)
    return shared > 0 and (2 * shared >= len(ours) or shared >= max(2, len(theirs) - 2))


def _makes_request(sentence: str, request: re.Pattern[str]) -> bool:
    """Return whether the sentence has the request with no negation before it."""
    return any(not _NEGATION.search(sentence, 0, found.start()) for found in request.finditer(sentence))


def was_retired_by_person(context: Context, memory: Memory) -> bool:
    """Return whether it was a person who archived or superseded the memory."""
    if memory.status not in RETIRED:
        return False
    retired_by = None
    for version in context.store.versions(memory.id):
        if version.memory.status not in RETIRED:
            retired_by = None
        elif retired_by is None:
            retired_by = version.by
    return retired_by is Origin.PERSON


def last_decided_at(context: Context, memories: Sequence[Memory]) -> datetime:
    """Return when a person last said or changed any of the memories. An earlier prompt cannot overrule that."""
    said = [memory.created for memory in memories if conflict.is_backed_by_person(memory)]
    changed = [time for memory in memories for time in _times_of_persons_versions(context, memory)]
    return max([*said, *changed], default=_EARLIEST_TIME)


def prompt_that_says(context: Context, project: str, text: str, since: datetime) -> Event | None:
    """Return a recent prompt in which the user typed what the text says."""
    said = statement(text)
    for event in _recent_prompts(context, project, since):
        if any(_quotes(said, statement(each)) for each in _typed_sentences(event) if _is_lasting(each)):
            return event
    return None


def _is_lasting(sentence: str) -> bool:
    return not sentence.endswith("?") and not FOR_NOW.search(sentence)


def quoted_prompt(context: Context, project: str, text: str, since: datetime) -> Event | None:
    """Return the prompt that says the text, if it is of the caller's own session.

    A call does not name its session, so that is taken to be the latest one in the caller's checkout.
    """
    prompt = prompt_that_says(context, project, text, since)
    sessions = [each for each in context.store.sessions(project, limit=_MAX_SESSIONS) if each.prompts]
    here = [each for each in sessions if each.worktree and Path(context.folder).is_relative_to(each.worktree)]
    latest = max(here or sessions, key=lambda each: (not each.ended, each.last_active), default=None)
    return prompt if prompt and latest and prompt.session == latest.id else None


def _times_of_persons_versions(context: Context, memory: Memory) -> list[datetime]:
    return [version.since for version in context.store.versions(memory.id) if version.by is Origin.PERSON]


def _recent_prompts(context: Context, project: str, since: datetime) -> list[Event]:
    """Return the prompts of the latest sessions, newest first."""
    prompts = [
        event
        for session in context.store.sessions(project, limit=_MAX_SESSIONS)
        if now() - session.last_active < _MAX_SESSION_AGE
        for event in apply_amendments(context.store.events(project, session.id))
        if is_typed_prompt(event) and event.time > since
    ]
    return sorted(prompts, key=lambda prompt: prompt.time, reverse=True)


def _typed_sentences(prompt: Event) -> list[str]:
    """Return the sentences of a prompt that the user wrote, without what they pasted."""
    return sentences("\n".join(typed_lines(prompt.text)))


def _is_asked_for(request: re.Pattern[str], id: str, text: str, prompts: Sequence[Event]) -> bool:
    """Return whether a prompt names the id, or makes the request on the text's subject.

    The latest prompt may instead point back at what was just said, as in "pin that".
    """
    subject = set(content_terms(text))
    for age, prompt in enumerate(prompts):
        typed = _typed_sentences(prompt)
        if id and any(_makes_request(sentence, re.compile(re.escape(id))) for sentence in typed):
            return True
        requests = [sentence for sentence in typed if _makes_request(sentence, request)]
        if requests and not subject.isdisjoint(content_terms(request.sub("", " ".join(typed)))):
            return True
        if age == 0 and any(_points_back(sentence, request) for sentence in requests):
            return True
    return False


def _points_back(sentence: str, request: re.Pattern[str]) -> bool:
    """Return whether the request is about "it" or "that", unlike "pin the version of numpy, and test it"."""
    for found in request.finditer(sentence):
        near = [*sentence[: found.start()].split()[-_WORDS_BEFORE:], *sentence[found.end() :].split()[:_WORDS_AFTER]]
        if _POINTS_BACK.search(" ".join([*near, found[0]])):
            return True
    return False


def _quotes(said: Statement, typed: Statement) -> bool:
    """Return whether `said` is mostly in the typed words, and adds no name, number or negation to them."""
    shared = len([word for word in said.core if word in typed.words])
    has_its_words = shared >= max(_MIN_QUOTED_SHARE * len(said.core), len(typed.core) / 2, 1)
    return has_its_words and set(said.essentials) <= set(typed.words) and said.is_negative == typed.is_negative
