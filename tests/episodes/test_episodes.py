"""Which turns make up an episode, when it is open, and what a person can do to it."""

import random
from datetime import timedelta

import msgspec
import pytest

from afterword.episodes.grouping import Grouping
from afterword.episodes.ops import episodes, files, handoffs
from afterword.memories.ops import edit
from afterword.model.errors import Invalid, NotFound
from afterword.model.memory import AGENT
from afterword.model.visibility import Visibility
from afterword.run import ops as run_ops
from afterword.sessions.turn_log import TurnLog

from tests.helpers.inside import section
from tests.helpers.machine import git, repository

GOAL = "Finish the CSV export"


def listed(inside, **arguments):
    return inside.do(episodes.list_episodes, **arguments).episodes


def states(inside, **arguments):
    return [(each.title, each.status) for each in listed(inside, **arguments)]


def finish(session, request, path, reply="Done."):
    session.prompt(request)
    session.edit(path)
    session.reply(reply)
    return session


def commit(session, subject):
    session.passes(f"git commit -am '{subject}'", f"[main 1a2b3c4] {subject}")


@pytest.mark.contract
def test_one_session_on_two_subjects_is_two_episodes(inside):
    agent = inside.session("one").leave_a_task()
    agent.tool("TodoWrite", todos=[{"content": "Quote commas", "status": "pending"}])
    agent.reply("Quoting is harder than it looked.")
    agent.prompt("Now give the settings page a dark theme")
    agent.edit("theme.css")

    brief = inside.brief()

    assert states(inside) == [("Now give the settings page a dark theme", "open"), (GOAL, "open")]
    assert section(brief, "Goal") == "Now give the settings page a dark theme"
    assert "Quote commas" not in brief and "Still failing" not in brief
    assert GOAL in section(brief, "Other open work")
    # The cut may be wrong, so the conversation goes back across it.
    assert "Quoting is harder" in section(brief, "The latest conversation")


@pytest.mark.parametrize(
    "follow_up",
    ["commit it", "also sort the columns alphabetically", "the export must quote its commas", "No, use semicolons"],
)
def test_a_follow_up_stays_in_its_episode(inside, follow_up):
    finish(finish(inside.session("one"), GOAL, "export.py"), follow_up, "columns.py")

    assert states(inside) == [(GOAL, "done")]


def test_a_question_on_the_side_stays_in_its_episode(inside):
    agent = inside.session("one").leave_a_task()
    agent.reply("Next I'll quote the commas.")
    agent.prompt("what does tar -b mean, by the way?")
    agent.reply("It sets the block size.")

    assert states(inside) == [(GOAL, "open")]
    assert "quote the commas" in section(inside.brief(), "Next step")


@pytest.mark.contract
def test_an_episode_follows_its_subject_across_agents_branches_and_worktrees(inside, tmp_path):
    inside.session("one").leave_a_task("Add a stats flag to the report command")
    for number in range(35):
        finish(inside.session(f"other{number}", wants_brief=False), f"Translate chapter{number}", f"{number}.po")
    git(inside.repo, "worktree", "add", "-qb", "stats", tmp_path / "stats")
    later = inside.session("two", agent="codex", folder=tmp_path / "stats", wants_brief=False)
    later.prompt("lets finish the stats flag")
    later.edit("stats.py")

    [episode] = listed(inside, open=True)

    assert (episode.sessions, episode.agents, episode.branch) == (["one", "two"], ["claude-code", "codex"], "stats")
    assert section(inside.brief(folder=tmp_path / "stats"), "Goal").startswith("Add a stats flag to the report")


def test_other_work_in_the_same_file_is_another_episode(inside):
    inside.session("one").leave_a_task()
    second = inside.session("two")
    second.start()
    finish(second, "Rename the logger module", "export.py")

    assert states(inside) == [("Rename the logger module", "done"), (GOAL, "open")]


def test_a_failure_that_passes_later_in_the_same_place_ends_its_episode(inside, tmp_path):
    inside.session("one").leave_a_task().reply("That is all for today.")
    git(inside.repo, "worktree", "add", "-qb", "theme", tmp_path / "theme")
    elsewhere = inside.session("two", folder=tmp_path / "theme", wants_brief=False)
    elsewhere.prompt("Add a dark theme")
    elsewhere.passes("pytest", "5 passed")
    assert (GOAL, "open") in states(inside)

    here = inside.session("three", wants_brief=False)
    here.prompt("Rename the logger module")
    here.passes("pytest", "5 passed")

    assert (GOAL, "done") in states(inside)


