"""Drafts a few memories from what a repository says about itself. Nothing in it is run."""

from msgspec.structs import replace

from afterword.importers.bootstrap import decisions, history, manifests, readme, rules_files
from afterword.importers.bootstrap.repository import Repository
from afterword.importers.upsert import Draft

TOOL = "bootstrap"
# Below the usual, so that in a brief they make way for what people and agents save.
_IMPORTANCE = 0.3


def draft_memories(repository: Repository) -> list[Draft]:
    """Return the drafts from the repository's readme, manifests, rules files, decision records and history."""
    drafts = (
        draft for part in (readme, manifests, rules_files, decisions, history) for draft in part.drafts(repository)
    )
    # Anyone may have written a repository.
    return [replace(draft, is_derived=True, importance=_IMPORTANCE) for draft in drafts]
