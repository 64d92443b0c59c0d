"""Takes a file that the server wrote in the data dir to where the user wants it."""

import shutil
import sys
from argparse import Namespace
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
    return target


def hand_over(written: Path, target: Path | None) -> None:
    try:
        if target is None:
            with written.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
            return
        try:
            shutil.move(written, target)
            sync(target)
        except BaseException:
            target.unlink(missing_ok=True)  # Half of it would pass for the whole.
            raise
    finally:
        written.unlink(missing_ok=True)
