"""The login service, which runs the server under systemd or launchd. Without it, hooks start the server themselves."""

import os
import shlex
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from afterword.cli.client import stop_server
from afterword.hook.spawn import PACKAGE, SERVER_LOCK, SERVICE_STARTER, START_LOCK, is_listening, try_lock
from afterword.install.service.launchd import Launchd
from afterword.install.service.manager import Manager, llm_program
from afterword.install.service.systemd import Systemd
from afterword.model.errors import Unavailable
from afterword.model.event import now
from afterword.support.data_dir import DataDir
from afterword.support.files import write_atomically
from afterword.support.settings import Settings, load_settings

# Seconds for the manager to have a process, and for that to listen.
_LAUNCH_TIMEOUT = 3
_START_TIMEOUT = 120
_WITHOUT_SERVICE = "Hooks start the server when they need it."


@dataclass(frozen=True)
class ServicePlan:
    """What `install` would do. Both fields are empty if the service is in place."""

    # What `install` would do, as a line of setup's plan.
    step: str = ""
    # Why there will be no service, as a paragraph.
    note: str = ""


def manager() -> Manager:
    """Return this system's service manager."""
    return Launchd() if sys.platform == "darwin" else Systemd()


def plan(data_dir: DataDir) -> ServicePlan:
    """Return what `install` would do."""
    system = manager()
    if cause := find_obstacle(data_dir):
        state = "as it is" if is_installed(data_dir) else "out"
        return ServicePlan(note=f"The login service is left {state}: {cause} {_WITHOUT_SERVICE}")
    if is_current(data_dir) and system.is_enabled():
        return ServicePlan()
    verb = "change" if system.path.exists() else "create"
    return ServicePlan(step=f"{verb} {system.path}  (a {system.name} that runs the server from login on)")


def install(data_dir: DataDir) -> str:
    """Hand the server over to the service, and say how that went. If it does not start, it is taken out again."""
    if not (planned := plan(data_dir)).step:
        return planned.note
    system = manager()
    failure = ""
    before = _read_or_empty(system.path)
    if before and before not in system.definitions(data_dir):
        write_atomically(data_dir.backups / f"service/{now():%Y%m%dT%H%M%S.%f}-{system.path.name}", before)
    for attempt, definition in enumerate(system.definitions(data_dir)):
        try:
            write_atomically(system.path, definition, mode=0o644)
            write_atomically(data_dir.root / SERVICE_STARTER, _starter_script(data_dir, system), mode=0o700)
            take_over(data_dir)
        except (Unavailable, OSError) as error:
            failure = str(error)
        else:
            fallback_note = (
                " The unit with a read-only file system did not start here, so only its system calls are limited."
            )
            return f"The server runs as a {system.name}, from login on.{fallback_note if attempt > 0 else ''}"
    with suppress(OSError):
        remove(data_dir)
    return f"The login service could not be started, and is left out: {failure} {_WITHOUT_SERVICE}"


def plan_removal(data_dir: DataDir) -> str:
    """Return what `remove` would do, as a line of uninstall's plan; empty if nothing."""
    system = manager()
    return f"delete {system.path}  (the {system.name})" if is_installed(data_dir) else ""


def remove(data_dir: DataDir) -> None:
    """Remove this data dir's service. Another data dir's stays."""
    (data_dir.root / SERVICE_STARTER).unlink(missing_ok=True)
    if is_installed(data_dir):
        system = manager()
        if not system.why_unavailable():
            with suppress(Unavailable):  # It was not loaded.
                system.disable()
        system.path.unlink()
        system.clean_up()


def find_obstacle(data_dir: DataDir) -> str:
    """Return why there can be no service, or why it would differ from a server started here, if so."""
    system = manager()
    if cause := system.why_unavailable():
        return cause
    if system.path.is_symlink():
        return f"{system.path} is a link, so it is masked or managed by something else."
    if not f"{data_dir}{data_dir.root.resolve()}{sys.executable}".isprintable():
        return "the path of the data dir or of Python has characters that a service file cannot hold."
    return unseen_settings(data_dir)


