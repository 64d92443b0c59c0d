"""Bringing in what was there before Afterword."""

from pathlib import Path

from afterword.capture.ledger import Ledger, Receipt, file_state
from afterword.capture.transcripts import IMPORTABLE, Imported, import_transcript
from afterword.model.errors import Invalid
from afterword.operations.context import Context, ProjectName
from afterword.operations.operation import Request, operation


class ImportRequest(Request, frozen=True):
    path: str
    agent: str = ""
    project: ProjectName = ""
    again: bool = False


@operation("POST", "/local/import")
def import_file(context: Context, request: ImportRequest) -> Imported:
    """Import one transcript, unless it is as it was when it was last imported."""
    if request.agent and request.agent not in IMPORTABLE:
        raise Invalid(f"Nothing can be imported from {request.agent!r}.", fix=f"Choose from {', '.join(IMPORTABLE)}.")
    path, ledger = Path(request.path), Ledger(context.services.home.index / "imported", context.store)
    earlier = None if request.again else ledger.receipt(path, request.project)
    if earlier and request.agent in ("", earlier.agent):
        return Imported(earlier.agent, known=earlier.events, unchanged=True)
    state = file_state(path)
    try:
        done, filed = import_transcript(
            context.store, path, context.actor, agent_name=request.agent, project=request.project
        )
    except OSError as error:
        raise Invalid(f"It cannot be read: {error.strerror}.") from error
    # A file that gave nothing is read again, as capture may be switched on by then.
    if filed:
        sessions = [(project, session, ledger.held(project, session)) for session, project in filed.items()]
        ledger.keep(path, request.project, Receipt(state, done.agent, done.added + done.known, sessions))
    return done
