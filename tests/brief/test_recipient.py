"""A brief or a hint leaves out what its agent has loaded, and minds the folder in which it works."""

import os
from pathlib import Path

import pytest

from afterword.importers.ops.bootstrap import bootstrap
from afterword.memories.promoted_rules import Rule, with_rule

from tests.helpers.inside import section
from tests.helpers.peer_data import write

RULE = "Never use floats for prices."
READERS = ("claude-code", "codex", "gemini", "droid")


def told_to(inside, words, folder=""):
    (inside.repo / folder).mkdir(exist_ok=True)
    sessions = (inside.session(f"s{next(inside.numbers)}", agent=name, folder=inside.repo / folder) for name in READERS)
    return {session.agent for session in sessions if words in session.start()}


@pytest.mark.parametrize(
    ("files", "folder", "loaded_by"),
    [
        ({"AGENTS.md": RULE}, "", {"claude-code", "codex"}),
        ({"AGENTS.md": RULE, "CLAUDE.md": "Be brief."}, "", {"codex"}),
        ({"AGENTS.md": RULE, "CLAUDE.md": "@AGENTS.md", "AGENTS.override.md": "Be brief."}, "", {"claude-code"}),
        ({"CLAUDE.md": "See @a/b.md", "a/b.md": "@c.md @b.md", "a/c.md": RULE}, "", {"claude-code"}),
        ({"CLAUDE.md": "`see @a.md `", "a.md": RULE}, "", set()),
        ({"CLAUDE.md": "@a.md", "GEMINI.md": "@a.md", "a.md": RULE}, "api", {"gemini"}),
        ({"api/GEMINI.md": RULE}, "api", {"gemini"}),
        ({"api/GEMINI.md": RULE}, "web", set()),
        ({"RULES.md": RULE, ".gemini/settings.json": {"context": {"fileName": ["RULES.md"]}}}, "", {"gemini"}),
        ({"~/.codex/AGENTS.md": RULE, "~/.claude/rules/a/b.md": RULE}, "", {"claude-code", "codex"}),
        ({".claude/rules/a.md": f"---\npaths: [web/**]\n---\n\n{RULE}"}, "", set()),
        ({"CLAUDE.md": RULE, ".claude/settings.json": {"claudeMdExcludes": ["**/CLAUDE.md"]}}, "", set()),
        ({"AGENTS.md": "Be brief. " * 4000 + RULE}, "", {"claude-code"}),
    ],
)
def test_a_rule_is_left_out_for_the_agents_that_load_it(inside, files, folder, loaded_by):
    inside.remember(RULE, pinned=bool(folder))
    for name, text in files.items():
        write(inside.repo / Path(name).expanduser(), text)

    assert told_to(inside, RULE, folder) == set(READERS) - loaded_by


@pytest.mark.parametrize(
    ("text", "is_told"),
    [
        ("# Style\r\n* Be brief\r\n* **Use** `tabs`\r\n  in Makefiles <!-- 12 -->\r\n", False),
        ("Be brief. Use tabs in Makefiles! Test it.", False),
        ("- Do not use tabs in Makefiles.", True),
        ("Use tabs in Makefiles only if you must.", True),
        ("<!--\n\nUse tabs in Makefiles.\n\n-->", True),
    ],
)
def test_only_a_whole_sentence_counts_as_the_rule(inside, text, is_told):
    inside.remember("Use tabs in Makefiles.")
    (inside.repo / "CLAUDE.md").write_bytes(text.encode("utf-8-sig"))

    assert ("Use tabs" in inside.session("one").start()) is is_told


def test_a_promoted_rule_is_left_out(inside):
    memory = inside.remember("Mark tests with @slow, and never use <b> tags.\n\nThey break the report.")
    assert "@slow" in inside.session("before").start()

    write(inside.repo / "CLAUDE.md", with_rule("# Shop\n", Rule(memory.id, memory.text), []))

    assert inside.session("after").start() == ""


def test_bootstraps_copy_of_a_rules_file_goes_to_the_agents_that_do_not_load_it(inside):
    write(inside.repo / "AGENTS.md", RULE)
    (inside.repo / "CLAUDE.md").symlink_to("AGENTS.md")
    inside.do(bootstrap)

    assert told_to(inside, "Rules for agents in AGENTS.md") == {"gemini", "droid"}
    (inside.repo / "AGENTS.md").write_text(RULE, "utf-16")
    assert told_to(inside, "Rules for agents in AGENTS.md") == set(READERS)


def test_a_hint_leaves_out_a_rule_unless_its_file_has_changed_since_the_start(inside):
    rule = "Prices in cart.py are never floats."
    os.utime(path := write(inside.repo / "CLAUDE.md", rule), (0, 0))
    sessions = [inside.session(id) for id in "abcd"]
    for session in sessions:
        session.start()
    inside.remember(rule)

    assert sessions[0].prompt("Make the prices in cart.py floats") + sessions[1].edit("cart.py") == ""
    os.utime(path, (2**32, 2**32))
    assert rule in sessions[2].prompt("Make the prices in cart.py floats") and rule in sessions[3].edit("cart.py")


def say(inside, folder, text):
    (inside.repo / folder).mkdir(exist_ok=True)
    session = inside.session(f"s{next(inside.numbers)}", folder=inside.repo / folder)
    session.start()
    session.folder = inside.repo / "elsewhere"  # The agent has changed folders.
    session.prompt(text)
    inside.settle()


def test_a_rule_that_says_here_is_shown_with_its_folder_and_does_not_lead_in_another(inside):
    say(inside, "api", "Always use type hints here.")
    say(inside, "web", "Never use default exports here.")
    say(inside, "web", "Never push to main.")
    say(inside, "", "Always write docstrings here.")

    brief = inside.session("new", folder=inside.repo / "api").start()

    rules = sorted(line.partition(" (")[0] for line in section(brief, "The user's preferences").splitlines())
    assert rules == [
        "- Always write docstrings here.",
        "- Never push to main.",
        "- Said in `api/`: Always use type hints here.",
    ]
    assert section(brief, "For other folders than this session's").startswith("- Said in `web/`: Never use default")
    assert "Said in `web/`" in section(inside.brief(), "The user's preferences")

    say(inside, "api", "Never use default exports here.")
    brief = inside.brief(folder=inside.repo / "api")
    assert "Said in `api/` and `web/`: Never" in section(brief, "The user's preferences")


def test_a_rule_for_one_folder_ends_none_for_another(inside):
    say(inside, "api", "Always use npm here. Always use default exports here.")
    say(inside, "web", "Always use pnpm here. Never use default exports here.")
    assert [each.status for each in inside.learned("preference")] == ["active"] * 4

    say(inside, "web", "Always use yarn here.")
    assert [each.text for each in inside.learned("preference") if each.status != "active"] == ["Always use pnpm here."]
