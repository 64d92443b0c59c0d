"""Runs the server as a launchd agent, on macOS."""

import html
import os
import plistlib
import pwd
import re
import shutil
import time
from pathlib import Path

from afterword.install.service.manager import run, server_command, server_environment, try_run
from afterword.support.data_dir import DataDir

LABEL = "local.afterword"
# Seconds. `bootout` returns before the job is gone, and until then `bootstrap` fails with error 5.
_BOOTSTRAP_PAUSES = (0.25, 0.5, 1, 2, 4, 8)


class Launchd:
    """The `Manager` for launchd."""

    name = "launchd agent"

    def __init__(self) -> None:
        self.path = Path.home() / f"Library/LaunchAgents/{LABEL}.plist"
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{LABEL}"
        self.log_command = f"launchctl print {self._target}"

    def why_unavailable(self) -> str:
        if Path.home().resolve() != Path(pwd.getpwuid(os.getuid()).pw_dir).resolve():
            return f"launchd does not read agents from {self.path.parent}, since HOME is not this account's own."
        if try_run("launchctl", "print", self._domain) is None:
            return "launchd runs agents only for a user who is logged in at the screen."
        return ""

    def definitions(self, data_dir: DataDir) -> list[bytes]:
        agent = {
            "Label": LABEL,
            "ProgramArguments": server_command(),
            "EnvironmentVariables": server_environment(data_dir),
            "WorkingDirectory": "/",
            "Umask": 0o077,
            "RunAtLoad": True,
            # Not after `afterword stop`, a newer install, or finding that a server runs already.
            "KeepAlive": {"Crashed": True},
            "ThrottleInterval": 1,
            "ExitTimeOut": 60,
            # Agents wait for it, so its CPU and disk must not be throttled.
            "ProcessType": "Interactive",
            # The default is 256.
            "SoftResourceLimits": {"NumberOfFiles": 4096},
        }
        return [plistlib.dumps(agent)]

    def data_dir_marker(self, data_dir: DataDir) -> str:
        return f"<string>{html.escape(str(data_dir), quote=False)}</string>"

    def restart_command(self) -> list[str]:
        return [shutil.which("launchctl") or "launchctl", "kickstart", "-k", self._target]

    def enable_and_start(self) -> None:
        # launchd reads the file only as it loads it.
        try_run("launchctl", "bootout", self._target)
        run("launchctl", "enable", self._target)
        bootstrap = ("launchctl", "bootstrap", self._domain, str(self.path))
        for pause in _BOOTSTRAP_PAUSES:
            if try_run(*bootstrap) is not None:
                return
            time.sleep(pause)
        run(*bootstrap)

    def is_enabled(self) -> bool:
        return try_run("launchctl", "print", self._target) is not None

    def pid(self) -> int:
        found = re.search(r"^\s*pid = (\d+)", try_run("launchctl", "print", self._target) or "", re.MULTILINE)
        return int(found[1]) if found else 0

    def disable(self) -> None:
        run("launchctl", "bootout", self._target)

    def clean_up(self) -> None:
        pass  # launchd keeps nothing of an agent that was booted out.
