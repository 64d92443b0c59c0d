"""The `backup` command, which also checks and restores backups."""

import os
import sys
from datetime import datetime
from io import BufferedReader
from pathlib import Path
from typing import TypedDict, cast

from afterword.cli.arguments import JsonArguments, positional, switch
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.output import local_time, print_result
from afterword.cli.output_file import choose_output_file, move_to_output
from afterword.hook.origin import agent_variable
from afterword.model.errors import Forbidden, Invalid
from afterword.support.data_dir import find_data_dir
from afterword.text.strings import counted

commands = Commands()


class BackedUp(TypedDict):
    path: str
    lines: int


class BackupArguments(JsonArguments):
    path: str | None = positional("PATH", "a new file, or - for standard output (default: one here)", nargs="?")
    restore: bool = switch("--restore", help="put this backup back; what is here is set aside")
    check: bool = switch("--check", help="try restoring this backup, and change nothing")


@commands.add("backup", BackupArguments)
def backup(arguments: BackupArguments) -> None:
    """Write a backup, or check or restore one."""
    if arguments.restore and arguments.check:
        raise Invalid("--check is not allowed with --restore.", fix="Give one of them.")
    if arguments.restore and agent_variable():
        fix = "Ask the user to run it in a terminal of their own."
        raise Forbidden("Only a person can restore a backup, and this is an agent's shell.", fix=fix)
    if arguments.restore or arguments.check:
        with _open_backup(arguments.path) as file:
            _restore_backup(arguments, file)
    else:
        _write_backup(arguments)


def _write_backup(arguments: BackupArguments) -> None:
    if arguments.path == "-" and sys.stdout.isatty():
        raise Invalid("A backup is not for a terminal.", fix="Pipe it somewhere, or name a file.")
    default_name = f"afterword-backup-{datetime.now():%Y%m%d-%H%M%S}.tar.gz"
    target = choose_output_file(arguments.path, default_name, prints_json=arguments.json)
    done: BackedUp = call("POST", "/local/backup")
    move_to_output(Path(done["path"]), target)
    if target:
        size = target.stat().st_size
        text = (
            f"Wrote {target} ({max(size / 1e6, 0.1):,.1f} MB). It holds all that is remembered, unencrypted, and "
            "nothing from secrets/. `afterword backup --restore` puts it back."
        )
        print_result(arguments, {"path": os.path.abspath(target), "bytes": size, "lines": done["lines"]}, text)


def _open_backup(path: str | None) -> BufferedReader:
    if not path or (path == "-" and sys.stdin.isatty()):
        raise Invalid("No backup was given.", fix="Name its file, or pipe it in and say -.")
    if path == "-":
        return cast(BufferedReader, sys.stdin.buffer)
    if not os.path.exists(path) or os.path.isdir(path):
        raise Invalid(f"{path} is no file.", fix="Name the backup's .tar.gz.")
    return open(path, "rb")


def _restore_backup(arguments: BackupArguments, file: BufferedReader) -> None:
    """Restore a backup, or with --check only try to. The store is imported here, since it is slow to load."""
    from afterword.admin.cli.offline import server_stopped
    from afterword.redaction.cleaning import clean
    from afterword.store import restore as store_restore
    from afterword.support.settings import load_settings

    data_dir = find_data_dir()
    if arguments.check:
        done = store_restore.check(file, data_dir, clean)
    else:
        url = load_settings(data_dir).database_url
        with server_stopped(data_dir):
            done = (
                store_restore.restore_to_postgres(file, data_dir, url, clean)
                if url
                else store_restore.restore(file, data_dir, clean)
            )
    held = f"{counted(done.memories, 'memory', 'memories')} and {counted(done.events, 'event')}"
    made = local_time(done.made.isoformat())
    lines = [
        f"The backup of {made} is whole, and holds {held}."
        if arguments.check
        else f"Restored {held} to {done.database or data_dir}, as they were on {made}."
    ]
    if done.purges or done.revocations:
        again = ((done.purges, "later purge"), (done.revocations, "later revocation"))
        lines.append(f"Carried out on it: {' and '.join(counted(*each) for each in again if each[0])}.")
    if done.set_aside:
        lines.append(f"What was here is in {done.set_aside}.")
    elif arguments.restore:
        lines.append("If you have purged anything or revoked a token since then, do that again.")
    lines += [f"Warning: {warning}" for warning in done.warnings]
    print_result(arguments, {**done._asdict(), "made": done.made.isoformat()}, "\n".join(lines))