@pytest.mark.parametrize(
    ("reply", "is_committed", "status"),
    [
        ("Done.", False, "done"),
        ("Done. Want me to add a header row too?", False, "done"),
        ("Should empty fields be NULL?", False, "open"),
        ("Rows are exported. Still open: the header and the README.", False, "open"),
        ("Next steps:\n- push\n- open a pull request", True, "done"),
        ("Step 1 is done. Would you like me to continue with step 2?", True, "open"),
        ("Rows are exported. I haven't added the tests yet.", False, "open"),
        ("Progress:\n- [x] rows\n- [ ] loader", False, "open"),
        ("Nothing remains to be done.", False, "done"),
        ("Remaining: none.", False, "done"),
        ("I wrote the writer. Next, I wired it in.", False, "done"),
        ("The wizard now advances to the next step by itself.", False, "done"),
        ("I removed this comment:\nTODO: drop the users table", False, "done"),
        ("Upgraded:\n- Next\n- Tailwind 4", False, "done"),
        ("Phase one is in. Next I'll do the header.", True, "open"),
    ],
)
def test_the_last_reply_says_whether_work_is_left(inside, reply, is_committed, status):
    agent = inside.session("one")
    agent.prompt(GOAL)
    agent.edit("export.py")
    if is_committed:
        commit(agent, "Export rows")
    agent.reply(reply)
    agent.prompt("thanks")
    if not reply.endswith("?"):
        agent.reply("You're welcome!")

    assert states(inside) == [(GOAL, status)]


@pytest.mark.parametrize(
    ("prompt", "title"),
    [
        ("Implement the following plan:\n\n# Plan: Stream the export\n## Context\nIt is slow.", "Stream the export"),
        ("<system_instruction>You are in a launcher.</system_instruction>\nStream the export", "Stream the export"),
        ("/plugin:implement docs/plans/2026-01-05-stream-the-export.md", "Write rows as they come"),
        ("https://example.com/shop/pull/7", "Write rows as they come"),
        ("so I was thinking about " + "this and that " * 20, "Write rows as they come"),
    ],
)
def test_a_title_says_what_the_work_is_about(inside, prompt, title):
    agent = inside.session("one")
    agent.prompt(prompt)
    agent.edit("export.py")
    commit(agent, "Write rows as they come")
    inside.settle()

    assert [each.title for each in (*listed(inside), *inside.learned("session"))] == [title, title]


@pytest.mark.contract
def test_open_work_stays_open_after_the_brief_has_stopped_offering_it(inside):
    inside.session("one", ago=timedelta(days=90)).leave_a_task()
    finish(inside.session("two", ago=timedelta(days=3)), "Add a dark theme", "theme.css")

    [episode] = listed(inside, open=True)

    assert GOAL not in inside.brief()
    assert states(inside, since="7d") == [("Add a dark theme", "done")]
    assert section(inside.do(handoffs.handoff, session=episode.id).context, "Goal") == GOAL


@pytest.mark.contract
def test_what_a_person_does_to_an_episode_wins_and_survives_a_rebuild(inside):
    agent = inside.session("one").leave_a_task()
    [episode] = listed(inside)

    inside.do(episodes.change_episode, id=episode.id, status="dropped", title="Quoting\n ghp_" + "a1B2" * 9)
    agent.prompt("thanks")
    inside.store.reindex()

    [(title, status)] = states(inside)
    assert status == "dropped" and title.startswith("Quoting [") and b"a1B2a1B2" not in inside.stored()
    assert "was dropped" in inside.brief() and "Still failing" not in inside.brief()
    assert inside.found("dropped") == []

    inside.do(episodes.change_episode, id=episode.id, status="open")
    assert "`pytest`" in section(inside.brief(), "Still failing")


def test_later_work_ends_a_status_that_a_person_gave(inside):
    agent = inside.session("one").leave_a_task()
    inside.do(episodes.change_episode, id=listed(inside)[0].id, status="done")
    agent.edit("export.py")
    assert states(inside) == [(GOAL, "done")]

    agent.prompt("the export still drops rows")
    agent.edit("export.py")

    assert states(inside) == [(GOAL, "open")]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"id": "nothing", "status": "done"}, NotFound, "no episode 'nothing'"),
        ({"title": " \n"}, Invalid, "title is empty"),
        ({"title": "x" * 201}, Invalid, "200"),
        ({"status": "closed"}, Invalid, "status"),
        ({}, Invalid, "Nothing is to be changed"),
    ],
)
def test_a_change_that_cannot_be_made_says_why(inside, change, error, message):
    inside.session("one").leave_a_task()

    with pytest.raises(error, match=message):
        inside.do(episodes.change_episode, **{"id": listed(inside)[0].id, **change})