def unseen_settings(data_dir: DataDir) -> str:
    """Return which settings in this shell's variables a service would miss, if any.

    Writing them into its file would spread keys around.
    """
    variables = [f"AFTERWORD_{field.upper()}" for field in Settings.__struct_fields__]
    if names := [name for name in variables if os.environ.get(name)]:
        return f"a service would not see {', '.join(names)}. Settings that it is to have go in {data_dir.config}."
    settings = load_settings(data_dir)
    if settings.database_url and os.environ.get("PGPASSWORD"):
        return "a service would not see PGPASSWORD. Put the password in `database_url` or ~/.pgpass."
    key_files = {"embedding": data_dir.embedding_key, "llm": data_dir.llm_key}
    if program := llm_program(data_dir):
        del key_files["llm"]
        if names := [name for name in program.account_variables if os.environ.get(name)]:
            return f"a service would not see {', '.join(names)}, so {program.label} might use another account."
    for setting, key_file in key_files.items():
        provider, has_url = getattr(settings, setting), getattr(settings, f"{setting}_url")
        is_in_a_variable = os.environ.get(f"AFTERWORD_{setting.upper()}_KEY") or not has_url
        if provider not in ("local", "none") and is_in_a_variable and not key_file.exists():
            return f"a service would not see a key for {provider} in a variable. Put it in {key_file}."
    return ""


def is_installed(data_dir: DataDir) -> bool:
    """Return whether a service file for this data dir is in place."""
    system = manager()
    return not system.path.is_symlink() and os.fsencode(system.data_dir_marker(data_dir)) in _read_or_empty(system.path)


def is_current(data_dir: DataDir) -> bool:
    """Return whether the service file and the starter script are what this install would write."""
    system = manager()
    is_ours = _read_or_empty(system.path) in system.definitions(data_dir)
    return is_ours and _read_or_empty(data_dir.root / SERVICE_STARTER) == _starter_script(data_dir, system)


def runs_the_server(data_dir: DataDir) -> bool:
    """Return whether the running server is the service's process."""
    return _holds_the_lock(data_dir, manager().pid())


def take_over(data_dir: DataDir) -> None:
    """Stop whichever server runs, and return once the service's listens."""
    system = manager()
    # Meanwhile hooks spool, and start no server of their own.
    start_lock = try_lock(str(data_dir), START_LOCK)
    try:
        stop_server(data_dir)
        system.enable_and_start()
        started = time.monotonic()
        while True:
            pid = system.pid()
            if _holds_the_lock(data_dir, pid) and is_listening(str(data_dir)):
                return
            if time.monotonic() - started > (_START_TIMEOUT if pid else _LAUNCH_TIMEOUT):
                raise Unavailable("Its server did not come up.", fix=f"`{system.log_command}` says why.")
            time.sleep(0.1)
    finally:
        if start_lock is not None:
            os.close(start_lock)


def _holds_the_lock(data_dir: DataDir, pid: int) -> bool:
    return _read_or_empty(data_dir.root / SERVER_LOCK).strip() == b"%d" % pid


def _starter_script(data_dir: DataDir, system: Manager) -> bytes:
    """Return the script that `ensure_server` runs before it starts a server itself."""
    find_marker = shlex.join(["grep", "-qF", system.data_dir_marker(data_dir), str(system.path)])
    lines = [
        "#!/bin/sh",
        "# Written by `afterword setup`. It fails unless the service has the caller's install and data dir.",
        f'case "$1/" in {shlex.quote(_install_folder())}/*) ;; *) exit 1 ;; esac',
        f'[ "$2" = {shlex.quote(str(data_dir))} ] || exit 1',
        f"PATH=$PATH:/usr/bin:/bin {find_marker} || exit 1",
        f"exec {shlex.join(system.restart_command())}\n",
    ]
    return os.fsencode("\n".join(lines))


def _install_folder() -> str:
    """Return the venv that holds this package, or else the package's folder.

    An upgrade to another Python moves the package within its venv.
    """
    venv = os.path.realpath(sys.prefix)
    return venv if sys.prefix != sys.base_prefix and Path(PACKAGE).is_relative_to(venv) else PACKAGE


def _read_or_empty(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
