"""Afterword's tables in a TOML list, in the layouts that people and agents write."""

import tomllib
from pathlib import Path

import pytest

from afterword.agents.config.entries import Part
from afterword.agents.config.toml_lists import TomlListEdit

OURS = {"name": "afterword", "command": "/new/bin/afterword-mcp"}
EDIT = TomlListEdit(Path("config.toml"), "MCP server", "servers", [OURS], Part.MCP)
THEIRS = '[[servers]]\nname = "other"  # Mine\n\n[servers.auth]\ntype = "static"\n'


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Mine\n",
        "heat = nan\nui.theme = 'dark'\n",
        THEIRS,
        f"{THEIRS}\n[ui]\ntheme = 'dark'\n",
        "servers = []\n\n[ui]\ntheme = 'dark'\n",
        'servers = [\n    { name = "other" },  # Mine\n]\n',
        'servers = [{ name = "other" }]\n',
        'note = """\n[[servers]]\n"""\n',
    ],
)
def test_adding_and_removing_leaves_the_text_as_it_was(text):
    added = EDIT.add(text)

    assert tomllib.loads(added)["servers"] == [*tomllib.loads(text).get("servers", []), OURS]
    assert (EDIT.add(added), EDIT.remove(added)) == (added, text)


def test_what_was_written_after_our_table_stays():
    later = f"# About the next one\n{THEIRS}"

    assert EDIT.remove(EDIT.add("a = 1\n") + later) == f"a = 1\n\n{later}"


def test_an_outdated_table_keeps_the_keys_that_were_added_to_it():
    text = '[[servers]]\nname = "afterword"\ncommand = "/old"\nwait = 1.5\n\n[servers.env]\nA = "1"\n\n[ui]\nb = 2\n'

    assert tomllib.loads(EDIT.add(text)) == {"servers": [OURS | {"wait": 1.5, "env": {"A": "1"}}], "ui": {"b": 2}}
    assert EDIT.remove(text) == "[ui]\nb = 2\n"


@pytest.mark.parametrize("text", ["servers = 1\n", "[servers.other]\na = 1\n"])
def test_a_key_that_is_no_list_is_named(text):
    with pytest.raises(ValueError, match="servers is not a list"):
        EDIT.add(text)
