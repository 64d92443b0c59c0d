"""Values as people and clients type them."""

import pytest

from afterword.agents.names import agent_name
from afterword.importers.sources import source_name
from afterword.model.errors import Invalid, NotFound
from afterword.model.memory import MemoryType

from tests.helpers.machine import repository


def test_labels_numbers_lists_and_switches_may_come_as_strings(inside):
    for name in ("a.py", "b.py"):
        (inside.repo / name).write_text("x = 1\n")
    several = inside.remember("Use cents.", type=" Decision", files='["a.py", "b.py"]', pinned="True", importance="0.9")
    one = inside.remember("Orders go out at 1700.", files="a.py")

    several, one = inside.fresh(several), inside.fresh(one)
    assert (several.type, several.pinned, several.importance) == (MemoryType.DECISION, True, 0.9)
    assert [[anchor.file for anchor in each.anchors] for each in (several, one)] == [["a.py", "b.py"], ["a.py"]]
    assert inside.found("cents", limit="5", status="ACTIVE", mode="Keyword", all_projects="no") == ["Use cents."]
    assert inside.found(1700, limit=5.0, since="yesterday", until="today") == ["Orders go out at 1700."]
    assert inside.found("cents", until="2020/01/05") == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"limit": "five"}, "limit"),
        ({"limit": "500"}, "limit"),
        ({"limit": 2.5}, "limit"),
        ({"status": "Alive"}, "status"),
        ({"since": "01/02/2026"}, "ambiguous"),
        ({"since": "soon"}, "`since` 'soon' is not a date"),
        ({"agent": "Cloud Code"}, "no agent named 'Cloud Code'"),
    ],
)
def test_what_stands_for_no_value_is_refused_with_the_cause(inside, arguments, cause):
    with pytest.raises(Invalid, match=cause):
        inside.search("cents", **arguments)


def test_a_list_with_commas_is_not_guessed_at(inside):
    with pytest.raises(Invalid, match="files"):
        inside.remember("Use cents.", files="a.py, b.py")


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("claude-code", ["Claude Code", "claude", "CLAUDE_CODE", "ClaudeCode"]),
        ("codex", ["Codex", "Codex CLI"]),
        ("gemini", ["Gemini CLI", "gemini-cli"]),
        ("copilot", ["GitHub Copilot", "Copilot CLI"]),
        ("opencode", ["OpenCode", "open-code"]),
        ("vscode", ["VS Code", "VS Code Copilot"]),
    ],
)
def test_an_agent_goes_by_its_printed_name_and_its_program(name, spellings):
    assert {agent_name(each) for each in spellings} == {name}


def test_import_takes_a_sources_printed_name():
    assert list(map(source_name, ["Claude Code", "Claude-Mem", "Basic Memory"])) == [
        "claude-code",
        "claude-mem",
        "basic-memory",
    ]


def test_search_takes_an_agents_printed_name(inside):
    inside.session("one").prompt("Paint the walrus blue all over")
    assert inside.found("walrus", agent="Claude Code") == ["Paint the walrus blue all over"]
    assert inside.found("walrus", agent="Codex") == []


def test_another_spelling_or_the_path_of_a_project_makes_no_second_one(inside):
    cafe = repository(inside.repo.parent / "café")
    inside.remember("The shop is open.")
    inside.remember("The café is open.", folder=cafe)
    for number, name in enumerate(("SHOP", " Shop ", "shop/", ".", str(inside.repo), "Cafe\u0301", "../café")):
        inside.remember(f"Otter number {number} swims.", project=name)
        assert f"Otter number {number} swims." in inside.found("otter", project=name)

    assert [each.name for each in inside.store.projects()] == ["café", "shop"]
    with pytest.raises(NotFound, match="no such folder"):
        inside.remember("Lost.", project="/no/such/shop")


def test_a_repositorys_first_memory_may_name_its_project(inside):
    inside.remember("The shop is open.", project="Shop")
    assert inside.found("open") == ["The shop is open."]
    assert [each.name for each in inside.store.projects()] == ["shop"]
