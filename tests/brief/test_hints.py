"""Hints that quote what earlier sessions found."""

import json
import re
import subprocess
from datetime import timedelta

import pytest

from afterword.brief import ops
from afterword.brief.tools import BRIEF_TOOLS
from afterword.episodes.ops import episodes
from afterword.memories.ops import edit
from afterword.model.errors import NotFound
from afterword.model.event import Kind
from afterword.model.memory import AGENT
from afterword.model.speaker import amendment

SYMPTOM = "the invoice totals are a cent off for refunds in the ledger export"
CAUSE = "The invoice totals are a cent off because `ledger.py` rounds refunds as floats before the export sums them."
ERROR = "sqlite3.OperationalError: database table ledger_entries is locked"


def solve(inside, id="old", prompt=SYMPTOM, cause=CAUSE, **options):
    """Play a session that finds a cause and ends with thanks, and return the id of the reply with the cause."""
    session = inside.session(id, wants_brief=False, **options)
    session.prompt(prompt)
    session.edit("ledger.py")
    session.reply(cause)
    session.prompt("thx")
    session.reply("You're welcome!")
    return next(event.id for event in inside.events(id) if event.text == cause)


def do_other_work(inside, count=2):
    for number in range(count):
        session = inside.session(f"other{number}", wants_brief=False)
        session.prompt(f"add a logo{number} to the footer")
        session.edit(f"footer{number}.py")
        session.reply(f"The footer now shows the picture logo{number}.svg on every page of the shop.")


def new_session(inside, id="new", **options):
    do_other_work(inside)
    session = inside.session(id, **options)
    assert "rounds refunds" not in session.start()
    return session


def test_a_prompt_is_told_the_cause_once_with_its_date_and_id(inside):
    id = solve(inside)
    session = new_session(inside)

    assert re.search(rf"- \d{{4}}-\d\d-\d\d, id {id}: “{re.escape(CAUSE)}”\n", session.prompt(SYMPTOM))
    assert session.prompt(SYMPTOM) == ""


@pytest.mark.parametrize("prompt", ["translate the checkout page into French", "commit and push", "yes", "export"])
def test_an_unrelated_prompt_gets_nothing(inside, prompt):
    solve(inside)

    assert new_session(inside).prompt(prompt) == ""


@pytest.mark.parametrize(
    ("cause", "related", "unrelated"),
    [
        (
            "发票总额少了一分钱，原因是退款在导出账本之前按浮点数舍入，现在已经改为整数计算，问题不再出现。",
            "导出账本时发票总额又少了一分钱，退款好像不对",
            "请把结账页面翻译成法语，现在就改",
        ),
        (
            "請求書の合計金額がずれる原因は、返金を台帳へ出力する前に浮動小数点で丸めていたことでした。",
            "台帳を出力すると、返金のある請求書の合計金額がまたずれます",
            "決済画面をフランス語に翻訳していたことを確認してください",
        ),
        (
            "Die Rechnungssumme ist um einen Cent falsch, weil der Export die Erstattungen nicht als Ganzzahl rundet.",
            "Beim Export ist die Rechnungssumme mit Erstattungen wieder um einen Cent falsch",
            "Die Kasse ist nicht übersetzt, weil der Text um einen Absatz zu lang ist",
        ),
    ],
    ids=["Chinese", "Japanese", "German"],
)
def test_other_languages_get_hints_and_silence(inside, cause, related, unrelated):
    solve(inside, prompt=related, cause=cause)

    assert new_session(inside, "one").prompt(unrelated) == ""
    assert cause in new_session(inside, "two").prompt(related)


def test_a_hint_has_at_most_three_findings_in_1500_bytes(inside):
    for number in range(6):
        details = " ".join(f"详情{number}{each}" for each in range(90))
        solve(inside, f"old{number}", cause=f"{CAUSE} {details}")

    hint = new_session(inside).prompt(SYMPTOM)

    assert 1 <= hint.count(", id ") <= 3
    assert len(hint.encode()) <= 1500


def test_a_prompt_without_a_subject_takes_the_sessions(inside):
    solve(inside)
    session = new_session(inside)
    assert session.prompt("https://example.com/shop/issues/7") == ""
    session.reply(f"The report says that {SYMPTOM}. Shall I look into it?")

    assert CAUSE in session.prompt("yes")


def test_nothing_is_quoted_from_the_session_itself_or_its_brief(inside):
    solve(inside)
    assert inside.session("old").prompt(SYMPTOM).count("may bear on this") == 0

    session = inside.session("new")
    assert CAUSE in session.start()
    assert session.prompt(SYMPTOM) == ""


def test_a_forgotten_session_is_not_quoted(inside):
    solve(inside)
    inside.settle()
    page = inside.store.session(inside.events("old")[0].project, "old").page_id
    inside.do(edit.forget, id=page)

    assert new_session(inside).prompt(SYMPTOM) == ""


