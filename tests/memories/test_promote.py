"""`promote` writes one rule into a repository's rules file, and changes nothing else."""

import os
from pathlib import Path

import msgspec
import pytest
from markdown_it import MarkdownIt

from afterword.main import main
from afterword.memories.ops import edit
from afterword.memories.ops.promote import prepare_promotion
from afterword.memories.promoted_rules import Rule, with_rule
from afterword.model.errors import Invalid

from tests.helpers.machine import repository
from tests.helpers.prompted import Prompted
from tests.helpers.proposals import propose

TEXT = "Prices are in €, never floats."
RULE = Rule("abc", TEXT)
ITEM = f"- {TEXT} <!-- afterword:abc -->"
SECTION = f"## Standing rules\n\n{ITEM}"


@pytest.fixture
def rule(inside):
    return inside.remember(TEXT)


@pytest.fixture
def promote(inside, monkeypatch, capsys):
    """Runs the command in this process, on the real operation. Returns its exit status and all that it printed."""

    def call(method, path, body):
        return msgspec.to_builtins(inside.do(prepare_promotion, folder=Path.cwd(), **body))

    def promote(memory, *flags):
        return main(["promote", memory.id, *flags]), "".join(capsys.readouterr())

    monkeypatch.setattr("afterword.memories.cli.promote.call", call)
    monkeypatch.chdir(inside.repo)
    return promote


def holders():
    return sorted(str(path) for path in Path().rglob("*.md") if not path.is_symlink() and TEXT in path.read_text())


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", f"{SECTION}\n"),
        ("# Shop  \n", f"# Shop  \n\n{SECTION}\n"),
        ("# Shop\n\n", f"# Shop\n\n{SECTION}\n"),
        ("# Shop", f"# Shop\n\n{SECTION}"),
        ("# Shop\r\nMixed\n", "# Shop\r\nMixed\n" + f"\n{SECTION}\n".replace("\n", "\r\n")),
        ("~~~~sh\nmake\n", f"~~~~sh\nmake\n~~~~\n\n{SECTION}\n"),
        (f"```\n{TEXT}\n```\n", f"```\n{TEXT}\n```\n\n{SECTION}\n"),
        (f"* {TEXT}\n", f"* {TEXT}\n"),
        ("## Standing rules\nMine.\n\n# End\n", f"## Standing rules\nMine.\n\n{ITEM}\n\n# End\n"),
        (
            "- One <!-- afterword:x -->\n  - mine \n\n# End\n",
            f"- One <!-- afterword:x -->\n  - mine \n{ITEM}\n\n# End\n",
        ),
    ],
)
def test_a_rule_is_added_once_and_nothing_else_changes(before, after):
    assert with_rule(before, RULE, []) == after
    assert with_rule(after, RULE, []) == after


@pytest.mark.parametrize(
    "text",
    [
        "Ask @docs/secrets.md or **@ann**, at ann@example.com.",
        "Never write <!-- or <script> or </b>.",
        "# No heading\nnor this\n---\n[x]: nor-a-link",
        "---",
    ],
)
def test_a_rules_text_stays_text(text):
    document = with_rule("", Rule("abc", text), []) + "\nAfter.\n"

    blocks = MarkdownIt().parse(document)
    shown = [part.content for block in blocks[3:] for part in block.children or () if part.type == "text"]
    assert "".join(shown).replace(" ", "") == "".join(f"{text}After.".replace("**", "").split())
    assert " @" not in document
    assert [block.type for block in blocks].count("heading_open") == 1


def test_code_in_a_rule_stays_as_it_is_and_is_closed():
    document = with_rule("", Rule("abc", "Use `@a/<b>`:\n\n```sh\n# build\nmake"), [])

    assert document.endswith("- Use `@a/<b>`:\n\n  ```sh\n  # build\n  make\n  ```\n  <!-- afterword:abc -->\n")


def test_an_edit_in_the_file_wins_and_a_formatters_does_not_count():
    wrapped = "* Prices are in €,\n  never floats. <!-- afterword:abc -->\n"

    assert with_rule(wrapped, RULE, []) == wrapped
    assert with_rule(wrapped, Rule("abc", "Cents."), [RULE]) == "* Cents. <!-- afterword:abc -->\n"
    with pytest.raises(Invalid, match="edited in the file"):
        with_rule(wrapped.replace("never", "not"), Rule("abc", "Cents."), [RULE])
    with pytest.raises(Invalid, match="line 3 is never closed"):
        with_rule("# Shop\n\n<!-- to do\n", RULE, [])