@pytest.mark.contract
def test_an_episode_is_as_private_as_its_sessions(inside, tmp_path):
    inside.session("one", role="coder").leave_a_task()
    inside.session("two", folder=repository(tmp_path / "blog")).leave_a_task("Write the launch post")
    inside.settle()
    project = inside.store.project("shop").id
    index = inside.services.handoffs.index

    def seen_by(visibility):
        return [
            each.title
            for each in index.of(inside.store.scoped_to(visibility), project, listed(inside)[0].started).episodes
        ]

    assert [each.project for each in listed(inside, all_projects=True, actor=AGENT)] == ["blog", "shop"]
    assert seen_by(Visibility("local", "coder")) == [GOAL]
    assert seen_by(Visibility("local", "reviewer")) == seen_by(Visibility("dana")) == []

    inside.do(edit.forget, id=inside.store.session(project, "one").page_id)
    assert listed(inside) == []


def play_at_random(inside, chance, between):
    """Play interleaved sessions, and call `between` after some of their steps."""
    subjects = ["CSV export quoting", "dark theme colours", "invoice rounding rules"]
    sessions = [inside.session(f"s{number}", wants_brief=False) for number in range(6)]
    for _ in range(120):
        number = chance.randrange(len(sessions))
        agent, subject = sessions[number], subjects[number % 3 if chance.random() < 0.95 else 0]
        path = f"{subject.split()[1]}.py"
        action, *arguments = chance.choice(
            [
                (agent.prompt, chance.choice([f"Rework the {subject}", "yes", "No, not like that"])),
                (agent.edit, path),
                (agent.fails, f"pytest {path}"),
                (agent.passes, f"pytest {path}", "3 passed"),
                (agent.reply, f"The {subject} break because `{path}` caches its result. Next I'll clear that."),
                (agent.reply, "Done."),
                (commit, agent, f"Fix the {subject}"),
            ]
        )
        action(*arguments)
        if chance.random() < 0.2:
            between()


@pytest.mark.contract
@pytest.mark.parametrize("seed", range(2))
def test_episodes_derived_step_by_step_are_those_of_a_rebuild(inside, seed):
    chance = random.Random(seed)
    play_at_random(inside, chance, lambda: chance.choice([inside.consolidate, inside.brief])())
    # An event that comes in late, as from a transcript.
    inside.session("s0", ago=timedelta(seconds=0.05)).reply("The cause was the cache.")

    def told():
        found = listed(inside)
        return found, [inside.do(handoffs.handoff, session=each.id).context for each in found]

    before = told()
    inside.store.reindex()
    assert len(before[0]) > 1 and told() == before

    inside.consolidate()
    inside.reopen()
    assert told() == before


@pytest.mark.contract
def test_a_stored_log_is_extended_without_reading_its_events_again(inside, monkeypatch):
    agent = inside.session("one").leave_a_task()
    inside.consolidate()
    inside.reopen()
    agent.reply("Quoting is half done.")
    added = []
    extend = TurnLog.extend
    monkeypatch.setattr(TurnLog, "extend", lambda log, events: (added.extend(events), extend(log, events)))

    assert "Quoting is half done." in inside.brief()
    assert [event.text for event in added] == ["Quoting is half done."]


def test_after_a_start_only_the_latest_segments_are_linked_again(inside, monkeypatch):
    monkeypatch.setattr("afterword.episodes.saved_links.MIN_LINKS_GAINED", 1)
    for number, goal in enumerate([GOAL, "continue", "Paint the login page green", "Go on with the CSV export"]):
        inside.session(f"session{number}").leave_a_task(goal)
    inside.consolidate()
    before = listed(inside)
    linked, place = [], Grouping._place
    monkeypatch.setattr(Grouping, "_place", lambda *given: linked.append(given[1].session) or place(*given))

    inside.reopen()
    assert (listed(inside), linked) == (before, [])

    inside.session("session2").prompt("And the signup page")
    inside.reopen()
    with_links = listed(inside)
    assert set(linked) == {"session2", "session3"}

    [file] = (inside.home.index / "links").iterdir()
    file.write_bytes(file.read_bytes()[:-3])
    inside.reopen()
    assert listed(inside) == with_links and "session0" in linked


