"""The operations with which `afterword import` has many files imported, while worker processes read the next ones."""

import os
import time
from collections import deque
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from afterword.api.context import Context
from afterword.api.dependencies import SpoolDrainer
from afterword.api.operation import Need, Request, operation
from afterword.importers.activity import ImportActivity
from afterword.importers.file_search import why_unreadable
from afterword.importers.ops.import_ import ImportOptions, begin_import, earlier_import, import_filter, import_path
from afterword.importers.read_ahead import MAX_BYTES, ReadAhead
from afterword.model.errors import AfterwordError, Invalid
from afterword.sharing.relay import Relay
from afterword.store.protocol import SystemStore
from afterword.support.out_of_memory import describe_memory_limit

# After this long a request is answered, so that the command shows its progress and can be interrupted.
_SLICE_SECONDS = 0.5


class NextFile(Request, frozen=True):
    path: str
    # The files of one project have one number, and these count up from 1. It is 0 if the project is not known.
    group: int = 0
    # Neither it nor any later file of its group has an event from before this time.
    complete_before: datetime | None = None


class ImportFilesRequest(ImportOptions, frozen=True, kw_only=True):
    files: list[NextFile]
    # More files follow these.
    has_more: bool = False


class FileOutcome(Struct):
    """The counts of one path, or why it was skipped."""

    done: Any = None
    why_skipped: str = ""


class ImportedFiles(Struct):
    """The outcomes of the first few files."""

    outcomes: list[FileOutcome]
    warnings: list[str]


class LearnRequest(ImportOptions, frozen=True, kw_only=True):
    paths: list[str]


class Learned(Struct):
    """How many events had a private tag."""

    events: int


@operation("POST", "/local/import/private-values", Need.OWNER, for_agents=True)
def learn_private_values(context: Context, request: LearnRequest, imports: ImportActivity) -> Learned:
    """Learn the private values in transcripts, so that they are hidden in any file that is imported after this."""
    paths = [path for path in map(Path, request.paths) if not earlier_import(context, request, path)]
    count = 0
    with imports.reading_ahead() as ahead:
        imports.forget_progress()
        for raw in ahead.events_with_private_tags({path: size for path in paths if (size := _size(path))}):
            context.private_values.learn(raw)
            count += 1
    return Learned(count)


@operation("POST", "/local/import/files", Need.OWNER, for_agents=True)
def import_files(
    context: Context,
    request: ImportFilesRequest,
    system: SystemStore,
    spool: SpoolDrainer,
    relay: Relay,
    imports: ImportActivity,
) -> ImportedFiles:
    """Import the first few of the files, in their order. Call it again with the rest."""
    begin_import(context, request, spool)
    paths = [Path(each.path) for each in request.files]
    outcomes = []
    with imports.reading_ahead() as ahead:
        deadline = time.monotonic() + _SLICE_SECONDS
        ahead.keep_only(paths)
        is_worthwhile = ahead.is_worthwhile(sum(map(_size, paths)))
        not_started = deque(path for path in paths if is_worthwhile and not ahead.has(path))
        for path, file in zip(paths, request.files, strict=True):
            imports.begin_file(file.group, file.complete_before)
            _start_next(context, request, ahead, not_started)
            if not_started and not_started[0] == path:
                not_started.popleft()
            outcome = _import(context, request, path, system, relay, ahead)
            outcomes.append(outcome)
            ahead.drop(path)
            if file.group and outcome.done:
                projects = map(context.store.project, outcome.done.projects)
                imports.add_to_group(project.id for project in projects if project)
            if time.monotonic() >= deadline:
                break
        if len(outcomes) == len(paths) and not request.has_more:
            ahead.close()
            imports.complete()
        return ImportedFiles(outcomes, ahead.take_warnings())


def _start_next(context: Context, options: ImportOptions, ahead: ReadAhead, paths: deque[Path]) -> None:
    """Take the first paths, as many as the workers have room for, and start those that need to be read."""
    while paths:
        size = _size(paths[0])
        is_for_a_worker = 0 < size <= MAX_BYTES
        if is_for_a_worker and not ahead.has_room(size):
            return
        path = paths.popleft()
        if is_for_a_worker and not earlier_import(context, options, path):
            opt_outs = import_filter(context, options)
            ahead.start(path, size, options.agent, options.hints, opt_outs, context.private_values)


def _import(
    context: Context, options: ImportOptions, path: Path, system: SystemStore, relay: Relay, ahead: ReadAhead
) -> FileOutcome:
    try:
        if reason := why_unreadable(path):
            raise Invalid(reason)
        return FileOutcome(import_path(context, options, path, system, relay, ahead))
    except AfterwordError as error:
        if error.status >= 500:  # The server's fault, not this file's.
            raise
        return FileOutcome(why_skipped=str(error))
    except MemoryError:  # As for one line of many megabytes, so the other files may well fit.
        fix = "Allow more, run `afterword stop`, and import again."
        return FileOutcome(why_skipped=f"There is not enough memory {describe_memory_limit()} to read all of it. {fix}")


def _size(path: Path) -> int:
    """Return a file's size, or 0 for anything else."""
    try:
        return os.path.getsize(path) if os.path.isfile(path) else 0
    except OSError:  # Agents delete their old transcripts.
        return 0
