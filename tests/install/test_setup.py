"""Setup changes only its own entries, and uninstall takes them out again."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.agents import AGENTS
from afterword.agents.config import jsonc
from afterword.agents.config.edits import JsonEdit
from afterword.agents.config.entries import Launchers, ListItem, Member, hook_groups
from afterword.main import main

from tests.helpers.machine import git

ALL = [f"--agent={name}" for name in AGENTS]
THEIR_HOOK = {"hooks": [{"type": "command", "command": "echo hi"}]}
CONFIGS = {
    ".claude/settings.json": json.dumps({"hooks": {"SessionStart": [THEIR_HOOK], "Stop": []}, "model": "é"}, indent=4),
    ".claude.json": '\ufeff{\r\n\t"numStartups": 1.50,\r\n\t"mcpServers": {}\r\n}\r\n',
    ".codex/config.toml": '# Mine\nmodel = "x"  # why\n\n[mcp_servers.other]\ncommand = "other"\n\n[tui]\na = 1',
    ".gemini/settings.json": '{\n  // Mine\n  "theme": "dark", /* } */\n  "url": "http://a", // last\n}\n',
    ".config/opencode/opencode.json": '{"mcp":{"other":{"type":"local","command":["other"]}}}',
}


def files(machine):
    return {path: path.read_bytes() for path in machine.user_home.rglob("*") if path.is_file()}


@pytest.fixture
def configured(machine):
    for name, text in CONFIGS.items():
        (path := machine.user_home / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    return machine


def test_setup_twice_then_uninstall_leaves_every_byte_as_it_was(configured):
    machine, before = configured, files(configured)
    machine.json("setup", "--yes", *ALL)
    once = files(machine)

    assert machine.json("setup", "--yes", "--no-service", *ALL)["changes"] == []
    assert files(machine) == once
    theirs, ours = json.loads((machine.user_home / ".claude/settings.json").read_text())["hooks"]["SessionStart"]
    assert theirs == THEIR_HOOK
    assert "afterword-hook" in ours["hooks"][0]["command"]
    assert list(tomllib.loads((machine.user_home / ".codex/config.toml").read_text())["mcp_servers"]) == [
        "other",
        "afterword",
    ]
    assert b"\n" not in (machine.user_home / ".claude.json").read_bytes().replace(b"\r\n", b"")
    assert set(before.values()) <= {path.read_bytes() for path in machine.home.backups.rglob("*") if path.is_file()}
    assert "Claude Code, Codex, Gemini CLI, Copilot CLI, OpenCode" in machine.run("status").stdout

    machine.json("uninstall", "--yes")

    assert files(machine) == before
    assert machine.json("stop") == {"stopped": False}
    assert git(machine.repo, "status", "--porcelain", "--ignored") == ""


def test_uninstall_keeps_what_changed_since_setup(configured):
    configured.json("setup", "--yes", *ALL)
    gemini, codex, claude = (
        configured.user_home / name for name in (".gemini/settings.json", ".codex/config.toml", ".claude/settings.json")
    )
    gemini.write_text(gemini.read_text().replace("dark", "light"))
    codex.write_text(codex.read_text().replace('"x"', '"y"'))
    settings = json.loads(claude.read_text())
    settings["hooks"]["PreCompact"][0]["hooks"] += THEIR_HOOK["hooks"]
    claude.write_text(json.dumps(settings))

    configured.json("uninstall", "--yes")

    assert gemini.read_text() == CONFIGS[".gemini/settings.json"].replace("dark", "light")
    assert codex.read_text().strip() == CONFIGS[".codex/config.toml"].replace('"x"', '"y"')
    assert json.loads(claude.read_text())["hooks"] == {"SessionStart": [THEIR_HOOK], "PreCompact": [THEIR_HOOK]}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".claude/settings.json", b'{"hooks": {'),
        (".claude/settings.json", b'{"hooks": []}'),
        (".claude/settings.json", b'{"hooks": {"Stop": "echo"}}'),
        (".claude.json", b'{"name": "caf\xe9"}'),
        (".gemini/settings.json", b"[]"),
        (".codex/config.toml", b"model = "),
        (".codex/config.toml", b"mcp_servers = 1"),
    ],
)
def test_a_file_that_does_not_parse_is_named_and_nothing_changes(configured, name, text):
    (configured.user_home / name).write_bytes(text)
    before = files(configured)

    assert str(configured.user_home / name) in configured.error("setup", "--yes", *ALL)
    assert files(configured) == before


def test_it_detects_agents_shows_a_plan_and_asks(configured):
    before = files(configured)

    plan = configured.run("setup", "--dry-run").stdout
    assert "change ~/.claude/settings.json" in plan
    assert "create ~/.codex/hooks.json" in plan
    assert "Copilot" not in plan
    assert "Nothing was changed" in configured.run("setup", input=b"n\n").stdout
    assert "--yes" in configured.error("setup")
    assert files(configured) == before

    assert "type /hooks" in configured.run("setup", input=b"\n").stdout
    assert files(configured) != before


def test_it_asks_before_a_download_though_no_config_changes(machine, model, mock_server):
    env = {"PATH": "/nowhere", "AFTERWORD_EMBEDDING": "local", "HF_ENDPOINT": mock_server.url}

    printed = machine.run("setup", env=env, input=b"n\n").stdout

    assert f"fetch {model.name}" in printed and "Nothing was changed" in printed
    assert mock_server.requests == []


def test_no_model_is_fetched_where_nothing_could_run_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)

    assert main(["setup", "--dry-run", "--no-service", "--agent=zed"]) == 0

    printed = capsys.readouterr().out
    assert "search is by keyword only" in printed and "fetch" not in printed


def test_status_names_codexs_trust_step_until_it_is_done(machine):
    machine.json("setup", "--yes", "--agent=codex")
    assert "type /hooks" in machine.run("status").stdout

    with (machine.user_home / ".codex/config.toml").open("a") as config:
        config.write(
            f'\n[hooks.state."{machine.user_home}/.codex/hooks.json:session_start:0:0"]\ntrusted_hash = "sha256:0"\n'
        )
    assert "/hooks" not in machine.run("status").stdout


def test_no_agent_and_an_unknown_agent(machine):
    assert "No coding agent was found" in machine.run("setup", env={"PATH": "/nowhere"}).stdout
    assert "Choose from claude-code, codex" in machine.error("setup", "--agent=clippy")


def test_a_hook_that_gets_no_answer_fails_setup_before_any_change(machine):
    code = "import sys, afterword.agents.config.launchers as l; l._module_command = lambda *_: 'true'\n"
    code += "from afterword.main import main; sys.exit(main())"

    done = subprocess.run(
        [sys.executable, "-c", code, "setup", "--yes", *ALL], env=machine.env, capture_output=True, text=True
    )

    assert (done.returncode, "got no answer" in done.stderr, files(machine)) == (1, True, {})


def test_links_permissions_and_moved_config_folders_are_respected(machine):
    (target := machine.folder / "dotfiles.json").write_text("{}")
    target.chmod(0o640)
    (moved := machine.folder / "claude").mkdir()
    (moved / "settings.json").symlink_to(target)

    machine.json("setup", "--yes", "--agent=claude-code", env={"CLAUDE_CONFIG_DIR": str(moved)})

    assert (moved / "settings.json").is_symlink()
    assert ("afterword-hook" in target.read_text(), target.stat().st_mode & 0o777) == (True, 0o640)
    assert (moved / ".claude.json").exists()
    assert files(machine) == {}


def test_a_moved_data_dir_replaces_our_entries_in_place():
    def edit(folder):
        return JsonEdit(
            Path(), "", hook_groups("codex", AGENTS["codex"].hooks, Launchers(Path(folder, "afterword-hook"), Path()))
        )

    assert edit("/new").add(edit("/old").add("")) == edit("/new").add("")


VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"/*\\,}\n'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a/"), inner, max_size=3),
)


@given(
    st.dictionaries(st.text("a/"), VALUES, min_size=1),
    st.sampled_from([None, 2, "\t"]),
    st.sampled_from(["", "/* c */", "// c\n"]),
)
def test_adding_then_removing_an_entry_gives_the_same_text(value, indent, comment):
    text = f"{comment}{json.dumps(value, indent=indent)[:-1]}{comment}}}"
    edit = JsonEdit(Path(), "", [Member(("servers", "ours"), {"x": 1}), ListItem(("allow",), "ours")])

    added = edit.add(text)

    assert jsonc.parse(added).value == {**value, "servers": {"ours": {"x": 1}}, "allow": ["ours"]}
    assert edit.remove(added) == text


def test_only_one_part(machine):
    done = machine.run("setup", "--yes", "--only=hooks", "--agent=gemini", "--agent=zed")

    assert "nothing to wire with --only hooks in: Zed" in done.stdout
    [settings] = files(machine).values()
    assert list(json.loads(settings)) == ["hooks"]

    assert "sessions are not recorded: Gemini CLI" in machine.run("setup", "-y", "--only=mcp", "--agent=gemini").stdout
    machine.json("uninstall", "--yes", "--only=hooks")

    [settings] = files(machine).values()
    assert list(json.loads(settings)) == ["mcpServers"]
    assert machine.home.mcp_launcher.exists()


def test_any_other_mcp_client_gets_a_snippet_that_works(machine):
    machine.home.mcp_launcher.unlink()

    snippet = machine.run("setup", "--print-mcp").stdout

    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    command = json.loads(snippet)["mcpServers"]["afterword"]["command"]
    listed = subprocess.run([command], input=json.dumps(request), env=machine.env, capture_output=True, text=True)
    assert '"remember"' in listed.stdout
    assert snippet.strip() in machine.error("setup", "--agent=clippy")
    assert files(machine) == {}


def test_a_rules_file_is_written_only_when_asked_for(configured):
    machine, before = configured, files(configured)
    (rules := machine.repo / "AGENTS.md").write_text("# Rules\n")

    machine.json("setup", "--yes", "--rules")
    assert "`afterword brief`" in rules.read_text()
    machine.json("uninstall", "--yes", "--rules")

    assert (rules.read_text(), files(machine)) == ("# Rules\n", before)
