"""Records and reports events that could be neither stored nor spooled.

Each loss has a marker: an empty file, which a full disk still takes.
"""

import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from afterword.capture.delivery import Delivery
from afterword.capture.opt_outs import note_unsaved_opt_out
from afterword.model.event import Kind
from afterword.support.data_dir import DataDir
from afterword.text.strings import counted, digest

MAX_MARKERS = 5000
REPORTED_DAYS = 7
_REPORTED_KINDS = (Kind.PROMPT, Kind.REPLY, Kind.TOOL)


def record_loss(data_dir: DataDir, delivery: Delivery) -> None:
    """Record that the delivery is not on disk."""
    with suppress(OSError):
        if delivery.opt_out:
            note_unsaved_opt_out(data_dir, delivery.opt_out)
            return
        path = _marker_file(data_dir, delivery)
        if path and len(_marker_files(data_dir)) < MAX_MARKERS:
            path.touch()


def withdraw_loss(data_dir: DataDir, delivery: Delivery) -> None:
    """Remove the marker of a delivery that has been stored after all."""
    with suppress(OSError):
        if path := _marker_file(data_dir, delivery):
            path.unlink()


def loss_warnings(data_dir: DataDir, held: list[Delivery]) -> list[str]:
    """Return the warnings for `status`, and remove the markers that are too old to report.

    They cover recent losses, and the deliveries that wait in the server's memory.
    """
    waiting = {_marker_file(data_dir, delivery) for delivery in held}
    lost = {}
    for path in set(_marker_files(data_dir)) - waiting:
        with suppress(OSError):
            modified = path.stat().st_mtime
            if time.time() - modified < REPORTED_DAYS * 86_400:
                lost[path.name] = modified
            else:
                path.unlink()
    warnings = []
    if held:
        amount = _format_counts([event.kind for delivery in held for event in delivery.events])
        warnings.append(
            f"{amount} could not be written to disk, and will be lost if the server stops. Free some space."
        )
    if lost:
        amount = _format_counts([name.split("-")[1] for name in lost])
        last = datetime.fromtimestamp(max(lost.values()))
        warnings.append(
            f"Lost, since the disk or the spool was full: {amount}, the last on {last:%Y-%m-%d at %H:%M}. "
            "Free some space, and `afterword import` brings them back from the agents' transcripts."
        )
    return warnings


def _format_counts(kinds: list[str]) -> str:
    prompts = kinds.count(Kind.PROMPT)
    return f"{counted(prompts, 'prompt')} and {counted(len(kinds) - prompts, 'other event')}"


def _marker_files(data_dir: DataDir) -> list[Path]:
    return list((data_dir.root / "run").glob("lost-*"))


def _marker_file(data_dir: DataDir, delivery: Delivery) -> Path | None:
    event = next((each for each in delivery.events if each.kind in _REPORTED_KINDS), None)
    return data_dir.root / "run" / f"lost-{event.kind}-{digest(event.id)}" if event else None
