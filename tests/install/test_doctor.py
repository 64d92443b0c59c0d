"""doctor, run in this process against a real server, real launchers and real configs."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from afterword.agents import AGENTS
from afterword.agents.config import plan
from afterword.cli.client import call
from afterword.embeddings.download import DEFAULT_MODEL
from afterword.install.doctor import agents, codex_trust, running_server, storage
from afterword.main import main
from afterword.support.data_dir import DataDir

from tests.helpers.machine import git

CODEX = Path(__file__).parents[2] / ".agents/node_modules/.bin/codex"


@pytest.fixture
def machine(machine, monkeypatch):
    """Its PATH has no agent and no service manager."""
    machine.bin = machine.folder / "bin"
    machine.bin.mkdir()
    (machine.bin / "git").symlink_to(shutil.which("git"))
    machine.outside_path = os.environ["PATH"]
    for name, value in (machine.env | {"PATH": str(machine.bin)}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(machine.repo)
    return machine


@pytest.fixture
def doctor(capsys):
    def run(*flags):
        try:
            status = main(["doctor", *flags])
        except SystemExit as exit:
            status = exit.code
        printed = capsys.readouterr()
        assert printed.err == ""
        if "--json" not in flags:
            return printed.out
        report = json.loads(printed.out)
        assert status == (0 if report["ok"] else 1)
        return report

    return run


def connect(home, *names):
    for change in plan.plan_setup(home, plan.named_agents(names)):
        plan.apply(home, change)


def having(report, *verdicts):
    return {each["check"]: each["message"] for each in report["checks"] if each["verdict"] in verdicts}


def program(machine, name, script):
    (machine.bin / name).unlink(missing_ok=True)
    (machine.bin / name).write_text(f"#!/bin/sh\n{script}\n")
    (machine.bin / name).chmod(0o755)


def test_a_sound_install_passes_and_keeps_no_trace(machine, doctor):
    connect(machine.home, "claude-code", "gemini", "copilot", "opencode")
    call("POST", "/v1/memories", {"text": "A test of the walrus."})
    machine.settle()

    def stored():
        files = [*machine.home.journal.iterdir(), *machine.home.wiki.rglob("*.md")]
        listed = sorted(os.listdir(machine.home.root))
        return {path: path.read_bytes() for path in files}, listed, git(machine.home.wiki, "log")

    before = stored()
    report = doctor("--json", "--fix")

    assert having(report, "warning", "problem", "skipped") == {}
    assert {"write", "search", "model", "service", "disk", "gemini", "hook", "mcp"} <= set(having(report, "ok"))
    assert (report["fixed"], stored()) == ([], before)
    assert doctor().endswith("\nAll is well.\n")


def test_fix_repairs_what_is_safe_and_only_when_asked(machine, doctor):
    home, settings = machine.home, machine.user_home / ".claude/settings.json"
    connect(home, "claude-code")
    call("POST", "/v1/memories", {"text": "A test of the walrus."})
    (machine.user_home / ".gemini").mkdir()
    whole = json.loads(settings.read_text()) | {"model": "mine"}
    settings.write_text(json.dumps(whole | {"hooks": {k: v for k, v in whole["hooks"].items() if k != "Stop"}}))
    home.hook_launcher.write_text("#!/bin/sh\n/moved/venv/python 2>/dev/null\n")
    home.mcp_launcher.unlink()
    home.token.chmod(0o644)
    home.config.write_text("hints = 1")

    assert doctor().endswith("3 problems and 3 warnings. `afterword doctor --fix` has a repair for 5.\n")
    assert not home.mcp_launcher.exists()
    report = doctor("--json", "--fix")

    assert [each["check"] for each in report["fixed"]] == ["data dir", "store", "claude-code", "hook", "mcp"]
    assert having(report, "warning", "problem") == {"gemini": "Gemini CLI is installed, but not connected."}
    assert json.loads(settings.read_text()) == whole
    assert home.token.stat().st_mode & 0o777 == 0o600


def test_each_secret_that_others_can_read_is_named(machine):
    secrets = [path for path in vars(machine.home).values() if path.parent.name == "secrets"]
    machine.home.token.parent.mkdir()
    for path in secrets:
        path.touch()
        path.chmod(0o644)

    messages = {finding.message for finding in storage.check_data_dir(machine.home)}

    assert secrets and messages == {f"{path} is open to other users." for path in secrets}


def test_a_damaged_index_is_built_again(machine, doctor):
    import apsw

    call("POST", "/v1/memories", {"text": "A test of the walrus."})
    machine.settle()
    index = apsw.Connection(str(machine.home.index / "index.db"))
    index.set_busy_timeout(10_000)
    index.execute("DROP TABLE passages")
    index.close()

    report = doctor("--json", "--fix")

    assert [each["check"] for each in report["fixed"]] == ["search"]
    assert report["ok"]
    assert machine.found("walrus") == ["A test of the walrus."]


@pytest.mark.parametrize(
    ("name", "text", "check", "cause"),
    [("config.toml", "port = ", "settings", "cannot be read as TOML"), ("format", "99", "server", "has format 99")],
)
def test_a_server_that_cannot_start_is_one_problem_and_the_rest_is_checked(machine, doctor, name, text, check, cause):
    connect(machine.home, "claude-code")
    (machine.home.root / name).write_text(text)

    report = doctor("--json", "--fix")

    assert list(having(report, "problem")) == [check]
    assert cause in having(report, "problem")[check]
    assert {"write", "disk", "claude-code"} <= set(having(report, "ok"))
    assert {"search", "hook"} <= set(having(report, "skipped"))
    assert (machine.home.root / name).read_text() == text


def test_a_data_dir_that_cannot_be_made(machine, doctor, monkeypatch):
    (machine.folder / "file").touch()
    monkeypatch.setenv("AFTERWORD_HOME", str(machine.folder / "file/data"))

    problems = having(doctor("--json"), "problem")

    assert list(problems) == ["data dir"]
    assert "Not a directory. Make it writable" in problems["data dir"]


def test_a_server_that_hangs_is_named(machine, monkeypatch):
    pid = call("GET", "/v1/status")["pid"]
    monkeypatch.setattr(running_server, "ANSWER_TIMEOUT", 0.1)
    os.kill(pid, signal.SIGSTOP)
    try:
        [finding] = running_server.check_health(machine.home)
    finally:
        os.kill(pid, signal.SIGCONT)

    assert finding.severity == "problem"
    assert f"end process {pid}" in finding.fix


def test_a_library_that_does_not_load_is_a_finding(machine, doctor, monkeypatch):
    machine.home.format.write_text("99")
    monkeypatch.setitem(sys.modules, "afterword.store.local.store", None)

    assert "ModuleNotFoundError" in having(doctor("--json"), "problem")["write"]


def test_the_model_is_fetched_and_a_failed_fetch_is_not_called_fixed(machine, doctor, model, mock_server, monkeypatch):
    monkeypatch.delenv("AFTERWORD_EMBEDDING")
    monkeypatch.setenv("HF_ENDPOINT", mock_server.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    mock_server.answer = lambda *_: (503, b"")

    report = doctor("--json", "--fix")
    [finding] = [each for each in report["checks"] if each["check"] == "model"]
    assert (report["fixed"], finding["verdict"], finding["fixable"]) == ([], "warning", False)
    assert "The repair failed" in finding["fix"] and "503" in finding["fix"]

    mock_server.answer = lambda path, _: (200, (model / path.split("/", 5)[5]).read_bytes())
    assert f"local:{DEFAULT_MODEL}" in having(doctor("--json", "--fix"), "ok")["model"]


def test_a_provider_that_refuses_is_named(machine, mock_server, monkeypatch):
    mock_server.answer = lambda *_: (401, {"error": {"message": "Bad key"}})
    monkeypatch.setenv("AFTERWORD_EMBEDDING", "openai")
    monkeypatch.setenv("AFTERWORD_EMBEDDING_URL", mock_server.url)

    [finding] = running_server.check_model(machine.home)

    assert finding.severity == "warning"
    assert "401" in finding.message


@pytest.mark.parametrize("name", AGENTS)
def test_each_agent_reads_as_connected_and_is_never_moved_to_another_data_dir(machine, name):
    connect(machine.home, name)

    def findings(home):
        return [each for each in agents.check_configs(home) if each.check == name]

    step = AGENTS[name].remaining_step(AGENTS[name].config_folder())
    assert all(each.severity == "ok" or each.message == step for each in findings(machine.home))
    assert not any(each.repair for each in findings(DataDir(machine.folder / "other")))


def test_an_agent_with_only_its_mcp_server_stays_so(machine):
    connect(machine.home, "codex")
    (machine.user_home / ".codex/hooks.json").unlink()

    [finding] = agents.check_configs(machine.home)

    assert (finding.severity, finding.message, finding.repair) == ("warning", "Codex is connected without hooks.", None)


def test_a_config_that_does_not_parse_costs_only_its_agent(machine):
    connect(machine.home, "claude-code", "gemini")
    settings = machine.user_home / ".claude/settings.json"
    settings.write_text(settings.read_text()[:-20])

    found = {each.check: each for each in agents.check_configs(machine.home)}

    assert found["claude-code"].message.startswith(f"{settings} cannot be read")
    assert (found["claude-code"].repair, found["gemini"].severity) == (None, "ok")


def test_a_codex_that_says_nothing_is_judged_by_its_config(machine, monkeypatch):
    connect(machine.home, "codex")
    program(machine, "codex", "/bin/sleep 60")
    monkeypatch.setattr(codex_trust, "TIMEOUT", 0.1)

    [finding] = agents.check_configs(machine.home)

    assert (finding.severity, finding.repair) == ("problem", None)
    assert "/hooks" in finding.message


@pytest.mark.agents
def test_the_real_codex_says_which_hooks_it_trusts(machine):
    if not CODEX.exists():
        pytest.skip("the agent programs are not installed; scripts/test installs them on Linux with Node")
    connect(machine.home, "codex")
    program(
        machine, "codex", f'PATH={shlex.quote(machine.outside_path)} exec unshare -rn {shlex.quote(str(CODEX))} "$@"'
    )
    folder, count = machine.user_home / ".codex", len(AGENTS["codex"].hooks)

    def verdict():
        return next(agents.check_configs(machine.home)).message

    assert verdict().startswith(f"Codex skips {count} of Afterword's {count} hooks")
    with (folder / "config.toml").open("a") as config:
        for hook in json.loads(codex_trust._request_hook_list("codex"))["result"]["data"][0]["hooks"]:
            config.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')
    assert verdict() == "Codex is connected."
    text = (folder / "config.toml").read_text()
    (folder / "config.toml").write_text(text.replace("sha256:", "sha256:0", 1))
    assert verdict().startswith("Codex skips 1 of")


@pytest.mark.parametrize(("free", "verdict"), [(10**6, "problem"), (10**8, "warning"), (10**10, "ok")])
def test_free_space(machine, monkeypatch, free, verdict):
    usage = shutil.disk_usage(machine.folder)._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)

    assert next(storage.check_disk(machine.home)).severity == verdict


def test_a_windows_drive_under_wsl_is_named(machine, monkeypatch):
    mount = str(machine.home.root.resolve()).replace(" ", r"\040")
    (mounts := machine.folder / "mounts").write_text(f"/dev/sdc / ext4 rw 0 0\nC:\\134 {mount} 9p rw 0 0\n")
    monkeypatch.setattr(storage, "MOUNTS", mounts)

    assert "is on 9p" in list(storage.check_disk(machine.home))[-1].message


@pytest.mark.parametrize(("script", "cause"), [("echo git version 2.9.5", "too old"), ("exit 1", "cannot be run")])
def test_a_git_that_will_not_do(machine, script, cause):
    program(machine, "git", script)

    assert cause in next(storage.check_git(machine.home)).message


def test_native_windows_gets_a_message_before_any_unix_module_is_imported():
    code = "import argparse, runpy, sys; sys.platform = 'win32'\n"
    code += "sys.modules.update(dict.fromkeys(['fcntl', 'posix', 'pwd', 'termios', 'pty']))\n"
    code += "import afterword.client; runpy.run_module('afterword', run_name='__main__')"

    done = subprocess.run([sys.executable, "-c", code, "setup"], capture_output=True, text=True)

    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("afterword: Native Windows is not supported") and "WSL2" in done.stderr
