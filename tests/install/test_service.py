"""The login service, with stand-ins for systemctl and launchctl that run the real server."""

import json
import os
import plistlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from afterword.cli.client import call, stop_server
from afterword.hook import spawn
from afterword.hook.transport import ServerAway, exchange
from afterword.install import service
from afterword.install.doctor import running_server
from afterword.install.service.launchd import Launchd
from afterword.install.service.systemd import Systemd
from afterword.support.data_dir import DataDir

from tests.helpers.machine import eventually
from tests.helpers.mock_llm import install_stand_in
from tests.helpers.service_manager import StandIn

ODD = 'Zoë\'s "100%" $HOME & <data>\\dir'
needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed")


@pytest.fixture
def stand_in(machine, monkeypatch):
    return StandIn(machine, monkeypatch)


@pytest.fixture
def on_a_mac(machine, stand_in, monkeypatch):
    monkeypatch.setattr(service, "manager", Launchd)
    monkeypatch.setattr("pwd.getpwuid", lambda _: type("Account", (), {"pw_dir": machine.user_home}))


def server_pid(home):
    return call("GET", "/v1/status", data_dir=home)["pid"]


def checked(home):
    [finding] = running_server.check_login_service(home)
    return finding


def test_systemd_takes_over_and_keeps_the_server_through_stops_and_upgrades(machine, stand_in):
    home, unit = machine.home, machine.user_home / ".config/systemd/user/afterword.service"
    started_by_a_command = server_pid(home)
    assert service.plan(home).step.startswith(f"create {unit}")
    assert stand_in.changes() == [] and not unit.exists()

    assert service.install(home) == "The server runs as a systemd user service, from login on."
    assert server_pid(home) == stand_in.pid() != started_by_a_command
    assert (service.plan(home), service.install(home)) == (service.ServicePlan(), "")
    assert stand_in.changes() == [
        "--user daemon-reload",
        *(f"--user {c} afterword.service" for c in ("enable", "restart")),
    ]

    first = stand_in.pid()
    stop_server(home)
    machine.hook("SessionStart", source="startup", env={"PATH": "/usr/bin:/bin"})
    second = eventually(lambda: spawn.is_listening(str(home)) and stand_in.pid())
    assert second != first

    with pytest.raises(ServerAway):
        exchange(str(home), "GET", "/v1/status", b"", {"Afterword-Build": "9.0.0+99999999999"}, 30)
    assert server_pid(home) == stand_in.pid() != second
    assert checked(home).message == "The systemd user service runs the server."

    assert service.plan_removal(home).startswith(f"delete {unit}")
    service.remove(home)
    eventually(lambda: not spawn.is_locked(str(home)))
    assert stand_in.changes()[-2:] == ["--user disable --now afterword.service", "--user daemon-reload"]
    assert not unit.exists() and not (home.root / spawn.SERVICE_STARTER).exists()
    assert service.plan_removal(home) == ""


def test_launchd_runs_the_server_and_starts_it_again(machine, stand_in, on_a_mac):
    home, plist = machine.home, machine.user_home / "Library/LaunchAgents/local.afterword.plist"
    target = f"gui/{os.getuid()}/local.afterword"

    assert service.install(home) == "The server runs as a launchd agent, from login on."
    assert service.plan(home) == service.ServicePlan()
    stop_server(home)
    assert server_pid(home) == stand_in.pid()
    service.remove(home)

    assert stand_in.changes() == [
        f"bootout {target}",
        f"enable {target}",
        f"bootstrap gui/{os.getuid()} {plist}",
        f"kickstart -k {target}",
        f"bootout {target}",
    ]
    assert not plist.exists()


@pytest.mark.parametrize(("failures", "outcome"), [(2, "runs as a launchd agent"), (3, "Bootstrap failed: 5")])
def test_launchd_is_asked_again_while_it_unloads_the_job(machine, stand_in, on_a_mac, monkeypatch, failures, outcome):
    monkeypatch.setattr("afterword.install.service.launchd._BOOTSTRAP_PAUSES", (0, 0))
    (stand_in.folder / "busy").write_text(str(failures))

    assert outcome in service.install(machine.home)
    assert service.is_installed(machine.home) == (failures == 2)


def test_without_namespaces_a_lighter_unit_runs_and_another_install_starts_its_own(machine, stand_in, monkeypatch):
    home = machine.home
    (stand_in.folder / "refuses").write_text("PrivateUsers")

    assert "only its system calls are limited" in service.install(home)
    assert "SystemCallFilter" in service.manager().path.read_text()
    assert service.plan(home) == service.ServicePlan()

    stop_server(home)
    asked = stand_in.changes()
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(spawn, "PACKAGE", "/another/venv/afterword")
        assert server_pid(home) != stand_in.pid()
    assert stand_in.changes() == asked

    assert "is not running the server" in checked(home).message
    checked(home).repair()
    assert server_pid(home) == stand_in.pid()

    unit = service.manager().path
    unit.write_text(moved := unit.read_text().replace(sys.executable, "/moved/python"))
    (stand_in.folder / "enabled").unlink()
    assert (checked(home).message, checked(home).repair) == ("The systemd user service is switched off.", None)
    (stand_in.folder / "enabled").touch()
    checked(home).repair()
    assert checked(home).severity == "ok"
    assert [backup.read_text() for backup in home.backups.glob("service/*")] == [moved]


