"""The everyday commands, as a person runs them."""

import io
import re

import pytest

from afterword.cli.input import moment_argument
from afterword.main import main

from tests.helpers.machine import git


def test_remember_search_show_brief_and_forget(machine):
    (machine.repo / "web").mkdir()
    flags = [
        "--type=decision",
        "--key=money",
        "--confidence=1",
        "--importance=0.9",
        "--file=cart.js",
        "--pin",
        "--ttl=30d",
    ]
    (machine.repo / "web/cart.js").touch()
    memory = machine.json("remember", "Money is", "integer cents.", *flags, cwd=machine.repo / "web")

    expected = {
        "type": "decision",
        "key": "money",
        "pinned": True,
        "anchors": [{"file": "web/cart.js", "hash": "e3b0c44298fc"}],
        "origin": "person",
    }
    assert expected.items() <= memory.items()
    assert (machine.home.root / memory["path"]).read_text().endswith("\nMoney is integer cents.\n")
    assert (
        machine.run("search", "cents").stdout
        == f"{memory['id']}  decision  {memory['created'][:10]}\n    Money is integer cents.\n"
    )
    assert machine.run("show", memory["id"]).stdout.endswith("\n\nMoney is integer cents.\n")
    assert "## Pinned\n- Money is integer cents." in machine.run("brief").stdout
    assert "Indexed 1 memory" in machine.run("reindex").stdout
    assert machine.found("cart.js") == ["Money is integer cents."]

    assert "Archived" in machine.run("forget", memory["id"]).stdout
    assert "Nothing found" in machine.run("search", "cents").stdout
    assert machine.run("brief").stdout == ""
    assert git(machine.repo, "status", "--porcelain", "--ignored", "-uall") == "?? web/cart.js\n"


def test_links_filters_and_explanations(machine):
    old = machine.json("remember", "The port is 5432.")
    new = machine.json("remember", "The port is 6543.", f"--link=supersedes:{old['id']}", "--file=db.toml")

    assert machine.found("port") == ["The port is 6543."]
    assert "It is superseded." in machine.run("search", "port", "--status=superseded").stdout
    assert new["id"] in machine.run("search", "port", "--file=db.toml", "--type=fact", "--since=2020-01-01").stdout
    assert "Nothing found" in machine.run("search", "port", "--as-of=2020-01-01").stdout
    assert re.search(r"score \d\.\d+: passage \+0\.\d+, turn", machine.run("search", "port", "--explain").stdout)
    assert "Search  by keyword only" in machine.run("status").stdout
    assert "There is no file db.tmol here" in machine.run("remember", "It has a pool.", "--file=db.tmol").stdout


def test_an_event_can_be_shown_but_not_forgotten(machine):
    machine.json("status")
    machine.hook("PostToolUseFailure", tool_name="Bash", tool_input={"command": "make"}, error="Exit code 2\nno walrus")
    [result] = machine.json("search", "walrus")["results"]

    assert machine.run("show", result["id"]).stdout.endswith("session one\n\nmake\n\nno walrus\n")
    assert "is an event" in machine.error("forget", result["id"])


@pytest.mark.parametrize(
    "env", [{"PYTHONIOENCODING": "cp1252"}, {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}]
)
def test_text_is_utf_8_whatever_the_locale(machine, env):
    machine.env |= env
    text = "Đà Nẵng → 東京"
    memory = machine.json("remember", text)

    assert machine.run("show", memory["id"]).stdout.endswith(f"\n{text}\n")
    assert machine.found("東京") == [text]
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert machine.json("remember", "-", input=f"{text}\r\n".encode(encoding))["id"] == memory["id"]
    assert text in (machine.home.root / memory["path"]).read_text(encoding="utf-8")


def test_mistakes_name_the_way_out_and_store_nothing(machine):
    for arguments, advice in [
        (["remember", ""], "nothing to remember"),
        (["remember", "a", "--confidence=7"], "from 0 to 1"),
        (["remember", "a", "--type=rumour"], "fact, preference"),
        (["remember", "a", "--ttl=soon"], "like 90m"),
        (["remember", "a", "--ttl=999999999w"], "like 90m"),
        (["user", "edit", "ann", "--role=reader", "--ttl=1d"], "--ttl does not go with edit"),
        (["token", "revoke", "3f9a61c07b2e", "--label=old"], "--label does not go with revoke"),
        (["remember", "a", "--link=likes:x"], "supersedes, contradicts"),
        (["search", "a", "--as-of=01/02/2026"], "Write 2026-01-02 or 2026-02-01"),
        (["show", "nothing"], "Find its id"),
        (["forget", "../status"], "Find its id"),
        (["search", "a", "--project=nothing"], "The projects are: none"),
        (["search", "a", "--limit=0"], "From 1 to 100"),
    ]:
        assert advice in machine.error(*arguments)

    assert machine.json("status")["memories"] == 0


@pytest.mark.parametrize(
    "words",
    [
        "add Ship --role add --needs a --needs b --json",
        "--role add --needs a --json add Ship --needs b",
        "--needs=a --json add --role=add --needs b -- Ship",
    ],
)
def test_flags_may_stand_before_and_after_a_verb(words, monkeypatch):
    sent = []
    monkeypatch.setattr("afterword.board.cli.call", lambda *request: sent.append(request))
    monkeypatch.setattr("afterword.board.cli.board_render.task_line", str)

    assert main(["task", *words.split()]) == 0
    [(_, route, body)] = sent
    assert (route, body["title"], body["role"], body["needs"]) == ("/v1/tasks", "Ship", "add", ["a", "b"])


def test_ctrl_d_at_a_question_is_a_no(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", terminal := io.StringIO())
    terminal.isatty = lambda: True

    assert main(["project", "merge", "blog", "shop"]) == 0
    assert capsys.readouterr().out == "Nothing was changed.\n"


@pytest.mark.parametrize("day", ["2026-01-31", "20260131"])
def test_a_day_as_an_upper_bound_means_its_end(day):
    assert moment_argument(day, "until").startswith("2026-01-31T23:59:59")
    assert moment_argument(day, "since").startswith("2026-01-31T00:00:00")


def test_the_demo_plays_its_story_and_leaves_nothing(machine):
    (scratch := machine.folder / "scratch").mkdir()

    printed = machine.run("demo", env={"TMPDIR": str(scratch)}).stdout

    brief = printed.partition("<afterword-memory>")[2]
    for heading in ("Goal", "Files changed", "What did not work", "Still failing", "Open questions", "Next step"):
        assert f"## {heading}\n" in brief
    assert "The latest request: “No, keep prices as integer cents. Don't touch the tests.” (in answer to" in brief
    assert "AssertionError: 500 != 501" in brief
    answer, _, hint = printed.partition("\n2. An answer\n")[2].partition("\n3. A hint\n")
    for scene in (answer, hint):
        assert "The cause was that round() rounds halves to even" in scene
    assert "## From earlier work" in hint and "## Handoff" not in hint
    assert list(scratch.iterdir()) == []
    assert not machine.home.journal.exists()
