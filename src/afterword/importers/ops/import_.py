"""The operation that imports one file or folder, after finding out its format."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from afterword.agents.payload import Payload
from afterword.agents.transcript_files import file_records, opening_text
from afterword.api.context import Context
from afterword.api.dependencies import FULL_DRAIN_SECONDS, SpoolDrainer
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.capture.opt_outs import ImportFilter
from afterword.importers.activity import ImportActivity
from afterword.importers.peers import PEERS
from afterword.importers.peers.importer import ImportedWithMemories, PeerImport, Skip, recognise_peer
from afterword.importers.peers.markdown import is_page
from afterword.importers.peers.project_resolver import ProjectResolver
from afterword.importers.peers.storage import is_database
from afterword.importers.prepared import accept
from afterword.importers.read_ahead import ReadAhead
from afterword.importers.recognition import IMPORTABLE, NoTranscript
from afterword.importers.state import ImportedFile, ImportState, file_state
from afterword.importers.transcripts import Imported, read_transcript, store_transcript
from afterword.model.errors import Forbidden, Invalid
from afterword.model.memory import Origin
from afterword.model.opt_out import OptOutReason
from afterword.model.purge import Purge
from afterword.projects.past_folders import FolderHints
from afterword.sharing.relay import Relay
from afterword.store.protocol import SystemStore
from afterword.text.strings import map_strings, well_formed

# By the name under which the store counts them: what they are, and why.
_SKIP_REASONS = {
    "outdated": ("memory version", "The memory was changed here too, and keeps its text."),
    "shared_board": ("board entry", "The project is shared, and its board is its home's."),
    "purged": ("project", "It was purged here. --opted-out takes it all the same."),
}


class ImportedExport(ImportedWithMemories):
    """The counts of importing an export of Afterword's."""

    board_entries: int = 0
    # The export's tombstones that were new here, and have been carried out.
    purges: int = 0


class ImportOptions(Request, frozen=True, kw_only=True):
    agent: str = ""
    project: ProjectName = ""
    again: bool = False
    # It was found in a usual place, so the caller's folder says nothing about it.
    usual: bool = False
    # Also the sessions that ran with capture off, and those of a purged project.
    opted_out: bool = False
    # What the caller knows of other sessions' folders, for placing a session whose own is gone.
    hints: FolderHints = FolderHints()


class ImportRequest(ImportOptions, frozen=True, kw_only=True):
    path: str


@operation("POST", "/local/import", Need.OWNER, for_agents=True)
def import_file(
    context: Context,
    request: ImportRequest,
    system: SystemStore,
    spool: SpoolDrainer,
    relay: Relay,
    imports: ImportActivity,
) -> Imported:
    """Import one transcript, an export, or another memory tool's file or folder."""
    begin_import(context, request, spool)
    with imports.track():
        imports.forget_progress()
        return import_path(context, request, Path(request.path), system, relay)


def begin_import(context: Context, request: ImportOptions, spool: SpoolDrainer) -> None:
    """Raise if the options are not allowed, and store what waits in the spool."""
    names = [*IMPORTABLE, *PEERS]
    if request.agent not in ("", *names):
        raise Invalid(f"Nothing can be imported from {request.agent!r}.", fix=f"Choose from {', '.join(names)}.")
    if request.opted_out and context.actor.origin is not Origin.PERSON:
        raise Forbidden("Only the user can import what they chose to leave out.")
    spool.drain_spool(FULL_DRAIN_SECONDS)  # An opt-out may wait there.


def import_path(
    context: Context,
    request: ImportOptions,
    path: Path,
    system: SystemStore,
    relay: Relay,
    ahead: ReadAhead | None = None,
) -> Imported:
    """Try the path as an export, as a transcript and as another tool's data, and import it as the first that fits."""
    unknown: Invalid = NoTranscript("It is in no format that can be imported.")
    try:
        if _is_export(path):
            return _import_export(context, request, path, system, relay)
        if not (path.is_dir() or is_page(path) or _is_peers_database(path)):
            try:
                return _import_transcript(context, request, path, ahead)
            except Invalid as error:
                unknown = error
        if (peer := recognise_peer(path, request.agent)) is None:
            if request.agent in PEERS:
                raise Invalid(f"It is not {PEERS[request.agent].label}. {unknown}")
            if not isinstance(unknown, NoTranscript):
                raise unknown
            others = "" if request.agent else f"Nor is it an export of Afterword's, or any of: {', '.join(PEERS)}."
            raise Invalid(str(unknown), fix=others)
        if path.resolve().is_relative_to(context.data_dir.root.resolve()):
            raise Invalid("It is in Afterword's own data dir.")
        here = "" if request.usual else context.folder
        resolver = ProjectResolver(context.store, context.actor, peer.name, request.project, here)
        return PeerImport(peer, resolver, context.private_values, import_filter(context, request)).run(path.resolve())
    except OSError as error:
        raise Invalid(f"It cannot be read: {error.strerror}.") from error


