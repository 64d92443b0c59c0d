"""Moves a file that the server wrote in the data dir to where the user wants it."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from afterword.model.errors import Invalid
from afterword.support.files import sync


def choose_output_file(path: str | None, default_name: str, *, prints_json: bool) -> Path | None:
    """Return the new file that `path` asks for, or None for standard output."""
    if path == "-":
        if prints_json:
            raise Invalid("--json and - both want standard output.", fix="Name a file.")
        return None
    target = Path(path or default_name)
    target = target / default_name if target.is_dir() or (path or "").endswith("/") else target
    if target.exists():
        raise Invalid(f"{target} exists already.", fix="Name another file.")
    if not target.parent.is_dir():
        raise Invalid(f"There is no folder {target.parent}.", fix="Make it, or name another place.")
    return target


def move_to_output(written: Path, target: Path | None) -> None:
    """Move the server's file to `target`, or to standard output if that is None."""
    with written.open("rb") as source:
        written.unlink()  # At once, so that nothing stays however this ends.
        if target is None:
            shutil.copyfileobj(source, sys.stdout.buffer)
            return
        descriptor = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            with os.fdopen(descriptor, "wb") as file:
                shutil.copyfileobj(source, file)
            sync(target)
        except BaseException:
            target.unlink()  # Half of it would pass for the whole.
            raise
    with suppress(OSError):  # Not every file system can.
        sync(target.parent)
