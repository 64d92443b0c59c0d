"""Has an LLM point out standing rules in what a person typed. They become proposals, in the person's words."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from typing import NamedTuple

from msgspec.structs import replace

from afterword.agents import AGENTS
from afterword.learning import phrases
from afterword.learning.learned_memories import new_memory
from afterword.learning.llm.client import MAX_POINT_CHARS, BudgetedLlm, LlmTask, SourceText
from afterword.learning.llm.sources import EpisodeTurn, split_into_parts
from afterword.learning.withdrawal import instruction_identity
from afterword.memories.writer import MemoryWriter
from afterword.model import proposal
from afterword.model.errors import Conflict, Invalid
from afterword.model.event import Event, Kind, Outcome
from afterword.model.memory import Actor, Memory, MemoryType, Origin, Scope, Status
from afterword.model.speaker import is_typed_prompt
from afterword.model.statement import jaccard, statement
from afterword.projects.teams import personal_id
from afterword.store.protocol import ScopedStore
from afterword.text.dangerous_commands import is_dangerous_advice
from afterword.text.prose import is_filler, own_lines
from afterword.text.strings import clip, headline, sentences

MAX_QUESTIONS = 2
# A longer message is a specification or a paste.
MAX_MESSAGE_CHARS = 1500
_MAX_ANSWERED_CHARS = 200
_MAX_WORDS_OF_A_QUOTED_NAME = 3
# A model tends to correct the typos in what it copies.
_MIN_LIKENESS_OF_A_COPY = 0.9
_MIN_OVERLAP_OF_A_RESTATEMENT = 0.6
_RULES = LlmTask(
    "rules",
    "These are a developer's messages to a coding agent during one piece of work. Find the standing rules: how they "
    "want agents to work in later, unrelated tasks too. A rule is often a short, irritated correction. A request, a "
    "question or a wish for this task alone is none, nor is what a later message takes back. Most work has no rule. "
    "Copy each rule word for word from one message.",
    max_points=2,
)


class _Message(NamedTuple):
    """The sentences of an event that the person wrote themselves, and what they answered."""

    event: Event
    sentences: list[str]
    answered: str


def propose_rules(
    store: ScopedStore, writer: MemoryWriter, llm: BudgetedLlm, actor: Actor, turns: Sequence[EpisodeTurn]
) -> None:
    """Ask the model for the rules in an episode's unread turns, and propose those that are not known."""
    messages = {message.event.id: message for message in _messages(turns)}
    unread = {event.id for each in turns if each.is_unread for event in each.events}
    sources = [SourceText(" ".join(message.sentences), (id,)) for id, message in messages.items()]
    parts = [part for part in split_into_parts(sources) if any(source.ids[0] in unread for source in part)]
    for part in parts[-MAX_QUESTIONS:]:
        for point in llm.ask(_RULES, part).points:
            message = max((messages[id] for id in point.ids), key=lambda each: len(_words_copied(point.text, each)))
            if words := _words_copied(point.text, message):
                _propose_if_new(store, writer, actor, message, words)


def _messages(turns: Sequence[EpisodeTurn]) -> Iterator[_Message]:
    """Yield the person's prompts and reasons for declining a call, without what they took from the episode's output."""
    shown: list[str] = []
    answered = ""
    for each in turns:
        agent = AGENTS.get(each.session.agent)
        is_the_persons = agent is None or agent.only_user_prompts
        remarks = {remark.event: remark.text for remark in each.turn.remarks}
        for event in each.events:
            if event.kind is Kind.TOOL and not event.subagent:
                answered = event.title
            if is_typed_prompt(event) or event.outcome is Outcome.DECLINED:
                text = event.text if event.kind is Kind.PROMPT else remarks.get(event.id, "")
                own = [one for one in _own_sentences(text) if not _is_echo(one, shown)]
                if own and is_the_persons:
                    yield _Message(event, own, clip(answered, _MAX_ANSWERED_CHARS))
            else:
                shown.append(event.text.lower())
            if event.kind is Kind.REPLY and not event.subagent:
                answered = event.text


