"""Stands in for systemctl and launchctl: it records each call, and really runs what the unit or the plist names.

Its first argument is a folder for its state. A file there named `refuses` holds text; definitions with it do not start.
One named `busy` holds how many times `bootstrap` fails first.
"""

import os
import plistlib
import shlex
import signal
import sys
from pathlib import Path

state, program, *arguments = Path(sys.argv[1]), *sys.argv[2:]
UNITS = Path((state / "home").read_text()) / ".config/systemd/user"
LOADED, ENABLED, PID, BUSY = state / "loaded", state / "enabled", state / "pid", state / "busy"


def running():
    try:
        pid = int(PID.read_text())
        os.kill(pid, 0)
        # Nobody may be there to collect it.
        return 0 if sys.platform == "linux" and ") Z " in Path(f"/proc/{pid}/stat").read_text() else pid
    except OSError:
        return 0


def stop():
    if pid := running():
        os.kill(pid, signal.SIGTERM)


def start():
    text = LOADED.read_text() if LOADED.exists() else sys.exit("It is not loaded.")
    if (state / "refuses").exists() and (state / "refuses").read_text() in text:
        sys.exit("Job for afterword.service failed.")
    if program == "launchctl":
        agent = plistlib.loads(text.encode())
        command, env = agent["ProgramArguments"], agent["EnvironmentVariables"]
    else:
        unit = dict(line.replace("%%", "%").split("=", 1) for line in text.splitlines() if "=" in line)
        command = shlex.split(unit["ExecStart"])
        env = dict(word.split("=", 1) for word in shlex.split(unit["Environment"]))
    stop()
    quiet = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_RDWR, 0) for number in range(3)]
    PID.write_text(str(os.posix_spawn(command[0], command, env, file_actions=quiet, setpgroup=0)))


with (state / "calls").open("a") as calls:
    print(*arguments, file=calls)
match arguments:
    case ["--user", "show", "--property=UnitPath", "--value"]:
        print(UNITS, "/etc/systemd/user")
    case ["--user", "show", "--property=MainPID", "--value", _]:
        print(running())
    case ["--user", "daemon-reload"]:
        LOADED.unlink(missing_ok=True)
        for unit in UNITS.glob("afterword.service"):
            LOADED.write_bytes(unit.read_bytes())
    case ["--user", "enable", _] | ["enable", _]:
        ENABLED.touch()
    case ["--user", "is-enabled", _]:
        print("enabled") if ENABLED.exists() else sys.exit(1)
    case ["--user", "disable", "--now", _]:
        ENABLED.unlink()
        stop()
    case ["--user", "reset-failed", _]:
        pass
    case ["--user", "restart", _] | ["kickstart", "-k", _]:
        start()
    case ["bootstrap", *_] if BUSY.exists() and (failures := int(BUSY.read_text())):
        BUSY.write_text(str(failures - 1))
        sys.exit("Bootstrap failed: 5: Input/output error")
    case ["bootstrap", _, path] if not LOADED.exists():
        LOADED.write_bytes(Path(path).read_bytes())
        start()
    case ["bootout", _] if LOADED.exists():
        LOADED.unlink()
        stop()
    case ["print", domain] if domain == f"gui/{os.getuid()}":
        pass
    case ["print", _] if LOADED.exists():
        print(f"\tstate = running\n\tpid = {pid}" if (pid := running()) else "\tstate = not running")
    case _:
        sys.exit(f"Not possible: {arguments}")