def test_the_service_is_adapted_to_a_program_that_is_the_llm(machine, stand_in, monkeypatch):
    home, installed = machine.home, machine.folder / "versions/22"
    result = json.dumps({"result": json.dumps({"points": []})})
    install_stand_in(installed, f"[ \"$CLAUDE_CONFIG_DIR\" = /work-account ] && echo '{result}'")
    (machine.folder / "this-shell").symlink_to(installed)
    monkeypatch.setenv("PATH", f"{machine.folder}/this-shell:{os.environ['PATH']}")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "/work-account")
    without_llm = Systemd().definitions(home)
    home.config.write_text(f'{home.config.read_text()}llm = "claude-code"')
    assert set(without_llm).isdisjoint(Systemd().definitions(home))

    service.install(home)
    (machine.folder / "this-shell").unlink()
    [result] = running_server.check_llm(home)

    assert (result.message, server_pid(home)) == ("Claude Code (haiku) answered a question.", stand_in.pid())
    unit = service.manager().path.read_text()
    assert "SystemCallFilter" in unit and "ProtectHome" not in unit and "InaccessiblePaths" not in unit


def test_a_service_that_never_starts_is_taken_out_again(machine, stand_in):
    (stand_in.folder / "refuses").write_text("ExecStart")

    assert "Job for afterword.service failed. Hooks start the server" in service.install(machine.home)
    assert not service.manager().path.exists()
    assert not (stand_in.folder / "enabled").exists()
    assert not (machine.home.root / spawn.SERVICE_STARTER).exists()


def test_a_manager_that_starts_nothing_does_not_keep_the_server_away(machine, stand_in, monkeypatch):
    (machine.home.root / spawn.SERVICE_STARTER).write_text("exit 0")
    monkeypatch.setattr(spawn, "_SERVICE_TIMEOUT", 0.1)

    assert call("GET", "/health", data_dir=machine.home) == {"status": "ok"}


@pytest.mark.parametrize(
    ("variables", "config", "cause"),
    [
        ({"PATH": "/nowhere"}, "", "no systemd user manager answers here"),
        ({"XDG_CONFIG_HOME": "/elsewhere"}, "", "systemd does not read units from /elsewhere/systemd/user"),
        ({"AFTERWORD_HINTS": "0"}, "", "would not see AFTERWORD_HINTS"),
        ({"OPENAI_API_KEY": "fake"}, 'embedding = "openai"', "would not see a key for openai"),
        ({"ANTHROPIC_BASE_URL": "https://gateway.example"}, 'llm = "claude-code"', "might use another account"),
    ],
)
def test_where_a_service_would_not_do_it_says_so_and_changes_nothing(
    machine, stand_in, monkeypatch, variables, config, cause
):
    machine.home.config.write_text(config)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    assert cause in service.install(machine.home)
    assert cause in checked(machine.home).message
    assert (stand_in.changes(), list(machine.user_home.iterdir())) == ([], [])


def test_launchd_is_left_alone_under_another_home(machine, stand_in, monkeypatch):
    monkeypatch.setattr(service, "manager", Launchd)

    assert "HOME is not this account's own" in service.install(machine.home)
    assert (stand_in.folder / "calls").read_text() == ""


def test_a_masked_unit_and_another_data_dirs_unit_stay(machine, stand_in):
    unit, target = service.manager().path, machine.folder / "null"
    unit.parent.mkdir(parents=True)
    target.touch()
    unit.symlink_to(target)
    assert "is a link" in service.install(machine.home)

    unit.unlink()
    unit.write_bytes(theirs := Systemd().definitions(DataDir(Path(f"{machine.home}2")))[0])
    service.remove(machine.home)

    assert (unit.read_bytes(), target.read_bytes(), stand_in.changes()) == (theirs, b"", [])


def test_the_plist_holds_any_path(tmp_path):
    home = DataDir(tmp_path / ODD)
    [text] = Launchd().definitions(home)
    agent = plistlib.loads(text)

    assert agent["EnvironmentVariables"]["AFTERWORD_HOME"] == str(home)
    assert agent["KeepAlive"] == {"Crashed": True}
    assert Launchd().data_dir_marker(home).encode() in text


def analyze(tmp_path, definition, *arguments, level="info"):
    """systemd-analyze reads the file itself, and asks no manager."""
    (unit := tmp_path / "afterword.service").write_bytes(definition)
    env = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path), "PATH": os.environ["PATH"]}
    env["SYSTEMD_LOG_LEVEL"] = level
    done = subprocess.run(["systemd-analyze", "--user", *arguments, unit], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert level == "debug" or unit.name not in done.stderr
    return done.stdout


@needs_systemd
def test_systemd_reads_the_unit_as_meant_whatever_the_path(tmp_path):
    home = DataDir(tmp_path / ODD)
    home.root.mkdir()
    home.wiki.symlink_to(tmp_path / "vault")
    analyze(tmp_path, Systemd().definitions(home)[0], "verify")
    # At this level it prints what it understood.
    confined, lighter = (analyze(tmp_path, each, "verify", level="debug") for each in Systemd().definitions(home))

    assert f"Environment: AFTERWORD_HOME={home}\n" in confined
    assert f"ReadWritePaths: {home} -{tmp_path}/vault\n" in confined
    assert "ProtectSystem: strict" in confined
    assert "ProtectSystem: no" in lighter


@needs_systemd
def test_systemd_finds_the_unit_hardened(tmp_path):
    definition = Systemd().definitions(DataDir(tmp_path / "data"))[0]
    rows = json.loads(analyze(tmp_path, definition, "security", "--offline=true", "--threshold=30", "--json=short"))

    assert {"NoNewPrivileges=", "ProtectSystem=", "PrivateDevices="} <= {row["name"] for row in rows if row["set"]}
