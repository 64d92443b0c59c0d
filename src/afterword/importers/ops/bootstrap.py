"""First memories for a repository that is new to Afterword."""

from msgspec import Struct

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.importers.bootstrap import TOOL, survey
from afterword.importers.bootstrap.repository import Repository
from afterword.importers.upsert import Upserter, UpsertResult, without_private_values
from afterword.model.errors import Invalid
from afterword.model.memory import MemoryType
from afterword.projects import registry
from afterword.projects.checkout import examine
from afterword.projects.resolve import callers_checkout, project_to_read, project_to_write


class BootstrapRequest(Request, frozen=True):
    project: ProjectName = ""
    dry_run: bool = False


class Made(Struct):
    fate: UpsertResult
    # Empty for a new one in a dry run.
    id: str
    type: MemoryType
    title: str
    text: str
    files: list[str]


class Bootstrapped(Struct):
    folder: str
    memories: list[Made]
    # Each with why.
    skipped: dict[str, str]


@operation("POST", "/local/bootstrap", Need.OWNER, for_agents=True)
def bootstrap(context: Context, request: BootstrapRequest) -> Bootstrapped:
    """Bring the memories that come from the caller's checkout up to date with it."""
    store, checkout = context.store, callers_checkout(context)
    if not (rules := examine(checkout.root)[1]).enabled:
        raise Invalid(f"Capture is switched off in {checkout.root}.", fix="See `enabled` in its .afterword.toml.")
    repository = Repository(checkout.root, rules)
    drafts = [without_private_values(draft, context.private_values) for draft in survey(repository)]
    if drafts and not request.dry_run:
        project_to_write(context, request.project)
    project = registry.find_named_project(store, request.project) if request.project else project_to_read(context, "")
    intake = Upserter(store, project.id if project else "", TOOL)
    changes = [change for draft in drafts for change in intake.take(draft)] + intake.retire_the_rest()
    refused = {} if request.dry_run else intake.commit()
    made = [
        Made(
            fate,
            "" if request.dry_run and fate is UpsertResult.NEW else memory.id,
            memory.type,
            memory.title,
            memory.text,
            [anchor.file for anchor in memory.anchors],
        )
        for fate, memory in changes
        if memory.id not in refused
    ]
    return Bootstrapped(checkout.root, made, repository.skipped | refused)
