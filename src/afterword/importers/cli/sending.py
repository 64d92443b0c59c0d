"""Has the server import a list of files, in the order and the steps that suit it."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from afterword.cli.client import call
from afterword.importers.folder_hints import gather_hints
from afterword.importers.order import in_import_order
from afterword.importers.private_scan import may_have_private_tags
from afterword.model.errors import Unavailable
from afterword.projects.checkout import checkout_at, repository_root
from afterword.support.data_dir import find_data_dir

# The server imports the first few, and its workers read the others ahead.
_FILES_PER_REQUEST = 200
_TAGGED_FILES_PER_REQUEST = 32


def import_each(paths: Sequence[Path], options: dict[str, Any], warnings: list[str]) -> Iterator[tuple[Path, Any]]:
    """Import the paths. Yield each with its outcome, which has its counts in `done`, or else `why_skipped`.

    What else the user should know is added to `warnings`.
    """
    if len(paths) > 1:
        _send_private_values(paths, options)
    hints = gather_hints(paths)
    options = {**options, "hints": msgspec.to_builtins(hints)}
    ordered = in_import_order(paths, _current_roots(), hints, is_one_project=bool(options.get("project")))
    start = 0
    while window := ordered[start : start + _FILES_PER_REQUEST]:
        files = [msgspec.to_builtins({**each._asdict(), "path": str(each.path)}) for each in window]
        has_more = start + len(window) < len(ordered)
        reply = _send("/local/import/files", {"files": files, "has_more": has_more, **options}, window[0].path)
        warnings += [each for each in dict.fromkeys(reply["warnings"]) if each not in warnings]
        yield from zip((each.path for each in window), reply["outcomes"], strict=False)
        start += len(reply["outcomes"])


def _send(route: str, body: dict[str, Any], next_file: Path | str) -> Any:
    """Call the server, and explain it if the server ends before it has answered."""
    try:
        return call("POST", route, body)
    except Unavailable as error:
        if not isinstance(error.__cause__, ConnectionError):
            raise
        raise Unavailable(
            f"The server ended at or after {next_file}. Unless it was stopped, it has most likely run out of memory.",
            fix="What is stored is kept, and the same command goes on from there. "
            f"If it ends again, allow it more memory, or see {find_data_dir().log}.",
        ) from error


def _send_private_values(paths: Sequence[Path], options: dict[str, Any]) -> None:
    """Have the server learn all private values first, since a session that repeats one may be imported sooner."""
    files = [path for path in paths if os.path.isfile(path)]
    threads = ThreadPoolExecutor(os.cpu_count())  # RE2 searches without the GIL.
    try:
        tagged = [str(path) for path, has in zip(files, threads.map(may_have_private_tags, files), strict=True) if has]
    finally:
        threads.shutdown(cancel_futures=True)
    for start in range(0, len(tagged), _TAGGED_FILES_PER_REQUEST):
        some = tagged[start : start + _TAGGED_FILES_PER_REQUEST]
        _send("/local/import/private-values", {"paths": some, **options}, some[0])


def _current_roots() -> list[str]:
    """Return the root of the checkout that the user is in and that of its main checkout, or else their folder."""
    with suppress(OSError):
        root = repository_root(os.getcwd())
        return [root, checkout_at(root).main_root] if root else [os.getcwd()]
    return []