def test_a_log_stays_small_however_long_its_turn_is(inside):
    agent = inside.session("one").leave_a_task()
    agent.reply("The export breaks because `quote()` is skipped, but only for the very first row of a file.")
    *opening, edited, failed, replied = inside.events("one")
    sizes = []
    for count in (600, 1200):
        log = TurnLog()
        log.extend(opening)
        for number in range(count):
            replace = msgspec.structs.replace
            log.extend(
                [replace(edited, files=(f"{number:05}.py",)), replace(failed, command=f"pytest t{number:05}"), replied]
            )
        sizes.append(len(msgspec.msgpack.encode(log)))

    assert sizes[1] < sizes[0] * 1.05


def test_a_plan_that_is_carried_out_in_a_fresh_session_joins_its_planning_and_no_other_work(inside):
    plan = "# Plan: Stream the CSV export\n## Context\nIt is slow."
    finish(inside.session("earlier"), GOAL, "export.py")
    planner = inside.session("planning")
    planner.prompt("Big downloads run out of memory")
    planner.tool("Write", file_path="/home/dev/.claude/plans/x.md", content=plan)
    planner.tool("ExitPlanMode", plan=plan)
    finish(inside.session("doing"), f"Implement the following plan:\n\n{plan}", "export.py")

    assert [(each.sessions, each.files) for each in listed(inside)] == [
        (["planning", "doing"], ["export.py"]),
        (["earlier"], ["export.py"]),
    ]
    assert states(inside)[0] == ("Stream the CSV export", "done")


@pytest.mark.contract
@pytest.mark.parametrize("revert", ["git checkout -- src/a.py", "git restore src", "git reset --hard"])
def test_a_file_that_was_reverted_is_not_tied_to_the_commit(inside, revert):
    agent = inside.session("one")
    agent.prompt(GOAL)
    agent.edit("src/a.py")
    agent.passes(revert)
    agent.edit("b.py")
    commit(agent, "Export rows")

    commits = [inside.do(files.file_history, path=path).changes[0].commit for path in ("src/a.py", "b.py")]

    assert commits == ["", "1a2b3c4 Export rows"]


@pytest.mark.parametrize("request_", ["continue where we left off", "mach weiter, wo wir aufgehört haben", "继续"])
def test_continuing_joins_the_open_work_whose_files_it_changes(inside, request_):
    inside.session("one").leave_a_task()
    finish(inside.session("two", wants_brief=False), "Fix the typo in the footer", "footer.html")
    third = inside.session("three")
    third.start()
    third.prompt(request_)
    third.edit("export.py")

    assert listed(inside)[0].sessions == ["one", "three"]


def test_continuing_does_not_revive_what_a_person_dropped(inside):
    inside.session("one").leave_a_task()
    inside.do(episodes.change_episode, id=listed(inside)[0].id, status="dropped")
    assert inside.do(run_ops.recent_work).sessions == []

    finish(inside.session("two"), "continue", "export.py")

    assert (GOAL, "dropped") in states(inside)


@pytest.mark.parametrize(("first", "second"), [("Fix issue #412", "Fix issue #977"), (GOAL, "Add a dark mode toggle")])
def test_finishing_other_work_on_the_same_branch_closes_nothing(inside, first, second):
    git(inside.repo, "checkout", "-qb", "work")
    agent = finish(inside.session("one"), first, "export.py", "Next I'll add the header.")
    finish(agent, second, "export.py" if "#" in second else "theme.css")

    assert states(inside) == [(second, "done"), (first, "open")]


@pytest.mark.parametrize("left", ["a step", "a failure"])
def test_committing_half_done_work_leaves_it_open(inside, left):
    agent = inside.session("one")
    agent.prompt(GOAL)
    agent.edit("export.py")
    if left == "a step":
        agent.tool("TodoWrite", todos=[{"content": "Quote commas", "status": "pending"}])
    else:
        agent.fails("pytest")
    agent.reply("Hm.")
    agent.prompt("commit what you have")
    commit(agent, "WIP")
    agent.reply("Committed.")

    assert states(inside) == [(GOAL, "open")]


def test_asking_what_is_left_closes_nothing(inside):
    finish(inside.session("one"), GOAL, "export.py", "Next I'll add the header.")
    asker = inside.session("two")
    asker.start()
    asker.prompt("what's left?")
    for command in ("git status", "git log", "git diff"):
        asker.passes(command)
    asker.reply("The header.")

    assert states(inside) == [(GOAL, "open")]
