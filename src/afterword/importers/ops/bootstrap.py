"""The operation that makes a repository's first memories, and keeps them up to date."""

from msgspec import Struct

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.importers.bootstrap import TOOL, draft_memories
from afterword.importers.bootstrap.repository import Repository
from afterword.importers.upsert import Upserter, UpsertResult, without_private_values
from afterword.model.errors import Invalid
from afterword.model.memory import MemoryType
from afterword.projects import registry
from afterword.projects.checkout import examine_folder
from afterword.projects.resolve import callers_checkout, project_to_read, project_to_write


class BootstrapRequest(Request, frozen=True):
    project: ProjectName = ""
    dry_run: bool = False


class BootstrappedMemory(Struct):
    """One memory from the repository. `fate` says what happened to it."""

    fate: UpsertResult
    # Empty for a new one in a dry run.
    id: str
    type: MemoryType
    title: str
    text: str
    files: list[str]


class Bootstrapped(Struct):
    folder: str
    memories: list[BootstrappedMemory]
    # Each with why.
    skipped: dict[str, str]


@operation("POST", "/local/bootstrap", Need.OWNER, for_agents=True)
def bootstrap(context: Context, request: BootstrapRequest) -> Bootstrapped:
    """Bring the memories that come from the caller's checkout up to date with it."""
    store = context.store
    checkout = callers_checkout(context)
    _, rules = examine_folder(checkout.root)
    if not rules.enabled:
        raise Invalid(f"Capture is switched off in {checkout.root}.", fix="See `enabled` in its .afterword.toml.")
    repository = Repository(checkout.root, rules)
    drafts = [without_private_values(draft, context.private_values) for draft in draft_memories(repository)]
    if drafts and not request.dry_run:
        project_to_write(context, request.project)
    project = registry.find_named_project(store, request.project) if request.project else project_to_read(context, "")
    upserter = Upserter(store, project.id if project else "", TOOL)
    changes = [change for draft in drafts for change in upserter.upsert(draft)] + upserter.retire_unseen()
    refused = {} if request.dry_run else upserter.commit()
    reported = [
        BootstrappedMemory(
            result,
            "" if request.dry_run and result is UpsertResult.NEW else memory.id,
            memory.type,
            memory.title,
            memory.text,
            [anchor.file for anchor in memory.anchors],
        )
        for result, memory in changes
        if memory.id not in refused
    ]
    return Bootstrapped(checkout.root, reported, repository.skipped | refused)
