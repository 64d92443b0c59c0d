"""Puts stand-ins for systemctl and launchctl on a machine's PATH."""

import re
import shlex
import sys
from pathlib import Path

from afterword.hook import spawn
from afterword.install import service
from afterword.install.service.systemd import Systemd


class StandIn:
    def __init__(self, machine, monkeypatch):
        self.folder = machine.folder / "manager"
        self.folder.mkdir()
        (self.folder / "home").write_text(str(machine.user_home))
        (self.folder / "calls").touch()
        for program in ("systemctl", "launchctl"):
            script = Path(__file__).with_name("service_stand_in.py")
            command = shlex.join([sys.executable, "-I", "-S", str(script), str(self.folder), program])
            (self.folder / program).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (self.folder / program).chmod(0o755)
        machine.home.config.write_text('port = 0\nembedding = "none"\n')
        del machine.env["AFTERWORD_PORT"], machine.env["AFTERWORD_EMBEDDING"]
        machine.env["PATH"] = f"{self.folder}:/usr/bin:/bin"
        for name, value in machine.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(service, "manager", Systemd)
        # Who starts the server must not depend on how busy the machine is.
        monkeypatch.setattr(spawn, "_SERVICE_TIMEOUT", 30)
        monkeypatch.setattr(service, "_LAUNCH_TIMEOUT", 0)

    def changes(self):
        calls = (self.folder / "calls").read_text().splitlines()
        return [call for call in calls if not re.match("--user (show|is-enabled|reset-failed)|print", call)]

    def pid(self):
        return int((self.folder / "pid").read_text())
