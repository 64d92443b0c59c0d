"""The operations that list and write slots."""

from typing import Annotated

from msgspec import Meta, Struct

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.capture.given_text import safe_text
from afterword.memories import consent, slots
from afterword.memories.ops.remember import Markdown
from afterword.memories.writer import MemoryWriter
from afterword.model.errors import Forbidden, Invalid, NotFound
from afterword.model.event import now
from afterword.model.memory import Memory, Origin
from afterword.projects.resolve import project_to_read, project_to_write
from afterword.store.committing import retry_on_conflict
from afterword.text.strings import clip


class Slots(Struct):
    slots: list[Memory]


class SlotsRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    name: Annotated[str, Meta(description="Only this one.")] = ""


class SlotRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    name: Annotated[str, Meta(description="Up to 40 letters, digits, dots and hyphens.")]
    text: Markdown | None = None
    append: Annotated[bool, Meta(description="Whether to add the text as a new line.")] = False
    max_length: Annotated[
        Annotated[int, Meta(ge=1, le=5000)] | None,
        Meta(description=f"From 1 to 5,000 characters. A new slot's default is {slots.DEFAULT_LENGTH:,}."),
    ] = None


@operation("POST", "/v1/slots/list", Need.READ)
def list_slots(context: Context, request: SlotsRequest) -> Slots:
    """List the project's slots. Each is a memory, so `forget` removes one."""
    project = project_to_read(context, request.project)
    live = slots.live_slots(context.store, project.id) if project else []
    found = [slot for slot in live if request.name.lower() in ("", str(slot.slot).lower())]
    if request.name and not found:
        names = ", ".join(str(slot.slot) for slot in live) or "none"
        raise NotFound(f"There is no slot {request.name[:60]!r}.", fix=f"The slots are: {names}.")
    return Slots(found)


@operation("POST", "/v1/slots", Need.WRITE)
def write_slot(context: Context, request: SlotRequest, writer: MemoryWriter) -> Memory:
    """Write a slot: named text that is in every brief. Text that does not fit is refused, never cut."""
    store = context.store
    origin = context.actor.origin
    if safe_text(context, request.name) != request.name.strip():
        raise Invalid("That name looks like a secret.", fix="Choose another.")
    project = project_to_write(context, request.project).id

    def attempt() -> Memory:
        old = slots.find_slot(store, project, request.name)
        old = old if old and old.is_live(now()) else None
        if old is None and origin is not Origin.PERSON:
            raise Forbidden("Only the user can make a slot.", fix=f'They can run `afterword slot {request.name} ""`.')
        if old and origin is not Origin.PERSON and request.max_length not in (None, old.max_length):
            fix = f"They can run `afterword slot {request.name} --max-length {request.max_length}`."
            raise Forbidden("Only the user can change a slot's limit.", fix=fix)
        kept = old.text if old and (request.append or request.text is None) else ""
        added = safe_text(context, request.text or "")
        is_retry = f"\n{kept}".endswith(f"\n{added}")
        text = kept if is_retry else f"{kept}\n{added}".strip()
        if old and origin is not Origin.PERSON:
            _check_keeps_users_lines(context, old, text)
        # Text by two authors counts as that of the less trusted.
        author = max(origin, old.origin, key=list(Origin).index) if old and kept else origin
        budget_bytes = context.settings.slot_bytes
        slot = slots.next_version(
            store, project, request.name, text, author, length=request.max_length, budget_bytes=budget_bytes
        )
        return writer.save(slot, context.actor)

    return retry_on_conflict(attempt)


def _check_keeps_users_lines(context: Context, slot: Memory, text: str) -> None:
    """Raise if an agent's new text drops a line that a person wrote, unless they asked for that."""
    authors: dict[str, Origin] = {}
    for version in context.store.versions(slot.id):
        authors = {line: authors.get(line, version.by) for line in version.memory.text.splitlines() if line.strip()}
    dropped = [line for line, by in authors.items() if by is Origin.PERSON and line not in text.splitlines()]
    if dropped and not consent.may_overrule(context, slot):
        raise Forbidden(
            f"The user wrote the line {clip(dropped[0], 80)!r}, and no prompt of theirs asks to change it.",
            fix=f"Keep their lines, or append. They can run `afterword slot {slot.slot} TEXT`.",
        )
