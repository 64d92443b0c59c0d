"""Which handoff a session gets, and who may take it."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from afterword.episodes.ops import handoffs
from afterword.memories.ops import edit
from afterword.model.event import now

from tests.helpers.inside import section
from tests.helpers.machine import git

pytestmark = pytest.mark.contract

GOAL = "Finish the CSV export"


def test_a_new_session_is_offered_the_last_one_without_an_end_hook(inside):
    inside.session("first").leave_a_task()

    brief = inside.session("second", agent="codex").start()

    about, state = section(brief, "Handoff").splitlines()
    assert about == "Claude Code on branch main, last active just now (session first)."
    assert state.startswith("This work is open") and state.endswith("The agent stopped in the middle of its work.")
    assert section(brief, "Goal") == GOAL
    assert section(brief, "Still failing").startswith("- `pytest` (exit 1)")


def test_a_session_with_no_prompt_neither_uses_up_nor_replaces_it(inside):
    inside.session("first").leave_a_task()
    idle = inside.session("idle")
    idle.start()
    idle.prompt("/clear")
    idle.send("SessionEnd")
    inside.settle()

    assert "(session first)" in inside.session("third").start()


def test_of_many_sessions_at_once_one_gets_it_and_the_rest_are_told_who(inside):
    inside.session("first").leave_a_task()
    rivals = [inside.session(f"rival{number}") for number in range(8)]
    assert all(GOAL in rival.start() for rival in rivals)

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda rival: rival.prompt("Carry on"), rivals))

    [winner] = [rival.id for rival, answer in zip(rivals, answers, strict=True) if not answer]
    assert all(f"taken by Claude Code (session {winner}," in answer for answer in answers if answer)
    assert not any(rival.prompt("More") for rival in rivals)


def test_a_claim_and_an_offer_survive_a_rebuilt_index(inside):
    inside.session("first").leave_a_task()
    winner, loser = inside.session("winner"), inside.session("loser")
    winner.start()
    loser.start()
    winner.prompt("Carry on")
    inside.store.reindex()

    assert "session winner" in loser.prompt("Carry on")
    assert section(inside.do(handoffs.handoff, session="first").context, "Goal") == GOAL


def test_the_brief_command_claims_nothing(inside):
    inside.session("first").leave_a_task()
    assert GOAL in inside.brief()

    second = inside.session("second")
    assert "(session first)" in second.start()
    assert second.prompt("Carry on") == ""


def test_resume_gets_its_own_state_and_claims_nothing(inside):
    old = inside.session("old").leave_a_task("Rename the billing module")
    inside.session("other", wants_brief=False).leave_a_task("Add a dark theme")

    brief = old.start("resume")
    old.prompt("More")

    assert "## Where this session stands" in brief
    assert section(brief, "Goal") == "Rename the billing module"
    assert inside.store.session(inside.store.projects()[0].id, "other").takers == ()


def test_side_questions_do_not_bury_the_task(inside):
    inside.session("first").leave_a_task()
    for number in range(6):
        aside = inside.session(f"aside{number}", agent="codex")
        aside.start()
        aside.prompt(f"What does flag {number} of tar do?")
        aside.reply("It sets the block size.")

    brief = inside.session("last").start()

    assert section(brief, "Goal") == GOAL
    assert "(session first)" in section(brief, "Handoff")
    assert "`pytest`" in section(brief, "Still failing")
    assert "of tar" not in brief


def test_a_side_question_that_claimed_nothing_does_not_bury_it_either(inside):
    inside.session("first").leave_a_task()
    aside = inside.session("aside", wants_brief=False)
    assert aside.start() == aside.prompt("What does tar -b do?") == ""
    aside.reply("It sets the block size.")

    assert section(inside.session("last").start(), "Goal") == GOAL


def test_a_new_task_that_was_cut_off_before_its_first_edit_is_no_side_question(inside):
    inside.session("first").leave_a_task()
    second = inside.session("second")
    second.start()
    second.prompt("Can you add a dark theme?")
    second.tool("Read", file_path="theme.css")

    brief = inside.session("third").start()

    assert section(brief, "Goal") == "Can you add a dark theme?"
    assert GOAL in section(brief, "Other open work")


def test_any_session_that_only_reads_leaves_unfinished_work_in_front(inside):
    inside.session("first").leave_a_task()
    reader = inside.session("reader")
    reader.start()
    reader.prompt("walk me through the logging config")
    for number in range(12):
        reader.passes(f"cat {number}.py")
    reader.reply("It lives in logging.toml.")

    assert section(inside.session("third").start(), "Goal") == GOAL


def test_going_back_to_an_earlier_task_restores_its_goal_and_corrections(inside):
    inside.session("first").leave_a_task().prompt("No, don't use pandas.")
    for name, prompt, file in (
        ("second", "Add a dark theme", "theme.css"),
        ("third", "back to the export", "export.py"),
    ):
        session = inside.session(name)
        session.start()
        session.prompt(prompt)
        session.edit(file)
        session.reply("Edited.")

    brief = inside.session("last").start()

    assert section(brief, "Goal").startswith(f"{GOAL}\n")
    assert "No, don't use pandas." in brief


def test_a_session_that_resumes_learns_what_its_successor_did(inside):
    first = inside.session("first").leave_a_task()
    second = inside.session("second")
    second.start()
    second.prompt("Carry on, but don't use floats")
    second.edit("money.py")
    second.passes("pytest", "5 passed")
    second.reply("Fixed.")

    resumed = first.start("resume")
    first.prompt("commit it")
    first.reply("Committed.")

    assert "Another session has worked on this since" in resumed
    for brief in (resumed, inside.session("third").start()):
        assert section(brief, "Goal").splitlines()[0] == GOAL
        assert section(brief, "Files changed") == "`export.py`, `money.py`"
        assert "don't use floats" in brief
        assert "Still failing" not in brief


def test_a_task_on_another_branch_does_not_take_this_branchs_handoff_away(inside):
    inside.session("first").leave_a_task()
    git(inside.repo, "checkout", "-qb", "theme")
    second = inside.session("second")
    second.start()
    second.prompt("Add a dark theme")
    second.edit("theme.css")
    git(inside.repo, "checkout", "-q", "main")

    assert section(inside.session("third").start(), "Goal") == GOAL


def test_a_greeting_alone_is_no_handoff(inside):
    inside.session("first").prompt("hi")

    assert inside.session("second").start() == ""


def test_carrying_on_keeps_the_goal_and_the_corrections(inside):
    first = inside.session("first").leave_a_task()
    first.prompt("No, use the csv module instead.")
    second = inside.session("second")
    second.start()
    second.prompt("continue")
    second.edit("quoting.py")
    second.passes("uv run pytest -q", "5 passed")
    second.reply("Quoting is fixed.")

    brief = inside.session("third").start()

    assert section(brief, "Goal") == GOAL
    assert section(brief, "The user then said") == "- No, use the csv module instead."
    assert section(brief, "Files changed") == "`export.py`, `quoting.py`"
    assert "Still failing" not in brief


def test_a_new_task_carries_what_the_last_one_left_open(inside):
    inside.session("first").leave_a_task()
    second = inside.session("second")
    second.start()
    second.prompt("Add a dark theme")
    second.edit("theme.css")
    second.reply("The theme is in.")

    brief = inside.session("third").start()

    assert section(brief, "Goal") == "Add a dark theme"
    assert section(brief, "Other open work").startswith(f"- {GOAL} (just now, id ")


def test_work_after_a_claim_makes_a_new_handoff(inside):
    first = inside.session("first").leave_a_task()
    second = inside.session("second")
    second.start()
    second.prompt("Carry on")
    first.prompt("Also add a header row")

    assert "header row" in inside.session("third").start()


def test_the_own_branch_comes_before_newer_work(inside):
    inside.session("first").leave_a_task()
    git(inside.repo, "checkout", "-qb", "theme")
    inside.session("second", wants_brief=False).leave_a_task("Add a dark theme")
    assert section(inside.brief(), "Goal") == "Add a dark theme"

    git(inside.repo, "checkout", "-q", "main")

    assert section(inside.brief(), "Goal") == GOAL


def test_parallel_work_in_another_worktree_is_shown_but_not_taken(inside, tmp_path):
    inside.session("first").leave_a_task()
    git(inside.repo, "worktree", "add", "-qb", "theme", tmp_path / "theme")
    parallel = inside.session("parallel", folder=tmp_path / "theme")

    assert f"It worked in {inside.repo}." in parallel.start()
    parallel.prompt("Add a dark theme")

    assert "(session first)" in section(inside.session("third").start(), "Handoff")


def test_old_handoffs_expire(inside):
    inside.session("first", ago=timedelta(days=15)).leave_a_task()
    assert inside.brief() == ""

    inside.reopen(handoff_days=16)

    assert "15 days ago" in section(inside.brief(), "Handoff")


def test_a_forgotten_session_is_neither_offered_nor_found(inside):
    inside.session("first").leave_a_task()
    inside.settle()
    [page] = inside.search("CSV", type="session")

    inside.do(edit.forget, id=page.id)

    assert inside.brief() == ""
    assert inside.found("CSV") == []


def test_a_session_whose_start_was_missed_gets_the_brief_with_its_first_prompt(inside):
    inside.session("first").leave_a_task()
    second = inside.session("second")

    assert section(second.prompt("Carry on"), "Goal") == GOAL
    assert second.prompt("More") == ""


def test_what_no_hook_reports_is_read_from_the_transcript_but_only_for_captured_turns(inside, tmp_path):
    def record(role, content):
        fields = {"sessionId": "first", "cwd": str(inside.repo), "timestamp": now().isoformat()}
        return json.dumps({"type": role, "message": {"content": content}, **fields})

    transcript = tmp_path / "first.jsonl"
    inside.session("first").send("UserPromptSubmit", prompt=GOAL, transcript_path=str(transcript))
    refusal = "The user doesn't want to proceed. The user provided the following reason for the rejection: use pnpm"
    lines = [
        record("user", GOAL),
        record("assistant", [{"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "npm i"}}]),
        record("user", [{"type": "tool_result", "tool_use_id": "t1", "is_error": True, "content": refusal}]),
        record("user", "A prompt sent while capture was off"),
        record("assistant", [{"type": "text", "text": "A confidential answer"}]),
    ]
    transcript.write_text("\n".join(lines) + "\n")

    brief = inside.session("second").start()

    assert section(brief, "The latest conversation") == "- User, declining `npm i`: use pnpm"
    assert inside.found("confidential capture") == []