def test_a_turn_that_was_taken_back_is_not_quoted(inside):
    solve(inside)
    prompt = next(event for event in inside.events("old") if event.kind is Kind.PROMPT)
    inside.store.commit([amendment(prompt)], AGENT)

    assert new_session(inside).prompt(SYMPTOM) == ""


def test_a_finding_that_the_agent_retracted_is_not_quoted(inside):
    solve(inside)
    old = inside.session("old", wants_brief=False)
    old.prompt("it still happens")
    old.reply("I was wrong about the floats for refunds. The bank truncates its statement.")

    assert "rounds refunds" not in new_session(inside).prompt(SYMPTOM)


def test_an_isolated_role_is_not_told_another_roles_findings(inside):
    solve(inside, role="builder")

    assert new_session(inside, role="reviewer", isolated=True).prompt(SYMPTOM) == ""


def test_a_finding_says_that_a_later_session_edited_its_file(inside):
    solve(inside)
    later = inside.session("later", wants_brief=False)
    later.prompt("rename a variable")
    later.edit("ledger.py")

    assert f"{CAUSE}” `ledger.py` has changed since." in new_session(inside).prompt(SYMPTOM)


def test_a_finding_says_that_git_has_changed_its_file(inside):
    def commit(text):
        (inside.repo / "ledger.py").write_text(text)
        for arguments in (["add", "."], ["-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-qm", text]):
            subprocess.run(["git", *arguments], cwd=inside.repo, check=True)

    solve(inside, ago=timedelta(days=1))
    commit("the work itself")
    assert f"{CAUSE}”\n" in new_session(inside, "one").prompt(SYMPTOM)

    commit("something else")
    assert f"{CAUSE}” `ledger.py` has changed since." in new_session(inside, "two").prompt(SYMPTOM)


def test_a_wrong_hint_does_not_return(inside):
    id = solve(inside)

    for _ in range(2):
        assert inside.do(ops.forget_item, id=id, actor=AGENT).id == id
    inside.reopen()

    assert new_session(inside).prompt(SYMPTOM) == ""
    assert "rounds refunds" not in inside.session("new").edit("ledger.py")
    with pytest.raises(NotFound, match="is an event"):
        inside.do(ops.forget_item, id=inside.events("old")[0].id)


def test_an_agent_closes_an_episode(inside):
    inside.session("one").leave_a_task()
    [episode] = inside.do(episodes.list_episodes, open=True).episodes

    closed = inside.do(ops.forget_item, id=episode.id, status="done", actor=AGENT)

    assert BRIEF_TOOLS[0].show(closed) == f"Episode {episode.id} is done."
    assert inside.do(episodes.list_episodes, open=True).episodes == []


def test_a_failure_is_told_what_was_found_after_the_same_error(inside):
    found = "The table ledger_entries is locked because the fixture never closes its cursor, so I closed it."
    old = inside.session("old", wants_brief=False)
    old.prompt("run the migration")
    old.fails("python migrate.py", f"/home/a/db.py:12\n{ERROR}")
    old.reply(found)
    session = new_session(inside)
    session.prompt("seed the shop")

    assert session.fails("python seed.py", "sqlite3.OperationalError: no such table ledger_entries") == ""
    assert found in session.fails("python seed.py", f"/home/b/db.py:40\n{ERROR}")
    assert session.fails("python seed.py --again", ERROR) == ""


def test_an_error_that_any_failure_prints_brings_nothing(inside):
    error = 'shop:test: error: script "test" exited with code 1'
    old = inside.session("old", wants_brief=False)
    old.prompt("run the tests")
    old.fails("bun run test", error)
    old.reply("The shop's script exited because `cart.ts` imports a module that I had just deleted, so I restored it.")
    session = new_session(inside)
    session.prompt("seed the catalogue")

    assert session.fails("bun run test", error) == ""


def test_a_file_is_told_its_finding(inside):
    solve(inside)
    session = new_session(inside)
    session.prompt("rename a variable")

    assert CAUSE in session.passes("cat ledger.py")
    assert session.edit("ledger.py") == session.prompt(SYMPTOM) == ""


@pytest.mark.parametrize("has_transcript", [True, False])
def test_a_subagent_is_told_what_bears_on_its_task_once(inside, tmp_path, has_transcript):
    solve(inside)
    session = new_session(inside)
    transcript = str(tmp_path / "new.jsonl")
    session.send("UserPromptSubmit", prompt="tidy up" if has_transcript else SYMPTOM, transcript_path=transcript)
    if has_transcript:
        (folder := tmp_path / "new/subagents").mkdir(parents=True)
        (folder / "agent-a1.jsonl").write_text(json.dumps({"type": "user", "message": {"content": SYMPTOM}}) + "\n")

    def call(command):
        return session.send("PostToolUse", agent_id="a1", tool_name="Bash", tool_input={"command": command})

    assert CAUSE in call("ls")
    assert call("pwd") == ""


def test_the_threshold_is_a_setting(inside):
    solve(inside)
    inside.reopen(hint_threshold=2.0)

    assert new_session(inside).prompt(SYMPTOM) == ""
