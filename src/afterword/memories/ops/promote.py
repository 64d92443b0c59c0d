"""The operation behind `promote`. It checks a memory and changes nothing: the command writes the file."""

from msgspec import Struct

from afterword.api.context import Context
from afterword.api.operation import Need, operation
from afterword.memories.lookup import MemoryRequest, existing_memory
from afterword.model.errors import Invalid
from afterword.model.event import now
from afterword.model.memory import RETIRED, SUMMARY_TYPES, LinkType, Memory, Status
from afterword.projects.resolve import callers_checkout, project_to_read
from afterword.store.protocol import ScopedStore

MAX_RULE_CHARS = 5000
_MAX_PREDECESSORS = 50


class Wording(Struct, frozen=True):
    id: str
    text: str


class Promotion(Struct):
    # Of the caller's checkout.
    root: str
    rule: Wording
    # What a file may hold from before: the memory's earlier texts, and those of the memories that it superseded.
    earlier: list[Wording]


@operation("POST", "/local/promotion", Need.OWNER)
def prepare_promotion(context: Context, request: MemoryRequest) -> Promotion:
    """Check that a memory may go into the rules file of the caller's repository, and return its wordings."""
    context.store.ingest_wiki_edits()
    memory = existing_memory(context, request.id)
    _check_is_rule(memory)
    here = project_to_read(context, "")
    if here is None or here.id != memory.project:
        owner = context.store.project(memory.project)
        name = owner.name if owner else memory.project
        raise Invalid(
            f"Memory {memory.id} belongs to the project {name}, not to this folder's.",
            fix="Run this in that project's repository, or save the rule here with `afterword remember`.",
        )
    rule = Wording(memory.id, memory.text)
    earlier = [each for each in _wordings(context.store, memory.id) if each != rule]
    return Promotion(callers_checkout(context).root, rule, earlier)


def _check_is_rule(memory: Memory) -> None:
    """Raise Invalid, with the way out, unless the memory is in force and can be read as a rule."""
    id = memory.id
    if memory.type in SUMMARY_TYPES:
        raise Invalid(f"{id} is a session's page.", fix="Save the rule with `afterword remember`, and promote that.")
    if memory.status is Status.PROPOSED:
        raise Invalid(f"Memory {id} is only proposed.", fix=f"Accept it first: `afterword review --accept {id}`.")
    if not memory.is_live(now()):
        state = f"is {memory.status}" if memory.status in RETIRED else "has expired"
        raise Invalid(f"Memory {id} {state}.", fix=f"If it holds, run `afterword restore {id}` first.")
    if not 0 < len(memory.text) <= MAX_RULE_CHARS:
        raise Invalid(
            f"A rule has 1 to {MAX_RULE_CHARS:,} characters, and memory {id} has {len(memory.text):,}.",
            fix=f"Change it with `afterword edit {id}`.",
        )


def _wordings(store: ScopedStore, id: str) -> list[Wording]:
    """Return each text of a memory and of those that it superseded, newest first."""
    ids = [id]
    for later in ids:
        superseding = (edge for edge in store.edges([later]) if edge.type is LinkType.SUPERSEDES)
        replaced = [edge.target for edge in superseding if edge.source == later and edge.target not in ids]
        retired = [each.id for each in map(store.memory, replaced) if each and each.status in RETIRED]
        ids += retired[: _MAX_PREDECESSORS + 1 - len(ids)]
    texts = (Wording(each, version.memory.text) for each in ids for version in reversed(store.versions(each)))
    return [each for each in dict.fromkeys(texts) if 0 < len(each.text) <= MAX_RULE_CHARS]
