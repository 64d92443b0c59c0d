"""Every agent's config files come back as they were, whatever they held and however they were saved."""

import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from afterword.agents import AGENTS
from afterword.agents.config import jsonc, plan
from afterword.agents.config.edits import Json5Edit, JsonEdit, TomlEdit, YamlEdit
from afterword.agents.config.entries import ListItem, Member, Part
from afterword.agents.instructions_note import InstructionsNoteEdit
from afterword.model.errors import Invalid
from afterword.support.data_dir import DataDir

COMMENTS = {YamlEdit: "# Mine, é\n", TomlEdit: "# Mine, é\n", InstructionsNoteEdit: "Mine, é\n"}


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("CLINE_DIR", "FACTORY_HOME_OVERRIDE", "HERMES_HOME", "KIRO_HOME", "OPENCLAW_STATE_DIR", "QWEN_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("PI_CODING_AGENT_DIR", "DEEPAGENTS_HOME", "GROK_HOME", "KIMI_CODE_HOME", "REASONIX_HOME", "VIBE_HOME"):
        monkeypatch.delenv(name, raising=False)
    return DataDir(tmp_path / "it's: a #data dir é")


def files():
    return {path: path.read_bytes() for path in Path.home().rglob("*") if path.is_file()}


def set_up(home, name, only=None):
    changes = plan.plan_setup(home, [AGENTS[name]], only)
    for change in changes:
        plan.apply(home, change)
    return changes


def uninstall(home, only=None):
    for change in plan.plan_removal(home, AGENTS.values(), only):
        plan.apply(home, change)


def theirs(edit):
    """A file with a comment, and an entry of the person's own wherever one of ours goes."""
    if isinstance(edit, TomlEdit):
        return f'{COMMENTS[TomlEdit]}[{edit.section}.other]\ncommand = "other"\n'
    if not isinstance(edit, JsonEdit):
        return COMMENTS.get(type(edit))
    value = {"theme": "dark"}
    for entry in edit.entries:
        place = value
        for key in entry.keys[:-1]:
            place = place.setdefault(key, {})
        place |= {entry.keys[-1]: ["other"]} if isinstance(entry, ListItem) else {"other": {"command": "other"}}
    if isinstance(edit, YamlEdit):
        return COMMENTS[YamlEdit] + yaml.safe_dump(value)
    return f"// Mine, é\n{json.dumps(value, indent=4)}\n"


def configure(home, name, encoding="utf-8", line_end="\n"):
    paths = []
    for edit in plan.edits_of(home, AGENTS[name]):
        if "afterword" not in edit.path.parts and (text := theirs(edit)):
            edit.path.parent.mkdir(parents=True, exist_ok=True)
            edit.path.write_text(text, encoding=encoding, newline=line_end)
            paths.append(edit.path)
    return paths


@pytest.mark.parametrize("saved_as", [None, ("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
@pytest.mark.parametrize("name", AGENTS)
def test_setup_twice_then_uninstall(home, name, saved_as):
    shared = configure(home, name, *saved_as) if saved_as else []
    before = files()

    assert set_up(home, name)
    assert set_up(home, name) == []
    assert plan.configured_agents(home) == [AGENTS[name]]
    for path in shared:
        text = path.read_text(encoding=saved_as[0])
        assert "Mine, é" in text
        assert text.count("other") == before[path].decode(saved_as[0]).count("other")
        {".toml": tomllib.loads, ".yaml": yaml.safe_load, ".yml": yaml.safe_load, ".md": str}.get(
            path.suffix, jsonc.parse
        )(text)

    uninstall(home)

    assert files() == before
    assert not list(Path.home().rglob("afterword"))


@pytest.mark.parametrize("name", AGENTS)
def test_uninstall_keeps_what_was_edited_since(home, name):
    shared = configure(home, name)
    expected = {path: data.replace(b"Mine", b"Ours") for path, data in files().items()}
    set_up(home, name)
    for path in shared:
        path.write_bytes(path.read_bytes().replace(b"Mine", b"Ours"))

    uninstall(home)

    assert files() == expected


@pytest.mark.parametrize("name", AGENTS)
def test_a_moved_data_dir_leaves_nothing_of_the_old_one(home, name, tmp_path):
    set_up(DataDir(tmp_path / "former"), name)

    set_up(home, name)

    assert not [path for path, data in files().items() if b"former" in data]


@pytest.mark.parametrize("name", AGENTS)
def test_only_hooks_or_only_mcp(home, name):
    def wired():
        everything = b"".join(files().values())
        return home.hook_launcher.name.encode() in everything, home.mcp_launcher.name.encode() in everything

    configure(home, name)
    before, has_hooks, has_mcp = files(), bool(AGENTS[name].hooks), name != "aider"

    set_up(home, name, Part.HOOKS)
    assert wired() == (has_hooks, False)
    uninstall(home)
    assert files() == before
    set_up(home, name, Part.MCP)
    assert wired() == (False, has_mcp)
    set_up(home, name)
    uninstall(home, Part.MCP)
    assert wired() == (has_hooks, False)


def test_a_broken_file_without_our_entries_does_not_stop_uninstall(home):
    set_up(home, "pi")
    (goose := Path.home() / ".config/goose").mkdir(parents=True)
    (goose / "config.yaml").write_text("a: [1\nb: 2\n")

    with pytest.raises(Invalid, match=r"config\.yaml cannot be read: .* line 2"):
        set_up(home, "goose")
    uninstall(home)

    assert list(files()) == [goose / "config.yaml"]


def test_a_namesake_is_not_taken_for_the_agent(home, tmp_path, monkeypatch):
    for program in ("goose", "zed", "qwen"):
        (tmp_path / program).touch(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))

    assert plan.detected_agents() == [AGENTS["qwen"]]


def test_clines_hook_files_run_and_never_replace_the_persons_own(home):
    (folder := Path.home() / "Documents/Cline/Hooks").mkdir(parents=True)
    (folder / "TaskStart").write_text("#!/bin/sh\necho mine\n")
    before = files()

    set_up(home, "cline-vscode")

    assert files()[folder / "TaskStart"] == before[folder / "TaskStart"]
    # There is no launcher here, and Cline gets its answer all the same.
    assert subprocess.run([folder / "PostToolUse"], capture_output=True).stdout == b'{"cancel":false}\n'
    uninstall(home)
    assert files() == before


def test_droid_gets_no_hooks_file_but_one_that_it_has_is_wired(home):
    own_file = Path.home() / ".factory/hooks.json"
    set_up(home, "droid")
    assert not os.path.exists(own_file)

    own_file.write_text("{}")
    set_up(home, "droid")

    assert list(json.loads(own_file.read_text())) == list(AGENTS["droid"].hooks)


def test_cursors_hooks_file_has_its_version(home):
    set_up(home, "cursor")

    assert json.loads((Path.home() / ".cursor/hooks.json").read_text())["version"] == 1


ENTRIES = [Member(("servers", "ours"), {"cmd": "/a b: #c", "args": [], "on": True}), ListItem(("read",), "ours")]
OURS = {"servers": {"ours": ENTRIES[0].value}, "read": ["ours"]}


@pytest.mark.parametrize(
    "text",
    [
        "# Only a comment\n",
        "---\n# Nothing yet\n",
        "servers:  # none yet\nread: # nor here\nlast: 1\n",
        "servers:\n  # none yet\n  other: 1\n\n# Next\nread:\n    - a  # first\n    -\n      b: 1\n",
        "servers:\n  ? other\n  : 1\n",
        "servers: {other: 1}  # flow\nread: [a, b]\n",
        "servers:\n  other: |\n    # not a comment\n    text\nread:\n- >\n  folded\n",
        "base: &base {x: 1}\nservers: &all\n    other: *base\n    more:\nemoji: 🙂\n",
    ],
)
def test_yaml_as_people_write_it(text):
    edit, before = YamlEdit(Path(), "", ENTRIES), yaml.safe_load(text) or {}

    added = edit.add(text)

    servers, read = before.get("servers") or {}, before.get("read") or []
    assert yaml.safe_load(added) == {**before, "servers": servers | OURS["servers"], "read": [*read, "ours"]}
    assert edit.add(added) == added
    assert edit.remove(added) == text


@pytest.mark.parametrize("text", ["servers: {}\nread: []", "servers: null\nread: ~\n", "{servers: , read: }", "{}"])
def test_yaml_with_empty_places(text):
    assert yaml.safe_load(YamlEdit(Path(), "", ENTRIES).add(text)) == OURS


@pytest.mark.parametrize("text", ["a: 1\n---\nb: 2\n", "- a\n", "a: &a {}\nservers: *a\n", "read: one\n", "a:\n\tb: 1"])
def test_yaml_that_cannot_be_added_to_is_refused(text):
    with pytest.raises(ValueError, match=r"\w"):
        YamlEdit(Path(), "", ENTRIES).add(text)


def test_aiders_single_file_to_read_stays(home):
    (config := Path.home() / ".aider.conf.yml").write_text("read: CONVENTIONS.md  # ours\n")

    set_up(home, "aider")
    assert yaml.safe_load(config.read_text()) == {"read": ["CONVENTIONS.md", f"{Path.home()}/.aider/afterword.md"]}
    uninstall(home)

    assert config.read_text() == "read: CONVENTIONS.md  # ours\n"


VALUES = st.recursive(
    st.none() | st.integers() | st.text("a#-: '\n"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a-"), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=30)
@given(
    st.dictionaries(st.text("a-"), VALUES, min_size=1, max_size=3),
    st.lists(VALUES, min_size=1, max_size=3),
    st.sampled_from([None, False, True]),
    st.sampled_from([2, 4]),
)
def test_adding_to_any_yaml_then_removing_gives_the_same_text(servers, read, flow, indent):
    text = "# Mine\n" + yaml.safe_dump({"servers": servers, "read": read}, default_flow_style=flow, indent=indent)
    edit = YamlEdit(Path(), "", ENTRIES)

    added = edit.add(text)

    assert yaml.safe_load(added) == {"servers": servers | OURS["servers"], "read": [*read, "ours"]}
    assert edit.remove(added) == text


def test_json5_is_read_only_where_the_agent_reads_it():
    text = "{\n  // Mine\n  servers: { other: { url: 'http://a/\\'b', port: 0x10, }, },\n}\n"
    edit = Json5Edit(Path(), "", ENTRIES)

    assert jsonc.parse(edit.add(text), json5=True).value["servers"]["ours"] == ENTRIES[0].value
    assert edit.remove(edit.add(text)) == text
    with pytest.raises(ValueError, match="quoted name"):
        JsonEdit(Path(), "", ENTRIES).add(text)


def test_a_comment_keeps_its_otherwise_empty_object():
    text = '{\n  "servers": {\n    // "old": {}\n  }\n}\n'
    edit = JsonEdit(Path(), "", ENTRIES)

    assert edit.remove(edit.add(text)) == text


@pytest.mark.parametrize("text", ["", "# Rules", "# Rules\n"])
def test_the_note_in_a_rules_file_leaves_the_rest(text):
    edit = InstructionsNoteEdit(Path())
    added = edit.add(text)

    assert (edit.add(added), edit.remove(added)) == (added, text)
    assert edit.remove(f"{added}More\n").split() == [*text.split(), "More"]
    with pytest.raises(ValueError, match="once each"):
        edit.add(added.replace("afterword: end", ""))