def import_filter(context: Context, request: ImportOptions) -> ImportFilter:
    """Return a new filter for one file."""
    reasons = () if request.opted_out else tuple(OptOutReason)
    return ImportFilter(context.store, context.data_dir, reasons, pauses=not request.opted_out)


def _is_export(path: Path) -> bool:
    with suppress(OSError):
        return '"afterword_export"' in opening_text(path)[0]
    return False


def _import_export(context: Context, request: ImportOptions, path: Path, system: SystemStore, relay: Relay) -> Imported:
    """Import an export of Afterword's, and carry out the purges that it lists."""
    if request.project or request.agent:
        raise Invalid(
            "It is an export of Afterword's, which names its projects.", fix="Leave out --project and --from."
        )
    if context.actor.origin is not Origin.PERSON:  # Its lines say who wrote them, and what is pinned.
        raise Invalid("An agent cannot import an export of Afterword's.", fix="Ask the user to run this command.")
    context.store.ingest_wiki_edits()
    records = map(_well_formed_value, file_records(path))
    counts = Counter(system.load_export(records, with_purged=request.opted_out))
    done = ImportedExport(
        "afterword", counts["events"], counts["known"], counts["damaged"], memories=counts["memories"]
    )
    done.board_entries = counts["board"]
    with relay.paused():
        for tombstone in (each for each in system.unrestricted.list_records(Purge) if not each.done):
            system.purge(tombstone, context.actor)
            done.purges += 1
    done.left_out = [Skip(what, counts[name], why) for name, (what, why) in _SKIP_REASONS.items() if counts[name]]
    return done


def _well_formed_value(record: Payload) -> object:
    try:
        return map_strings(record.value, well_formed)
    except RecursionError:
        return None


def _is_peers_database(path: Path) -> bool:
    with suppress(Invalid):
        return is_database(path) and recognise_peer(path) is not None
    return False


def earlier_import(context: Context, request: ImportOptions, path: Path) -> ImportedFile | None:
    """Return the record of an earlier import that had all of the file, so that it need not be read."""
    earlier = None if request.again else _import_state(context).load(path, request.project)
    return earlier if earlier and request.agent in ("", earlier.agent) else None


def _import_state(context: Context) -> ImportState:
    return ImportState(context.data_dir.index / "imported", context.store)


def _import_transcript(context: Context, request: ImportOptions, path: Path, ahead: ReadAhead | None) -> Imported:
    """Import a transcript, unless it is unchanged since it was last imported."""
    if earlier := earlier_import(context, request, path):
        return Imported(earlier.agent, known=earlier.events, unchanged=True)
    store, private, opt_outs = context.store, context.private_values, import_filter(context, request)
    import_state, state = _import_state(context), file_state(path)
    prepared = ahead.take(path, request.agent, request.hints, opt_outs) if ahead else None
    reading = accept(prepared, store, private, request.hints) if prepared else None
    reading = reading or read_transcript(store, path, private, opt_outs, request.agent, request.hints)
    project_by_session = store_transcript(store, reading, context.actor, request.project) if reading else {}
    done = reading.result if reading else Imported(why_nothing="It is empty.")
    if done.why_nothing:
        done.was_reported = not request.again and import_state.why_nothing(path, request.project) == done.why_nothing
        import_state.save(path, request.project, ImportedFile(state, why_nothing=done.why_nothing))
    elif not done.opted_out:
        sessions = [
            (project, session, import_state.event_count(project, session))
            for session, project in project_by_session.items()
        ]
        import_state.save(path, request.project, ImportedFile(state, done.agent, done.added + done.known, sessions))
    return done
