"""Turns the rules that an earlier release inferred, and this one would not, into proposals."""

from afterword.learning.instructions import find_instructions
from afterword.learning.withdrawal import instruction_identity
from afterword.model import proposal
from afterword.model.event import Kind
from afterword.model.memory import LIVE, SERVER, Memory, MemoryType, Origin, Source, Status
from afterword.model.speaker import is_typed_prompt
from afterword.store.committing import commit_each
from afterword.store.protocol import ScopedStore


def recheck_rules(store: ScopedStore, project: str) -> int:
    """Make a proposal of each learned preference that none of its prompts plainly states, and return how many."""
    if store.sharing(project):  # The upstream server does it.
        return 0
    doubtful = [
        memory.revised(status=Status.PROPOSED, source=Source.INFERRED)
        for memory in store.memories(project)
        if _was_only_inferred(store, memory) and not _is_plainly_stated(store, memory)
    ]
    return len(doubtful) - len(commit_each(store, doubtful, SERVER))


def _was_only_inferred(store: ScopedStore, memory: Memory) -> bool:
    """Return whether it is a live preference that was learned from a prompt, and that nobody has touched since."""
    is_learned = memory.type is MemoryType.PREFERENCE and memory.origin is Origin.PERSON and bool(memory.events)
    if not is_learned or memory.status not in LIVE or memory.pinned or memory.edited_by_hand:
        return False
    if store.repeats(memory.id):  # The person has said it again.
        return False
    versions = store.versions(memory.id)
    return all(each.by is Origin.TOOL for each in versions) and not proposal.was_proposed(v.memory for v in versions)


def _is_plainly_stated(store: ScopedStore, memory: Memory) -> bool:
    """Return whether today's rules find it in a prompt that stated it. Without its prompts, it cannot be doubted."""
    prompts = [each for id in memory.events for each in store.events_by_id(id) if each.kind is Kind.PROMPT]
    stated = (found.text for prompt in prompts if is_typed_prompt(prompt) for found in find_instructions(prompt.text))
    return not prompts or instruction_identity(memory.text) in map(instruction_identity, stated)
