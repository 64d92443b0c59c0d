"""Takes a file that the server wrote in the data dir to where the user wants it."""

import os
import shutil
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from afterword.files import sync
from afterword.model.errors import Invalid


def new_file(arguments: Namespace, usual_name: str) -> Path | None:
    """None for standard output."""
    if arguments.path == "-":
        if arguments.json:
            raise Invalid("--json and - both want standard output.", fix="Name a file.")
        return None
    target = Path(arguments.path or usual_name)
    target = target / usual_name if target.is_dir() or (arguments.path or "").endswith("/") else target
    if target.exists():
        raise Invalid(f"{target} exists already.", fix="Name another file.")
    if not target.parent.is_dir():
        raise Invalid(f"There is no folder {target.parent}.", fix="Make it, or name another place.")
    return target


def hand_over(written: Path, target: Path | None) -> None:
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