def test_each_encoding_the_mode_and_a_link_are_kept(rule, promote):
    Path("CLAUDE.md").symlink_to(path := Path("rules.md"))
    for encoding, mark in [("utf-8", "\ufeff"), ("utf-16-le", "\ufeff"), ("utf-16-be", "\ufeff"), ("cp1252", "")]:
        before = f"{mark}# Café\r\n\r\nThe café’s menu is in French."
        path.write_bytes(before.encode(encoding))
        path.chmod(0o640)

        assert promote(rule, "--yes")[0] == 0

        added = f"\n\n{SECTION}".replace("abc", rule.id).replace("\n", "\r\n")
        assert path.read_bytes() == (before + added).encode(encoding)
        assert (path.stat().st_mode & 0o777, Path("CLAUDE.md").is_symlink()) == (0o640, True)


@pytest.mark.parametrize(
    ("files", "written", "has_note"),
    [
        ({}, "AGENTS.md", False),
        ({"CLAUDE.md": "Hello"}, "CLAUDE.md", False),
        ({"AGENTS.md": "Hello", "CLAUDE.md": "See `@AGENTS.md`"}, "AGENTS.md", True),
        ({"AGENTS.md": "Hello", "CLAUDE.md": "See @./AGENTS.md."}, "AGENTS.md", False),
        ({"AGENTS.md": "@CLAUDE.md", "CLAUDE.md": "Hello"}, "CLAUDE.md", False),
        ({"AGENTS.md": Path("CLAUDE.md"), "CLAUDE.md": "Hello"}, "CLAUDE.md", False),
    ],
)
def test_the_file_that_most_agents_read_is_chosen(rule, promote, files, written, has_note):
    for name, content in files.items():
        Path(name).symlink_to(content) if isinstance(content, Path) else Path(name).write_text(content)

    status, printed = promote(rule, "--yes")

    assert (status, holders(), "--to CLAUDE.md" in printed) == (0, [written], has_note)


def test_a_reworded_or_superseded_rule_is_replaced_wherever_it_was_written(inside, rule, promote):
    for name in ("AGENTS.md", "CLAUDE.md"):
        promote(rule, "--yes", "--to", name)
    inside.do(edit.edit, id=rule.id, text="Prices are cents.\nAll of them.")
    assert "+- Prices are cents." in promote(rule, "--yes")[1]
    assert "already" in promote(rule, "--yes")[1]

    later = inside.remember("Prices are decimals.", links=[{"type": "supersedes", "to": rule.id}])
    promote(later, "--yes")

    expected = f"## Standing rules\n\n- Prices are decimals. <!-- afterword:{later.id} -->\n"
    assert [Path(name).read_text() for name in ("AGENTS.md", "CLAUDE.md")] == [expected] * 2


def test_what_is_refused_has_a_way_out_and_writes_nothing(inside, rule, promote, tmp_path):
    inside.session("work").leave_a_task()
    inside.consolidate()
    archived = inside.do(edit.forget, id=inside.remember("Use floats.").id)
    foreign = inside.remember("Posts are markdown.", folder=repository(tmp_path / "blog"))
    for memory, way_out in [
        (propose(inside), "review --accept"),
        (archived, "afterword restore"),
        (inside.learned("session")[0], "afterword remember"),
        (foreign, "the project blog"),
    ]:
        status, printed = promote(memory, "--yes")
        assert (status, way_out in printed) == (1, True), printed
    assert '"written": false' in promote(rule, "--json")[1]
    assert not os.path.lexists("AGENTS.md")

    (outside := tmp_path / "outside.md").write_text("Mine.")
    Path("AGENTS.md").symlink_to(outside)
    for flags in ([], ["--to", ".git/config"], ["--to", "../outside.md"]):
        assert "not one of this repository's files" in promote(rule, "--yes", *flags)[1]
    assert outside.read_text() == "Mine."


def test_it_shows_the_change_and_takes_a_persons_yes(machine):
    id, path = machine.json("remember", TEXT)["id"], machine.repo / "AGENTS.md"
    path.write_text("# Shop \x1b[2J\n")

    assert "Only a person" in machine.error("promote", id, "--yes", env={"CODEX_THREAD_ID": "1"})
    assert "say --yes" in machine.error("promote", id, input=b"y\n")
    for answer, is_written in (("\r", False), ("y\r", True)):
        with Prompted(machine, "promote", id) as terminal:
            shown = terminal.answer(answer, "[y/N] ")
            assert terminal.process.wait() == 0
        assert (f"+- {TEXT}" in shown, "\x1b" in shown, TEXT in path.read_text()) == (True, False, is_written)