def _own_sentences(text: str) -> Iterator[str]:
    """Yield the sentences of a message that are neither pasted nor quoted."""
    lines = own_lines(text)
    is_document = sum(map(len, lines)) > MAX_MESSAGE_CHARS or any(re.match(r"#+ |<\w+>", line) for line in lines)
    if is_document or text.startswith("/") or is_filler(text):
        return
    for line in lines:
        if not phrases.NOT_TYPED.match(line):
            # Sentences in quotation marks are marked before they are split.
            marked = phrases.QUOTED.sub(lambda quote: quote[0] if _is_a_name(quote[0]) else "\0", line)
            for sentence in sentences(marked):
                lead, colon, _ = f"{sentence} ".partition(": ")
                if colon and phrases.INTRODUCES_A_PASTE.search(f"{lead}:"):
                    return
                if "\0" not in sentence:
                    yield sentence


def _is_a_name(quotation: str) -> bool:
    return quotation.startswith("`") or len(quotation.split()) <= _MAX_WORDS_OF_A_QUOTED_NAME


def _is_echo(sentence: str, shown: Sequence[str]) -> bool:
    """Return whether an agent or a tool had written the sentence before."""
    bare = sentence.lower().rstrip(".!")
    return len(bare.split()) > 2 and any(bare in text for text in shown)


def _words_copied(copy: str, message: _Message) -> str:
    """Return the whole sentences that the model copied from a message, or nothing if they cannot be a rule."""
    copied = [_bare(each) for each in sentences(copy) if len(each.split()) > 1]
    found = [at for at, own in enumerate(message.sentences) if any(_is_copy(each, _bare(own)) for each in copied)]
    words = " ".join(message.sentences[found[0] : found[-1] + 1]) if found else ""
    is_unfit = len(words) > MAX_POINT_CHARS or phrases.FOR_NOW.search(words) or is_dangerous_advice(words)
    return "" if is_unfit else words


def _is_copy(copy: str, original: str) -> bool:
    return copy in original or SequenceMatcher(None, copy, original, autojunk=False).ratio() >= _MIN_LIKENESS_OF_A_COPY


def _bare(sentence: str) -> str:
    return " ".join(sentence.lower().replace("’", "'").strip('"“”.! ').split())


def _propose_if_new(store: ScopedStore, writer: MemoryWriter, actor: Actor, message: _Message, words: str) -> None:
    """Store a proposal, unless the same is in force or proposed already, or has been rejected or has ended."""
    new = new_memory(
        MemoryType.PREFERENCE,
        instruction_identity(words),
        proposal.compose(words, message.answered),
        [message.event],
        origin=Origin.PERSON,
        scope=Scope.PERSONAL,
        status=Status.PROPOSED,
        importance=0.7,
    )
    new = replace(new, id=personal_id(store, new.project, new.id), title=headline(words))
    with writer.lock(new.project, None, words), suppress(Conflict, Invalid):
        stated = (old for old in store.memories(new.project) if old.type is new.type or old.origin is Origin.PERSON)
        if store.memory(new.id) is None and not any(_covers(old, message.event, words) for old in stated):
            writer.save(new, actor)


def _covers(old: Memory, event: Event, words: str) -> bool:
    """Return whether a memory was learned from the same words, or says nearly the same."""
    theirs, ours = statement(proposal.words_of(old)), statement(words)
    if event.id in old.events and old.origin is Origin.PERSON:
        shared = set(theirs.core) & set(ours.core)
        # What a person has reworded may have no word left in common.
        return old.version > 1 or 2 * len(shared) >= min(len(set(theirs.core)), len(set(ours.core)))
    return theirs.is_negative == ours.is_negative and jaccard(theirs.core, ours.core) >= _MIN_OVERLAP_OF_A_RESTATEMENT
