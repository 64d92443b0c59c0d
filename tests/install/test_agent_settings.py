"""`setup` and `doctor` say when an agent will not run the hooks, and leave every other setting's meaning alone."""

import json
import os
import shlex
import tomllib
from pathlib import Path

import pytest
import yaml

from afterword.agents import AGENTS, claude_code
from afterword.agents.config import plan
from afterword.install.doctor import agents
from afterword.model.errors import Invalid
from afterword.support.data_dir import DataDir

PROGRAMS = Path(__file__).parents[2] / ".agents/node_modules/.bin"
OUTSIDE_PATH = os.environ["PATH"]
COMMENT, COMMA = b'{\n  // Mine\n  "a": "//"\n}\n', b'{\n  "a": [",]",\n  ]\n}\n'
BOM, UTF16 = '{"a": 1}'.encode("utf-8-sig"), '{"a": 1}'.encode("utf-16")


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("CLINE_DIR", "FACTORY_HOME_OVERRIDE", "HERMES_HOME", "KIRO_HOME", "OPENCLAW_STATE_DIR", "QWEN_HOME"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(claude_code, "_MANAGED_FOLDER", Path.home() / "managed")
    (Path.home() / "shop").mkdir()
    monkeypatch.chdir(Path.home() / "shop")
    return DataDir(tmp_path / "data")


def write(name, content):
    (path := Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(content) if isinstance(content, dict) else content
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def set_up(home, name):
    for change in plan.plan_setup(home, [AGENTS[name]]):
        plan.apply(home, change)


def uninstall(home, name):
    for change in plan.plan_removal(home, [AGENTS[name]]):
        plan.apply(home, change)


def problems(home, name):
    return " ".join(each.message for each in agents.check_configs(home) if each.check == name and each.severity != "ok")


def program(name, script):
    (path := Path(os.environ["PATH"]) / name).write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o700)


@pytest.mark.parametrize(
    ("name", "file", "content", "fault"),
    [
        ("claude-code", ".claude/settings.json", COMMENT, "a comment on line 2"),
        ("claude-code", ".claude/settings.json", COMMA, "a trailing comma on line 2"),
        ("claude-code", ".claude/settings.json", b'{"a": NaN}', "NaN is not a value"),
        ("claude-code", ".claude/settings.json", BOM, ""),
        ("claude-code", ".claude/settings.json", UTF16, ""),
        ("claude-code", ".claude.json", UTF16, "UTF-16"),
        ("codex", ".codex/hooks.json", BOM, "byte order mark"),
        ("codex", ".codex/config.toml", "a = 1".encode("utf-16"), "UTF-16"),
        ("gemini", ".gemini/settings.json", COMMENT, ""),
        ("gemini", ".gemini/settings.json", b'{"a": 1, // Mine\n}', "a trailing comma"),
        ("gemini", ".gemini/settings.json", BOM, "byte order mark"),
        ("qwen", ".qwen/settings.json", COMMA, "a trailing comma"),
        ("droid", ".factory/settings.json", BOM, "byte order mark"),
        ("copilot", ".copilot/mcp-config.json", COMMA, ""),
        ("opencode", ".config/opencode/opencode.json", UTF16, "UTF-16"),
        ("goose", ".config/goose/config.yaml", "a: 1".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_file_that_the_agent_rejects_is_named(home, name, file, content, fault):
    path = write(file, content)

    set_up(home, name)

    found = problems(home, name)
    assert (f"does not read {path}" in found and fault in found) if fault else not found
    uninstall(home, name)
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("name", "file", "content"),
    [
        ("claude-code", ".claude/settings.json", {"disableAllHooks": True}),
        ("claude-code", "shop/.claude/settings.local.json", {"disableAllHooks": True}),
        ("claude-code", "managed/managed-settings.d/it.json", {"allowManagedHooksOnly": True}),
        ("codex", ".codex/config.toml", "[features]\nhooks = false\n"),
        ("codex", ".codex/config.toml", "features.codex_hooks = false\n"),
        ("gemini", ".gemini/settings.json", {"hooksConfig": {"enabled": False}}),
        ("gemini", "shop/.gemini/settings.json", {"hooksConfig": {"disabled": ["/a/afterword-hook gemini AfterTool"]}}),
        ("copilot", ".copilot/settings.json", {"disableAllHooks": True}),
        ("qwen", ".qwen/settings.json", {"disableAllHooks": True}),
        ("droid", ".factory/settings.json", {"hooks": {"hooksDisabled": True}}),
        ("vscode", "shop/.vscode/settings.json", {"chat.useHooks": False}),
        ("openclaw", ".openclaw/openclaw.json", "{plugins: {allow: ['other']}}"),
        ("openclaw", ".openclaw/openclaw.json", "{plugins: {enabled: false}}"),
    ],
)
def test_a_switch_that_turns_hooks_off_is_named(home, name, file, content):
    path = write(file, content)

    set_up(home, name)

    assert str(path) in problems(home, name)


def test_a_project_can_switch_hooks_on_again_and_a_folder_can_be_distrusted(home):
    write(".claude/settings.json", {"disableAllHooks": True})
    write("shop/.claude/settings.json", {"disableAllHooks": False})
    write(".gemini/trustedFolders.json", {str(Path.home()): "TRUST_FOLDER", str(Path.cwd()): "DO_NOT_TRUST"})
    set_up(home, "claude-code")
    set_up(home, "gemini")

    assert problems(home, "claude-code") == ""
    assert "you chose not to trust" in problems(home, "gemini")


@pytest.mark.agents
@pytest.mark.parametrize(
    ("name", "file", "content", "expected"),
    [
        ("claude-code", ".claude/settings.json", {"model": 5}, "model: Expected string"),
        ("claude-code", ".claude/settings.json", {"hooks": {"NoSuchEvent": []}}, ""),
        ("codex", ".codex/hooks.json", {"version": 1}, "unknown field `version`"),
    ],
)
def test_the_real_agent_is_asked_about_values_that_only_it_can_judge(home, name, file, content, expected):
    if not (real := PROGRAMS / AGENTS[name].program).exists():
        pytest.skip("the agent programs are not installed; scripts/test installs them on Linux with Node")
    program(real.name, f'PATH={shlex.quote(OUTSIDE_PATH)} exec unshare -rn {shlex.quote(str(real))} "$@"')
    write(file, content)
    set_up(home, name)

    found = problems(home, name)

    assert expected in found if expected else not found


def test_setup_promises_only_for_the_agents_that_are_ready(machine):
    (machine.user_home / ".claude").mkdir()
    (machine.user_home / ".claude/settings.json").write_bytes(COMMA)

    printed = machine.run("setup", "--yes", "--no-service", "--agent=claude-code", "--agent=gemini").stdout

    assert "Claude Code is not ready yet" in printed and "trailing comma" in printed
    assert "New sessions in Gemini CLI are remembered" in printed


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers.docs.command = "docs"\nmodel = "small"\nsandbox_mode = "read-only"',
        'mcp_servers.a.command = "a"\nlimit = nan\nmcp_servers.b.command = "b"\n[tui]\nx = 1\n',
        '"mcp_servers".docs = { command = "docs" }\nmodel = "small"\n',
        'mcp_servers = { docs = { command = "docs" } }\nmodel = "small"\n',
        '[mcp_servers]\ndocs.command = "docs"\nother = { command = "other" }\n',
        '[mcp_servers.a]\ncommand = "a"\n[tui]\nx = 1\n[mcp_servers.b]\ncommand = "b"\n[[skills.config]]\npath = "p"\n',
        'mcp_servers.afterword.command = "old"\nmodel = "small"\n',
        'note = """\n[mcp_servers.afterword]\n"""\n',
    ],
)
def test_toml_keeps_its_meaning(home, text):
    def settings():
        return tomllib.loads(path.read_text(), parse_float=str)

    path = write(".codex/config.toml", text)
    theirs = settings()
    theirs.setdefault("mcp_servers", {}).pop("afterword", None)

    set_up(home, "codex")

    wired = settings()
    assert wired["mcp_servers"].pop("afterword")["command"] == str(home.mcp_launcher)
    assert wired == theirs
    path.write_text(f"# Edited since\n{path.read_text()}")
    uninstall(home, "codex")
    assert {"mcp_servers": {}} | settings() == theirs


def test_settings_that_our_table_took_in_are_not_deleted_with_it(home):
    text = 'mcp_servers.docs.command = "docs"\n[mcp_servers.afterword]\ncommand = "ours"\nsandbox_mode = "read-only"\n'
    path = write(".codex/config.toml", text)

    for change in (set_up, uninstall):
        with pytest.raises(Invalid, match="has taken in sandbox_mode"):
            change(home, "codex")

    assert path.read_text() == text
    assert "sandbox_mode" in problems(home, "codex")


@pytest.mark.parametrize(
    "text",
    [
        "extensions: &shared\n  other: {cmd: other}\nspare: *shared\n",
        "base: &base\n  extensions:\n    other: {cmd: other}\n<<: *base\n",
        "instructions: |\n  Be brief.",
    ],
)
def test_yaml_whose_meaning_would_change_is_refused(home, text):
    path = write(".config/goose/config.yaml", text)

    with pytest.raises(Invalid, match="would change another setting"):
        set_up(home, "goose")

    assert path.read_text() == text


def test_yaml_with_a_tag_of_the_agents_own_is_added_to(home):
    path = write(".config/goose/config.yaml", "key: !env KEY\n")

    set_up(home, "goose")

    assert list(yaml.load(path.read_text(), yaml.BaseLoader)) == ["key", "extensions"]


def test_uninstall_does_not_bring_a_hidden_duplicate_to_life(home):
    set_up(home, "zed")
    path = Path.home() / ".config/zed/settings.json"
    path.write_text(text := path.read_text().replace("{", '{"context_servers": {"old": {}},', 1))

    with pytest.raises(Invalid, match="would change another setting"):
        uninstall(home, "zed")

    assert path.read_text() == text
