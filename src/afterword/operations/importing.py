"""Bringing in what was there before Afterword."""

from pathlib import Path

from afterword.capture.transcripts import IMPORTABLE, Imported, import_transcript
from afterword.model.errors import Invalid
from afterword.operations.context import Context, ProjectName
from afterword.operations.operation import Request, operation


class ImportRequest(Request, frozen=True):
    path: str
    agent: str = ""
    project: ProjectName = ""


@operation("POST", "/local/import")
def import_file(context: Context, request: ImportRequest) -> Imported:
    """Import one transcript."""
    if request.agent and request.agent not in IMPORTABLE:
        raise Invalid(f"Nothing can be imported from {request.agent!r}.", fix=f"Choose {' or '.join(IMPORTABLE)}.")
    try:
        path = Path(request.path)
        return import_transcript(context.store, path, context.actor, agent_name=request.agent, project=request.project)
    except OSError as error:
        raise Invalid(f"It cannot be read: {error.strerror}.") from error
