"""Runs the server as a systemd user unit, on Linux."""

import os
import shutil
from pathlib import Path

from afterword.hook.spawn import ALREADY_RUNNING
from afterword.install.service.manager import llm_program, run, server_command, server_environment, try_run
from afterword.support.data_dir import DataDir

UNIT = "afterword.service"
_SYSTEMCTL = ("systemctl", "--user")
_UNIT_TEMPLATE = """\
# Written by `afterword setup`. Put changes of your own in a drop-in: systemctl --user edit afterword
[Unit]
Description=Afterword, shared memory for coding agents

[Service]
Type=exec
ExecStart={command}
Environment={environment}
WorkingDirectory=/
UMask=0077
# It exits 0 for `afterword stop` and for a newer install, and {running} if a server runs already.
SuccessExitStatus={running}
Restart=on-abnormal
RestartSec=2
# As it stops, the server still runs git.
KillMode=mixed
# If memory runs out and the kernel ends a worker of an import, the server does that work itself.
OOMPolicy=continue

NoNewPrivileges=yes
LockPersonality=yes
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM
{namespaces}
[Install]
WantedBy=default.target
"""
_NAMESPACES_TEMPLATE = """
# No PrivateTmp, and home folders stay readable: repositories and transcripts may be anywhere.
PrivateUsers=yes
ProtectSystem=strict
ProtectHome=read-only
ReadWritePaths={writable}
# What is in these gets run, or put back into agents' configs, outside this sandbox.
ReadOnlyPaths={read_only}
InaccessiblePaths=-%t/bus -%t/systemd
CapabilityBoundingSet=
PrivateDevices=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
"""


class Systemd:
    """The `Manager` for systemd."""

    name = "systemd user service"
    log_command = "journalctl --user -u afterword"

    def __init__(self) -> None:
        config = Path(os.environ.get("XDG_CONFIG_HOME", ""))
        self.path = (config if config.is_absolute() else Path.home() / ".config") / "systemd/user" / UNIT

    def why_unavailable(self) -> str:
        folders = try_run(*_SYSTEMCTL, "show", "--property=UnitPath", "--value")
        if not folders:
            return "no systemd user manager answers here, as is usual in containers and in WSL2 without systemd."
        # As with a HOME that is not the account's own.
        return "" if str(self.path.parent) in folders else f"systemd does not read units from {self.path.parent}."

    def definitions(self, data_dir: DataDir) -> list[bytes]:
        """Return the unit with namespaces, then without, for a system that gives users none.

        An agent's program that is the LLM gets only the second. It has to write its renewed sign-in to the home
        folder, or reach the keyring over the session bus, and either is a way out of the namespaces.
        """
        # A folder of the data dir may be a link, such as the wiki into a vault.
        links = [
            path
            for path in (data_dir.wiki, data_dir.journal, data_dir.index, data_dir.spool, data_dir.log.parent)
            if path.is_symlink()
        ]
        namespaces = _NAMESPACES_TEMPLATE.format(
            writable=_quote_words(str(data_dir.root.resolve()), *(f"-{link.resolve()}" for link in links)),
            read_only=_quote_words(
                *(f"-{path.resolve()}" for path in (data_dir.hook_launcher.parent, data_dir.backups))
            ),
        )
        # SQLite sorts in a temporary file, and /tmp is read-only.
        variables = server_environment(data_dir) | {"TMPDIR": str(data_dir.root / "run")}
        fields = {
            "command": _quote_words(*server_command()),
            "environment": _quote_words(*(f"{name}={value}" for name, value in variables.items())),
            "running": ALREADY_RUNNING,
        }
        choices = [""] if llm_program(data_dir) else [namespaces, ""]
        return [os.fsencode(_UNIT_TEMPLATE.format(**fields, namespaces=each)) for each in choices]

    def data_dir_marker(self, data_dir: DataDir) -> str:
        return _quote_words(f"AFTERWORD_HOME={data_dir}")

    def restart_command(self) -> list[str]:
        # Some agents start their MCP servers with hardly any variables, and systemctl needs this one.
        runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
        systemctl = shutil.which("systemctl") or "systemctl"
        return ["/usr/bin/env", f"XDG_RUNTIME_DIR={runtime}", systemctl, "--user", "restart", UNIT]

    def enable_and_start(self) -> None:
        run(*_SYSTEMCTL, "daemon-reload")
        try_run(*_SYSTEMCTL, "reset-failed", UNIT)
        run(*_SYSTEMCTL, "enable", UNIT)
        run(*_SYSTEMCTL, "restart", UNIT)

    def is_enabled(self) -> bool:
        return (try_run(*_SYSTEMCTL, "is-enabled", UNIT) or "").strip() == "enabled"

    def pid(self) -> int:
        pid = (try_run(*_SYSTEMCTL, "show", "--property=MainPID", "--value", UNIT) or "").strip()
        return int(pid) if pid.isdigit() else 0

    def disable(self) -> None:
        run(*_SYSTEMCTL, "disable", "--now", UNIT)

    def clean_up(self) -> None:
        # It is still there if the manager was out of reach.
        (self.path.parent / "default.target.wants" / UNIT).unlink(missing_ok=True)
        if not self.why_unavailable():
            try_run(*_SYSTEMCTL, "daemon-reload")
            try_run(*_SYSTEMCTL, "reset-failed", UNIT)


def _quote_words(*words: str) -> str:
    """Return the words quoted as systemd.syntax(7) says. A percent sign would begin a specifier."""
    return " ".join('"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"' for word in words)
