"""Checks that need no server: the data dir, its disk, the settings, git, and a write that is found again."""

import os
import re
import secrets
import shlex
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from afterword.install.doctor.result import CheckResult, Severity
from afterword.model.errors import Unavailable
from afterword.support.data_dir import DataDir, data_dir_error
from afterword.support.settings import Settings, load_settings

# With less free space than these, the disk counts as full, or as low.
FULL_BYTES = 50_000_000
LOW_BYTES = 500_000_000
MOUNTS = Path("/proc/self/mounts")
# Locks, sockets and SQLite's shared memory cannot be relied on there. WSL2 mounts Windows' drives as 9p.
_NETWORK_FILE_SYSTEMS = ("nfs", "nfs4", "cifs", "smb3", "9p", "drvfs", "fuse.sshfs", "vboxsf")
# The first with `git init --initial-branch`.
_MIN_GIT_VERSION = (2, 28)


def check_data_dir(data_dir: DataDir) -> Iterator[CheckResult]:
    """Check that the data dir is writable, and closed to other users."""
    _create_data_dir(data_dir)
    results = [*_check_writable(data_dir), *_check_private(data_dir)]
    yield from results or [CheckResult("data dir", Severity.OK, f"{data_dir} is writable, and only yours.")]


def _create_data_dir(data_dir: DataDir) -> None:
    try:
        data_dir.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise data_dir_error(data_dir, error) from error


def _check_writable(data_dir: DataDir) -> Iterator[CheckResult]:
    """Yield a problem for the first path in the data dir that the user may not write to."""
    folders = (data_dir.journal, data_dir.index, data_dir.spool, data_dir.log.parent, data_dir.root / "run")
    # Single files too: one `sudo afterword` leaves some that are root's.
    files = [path for folder in folders if os.access(folder, os.R_OK | os.X_OK) for path in folder.glob("*")]
    for path in (data_dir.root, data_dir.wiki, *folders, *files):
        if not os.access(path, os.R_OK | os.W_OK) and os.path.exists(path):
            quoted = shlex.quote(str(data_dir))
            fix = f'If its disk is not read-only: sudo chown -R "$USER" {quoted} && chmod -R u+rwX {quoted}'
            yield CheckResult("data dir", Severity.PROBLEM, f"You may not write to {path}.", fix)
            return


def _check_private(data_dir: DataDir) -> Iterator[CheckResult]:
    """Yield a warning if the data dir, or a file beside its token, is open to other users."""
    for path in (data_dir.root, *sorted(data_dir.token.parent.glob("*"))):
        mode = stat.S_IMODE(path.stat().st_mode) if os.path.exists(path) else 0
        if mode & 0o077:
            message, fix = f"{path} is open to other users.", f"chmod go= {shlex.quote(str(path))}"
            yield CheckResult("data dir", Severity.WARNING, message, fix, partial(path.chmod, mode & ~0o077))


def check_disk(data_dir: DataDir) -> Iterator[CheckResult]:
    """Check that the data dir's disk has free space, and is local."""
    _create_data_dir(data_dir)
    free = shutil.disk_usage(data_dir.root).free
    free_text = f"{free / 1e9:,.1f} GB are free." if free >= 1e9 else f"{free / 1e6:.0f} MB are free."
    if free < LOW_BYTES:
        severity = Severity.PROBLEM if free < FULL_BYTES else Severity.WARNING
        yield CheckResult(
            "disk", severity, f"Only {free_text}", "Free some space: on a full disk nothing is remembered."
        )
    else:
        yield CheckResult("disk", Severity.OK, free_text)
    if (kind := _file_system_type(data_dir.root.resolve())) in _NETWORK_FILE_SYSTEMS:
        yield CheckResult(
            "disk",
            Severity.WARNING,
            f"The data dir is on {kind}, where locks and sockets may fail.",
            "Run `afterword stop`, move it to a local disk, name it in AFTERWORD_HOME, and run `afterword setup`.",
        )


def _file_system_type(path: Path) -> str:
    """Return the type of the path's file system, or an empty string where the system does not say, as on macOS."""
    if not MOUNTS.exists():
        return ""
    kinds = {}
    for line in os.fsdecode(MOUNTS.read_bytes()).split("\n"):
        fields = line.split(" ")
        if len(fields) > 2:
            kinds[Path(re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), fields[1]))] = fields[2]
    return next((kinds[folder] for folder in (path, *path.parents) if folder in kinds), "")


def check_settings(data_dir: DataDir) -> Iterator[CheckResult]:
    """Check that the settings load, and report which differ from the defaults."""
    chosen, defaults = load_settings(data_dir), Settings()
    changed = [name for name in Settings.__struct_fields__ if getattr(chosen, name) != getattr(defaults, name)]
    yield CheckResult(
        "settings", Severity.OK, f"You have set {', '.join(changed)}." if changed else "All are the defaults."
    )


def check_git(data_dir: DataDir) -> Iterator[CheckResult]:
    """Check that git runs, and is new enough."""
    try:
        output = subprocess.run(["git", "--version"], capture_output=True, text=True, timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        output = ""
    found = re.search(r"(\d+)\.(\d+)\S*", output)
    if found and (int(found[1]), int(found[2])) >= _MIN_GIT_VERSION:
        yield CheckResult("git", Severity.OK, f"Version {found[0]}.")
    else:
        cause = f"git {found[0]} is too old" if found else "git cannot be run"
        fix = f"Install git {'.'.join(map(str, _MIN_GIT_VERSION))} or newer, then run `afterword stop`."
        yield CheckResult("git", Severity.PROBLEM, f"{cause}, so the wiki gets no history.", fix)


def check_round_trip(data_dir: DataDir) -> Iterator[CheckResult]:
    """Check that a memory and an event can be saved and found again.

    This uses a scratch store on the same disk, since the user's journal and wiki keep everything.
    """
    _create_data_dir(data_dir)
    try:
        with tempfile.TemporaryDirectory(dir=data_dir.root, prefix=".doctor-") as scratch:
            _save_and_find(DataDir(Path(scratch)))
    except OSError as error:
        raise data_dir_error(data_dir, error) from error
    yield CheckResult(
        "write", Severity.OK, "A memory and an event were saved to a scratch store here, and found again."
    )


def _save_and_find(scratch: DataDir) -> None:
    # Imported here, so that a library that does not load is reported as a problem.
    from afterword.capture.ops import events
    from afterword.memories.ops import remember
    from afterword.model.memory import PERSON
    from afterword.redaction.cleaning import clean
    from afterword.search import ops as search_ops
    from afterword.server.services import Services
    from afterword.store.local.store import LocalStore

    with closing(LocalStore(scratch, clean)) as store:
        services = Services(scratch, Settings(embedding="none"), store)
        context = services.context(PERSON)
        given = {"project": "doctor", "text": f"Probe {secrets.token_hex(4)}"}
        memory = remember.remember.run(services, context, given)
        events.add_events.run(
            services, context, {"events": [{**given, "id": "probe", "session": "probe", "kind": "prompt"}]}
        )
        results = search_ops.search.run(services, context, {"project": "doctor", "query": given["text"]}).results
        is_on_disk = given["text"] in (scratch.root / memory.path).read_text(encoding="utf-8")
        if not is_on_disk or not {memory.id, "probe"} <= {result.id for result in results}:
            raise Unavailable("What was saved was not found again.", fix="Install Afterword again; your memories stay.")
