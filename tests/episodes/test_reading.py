"""The timeline, an episode's details, and what a person can do with a finding."""

import json
from datetime import timedelta

import pytest

from afterword.brief.ops import forget_item
from afterword.capture.ops.events import add_events
from afterword.episodes.index import EpisodeIndex
from afterword.episodes.ops.episodes import change_episode, list_episodes
from afterword.episodes.ops.findings import pin_finding, share_finding, unpin_finding, unshare_finding
from afterword.episodes.ops.read import overview, read_episode
from afterword.importers.ops.import_ import import_file
from afterword.memories.ops.browse import list_memories
from afterword.memories.ops.edit import edit
from afterword.model.errors import Forbidden, Invalid, NotFound
from afterword.model.event import now
from afterword.model.memory import AGENT, Origin, Scope
from afterword.projects.ops.projects import list_projects
from afterword.purge.ops import purge
from afterword.sessions.ops.browse import list_sessions, read_session
from afterword.told.ops.dismissals import dismiss, undo_dismissal

from tests.helpers.inside import section
from tests.helpers.machine import repository

CAUSE = "The cause is that `round()` in refunds.py rounds halves to even, so 500.5 becomes 500."
REASON = "I chose `math.ceil` because the terms of sale promise that a half cent goes to the customer."
GOAL = "Partial refunds are off by a cent, as Marguerite reported"


def work_on(inside, subject, *, days=0.0, session="", **options):
    player = inside.session(session or subject, ago=timedelta(days=days), **options)
    player.prompt(f"Rewrite {subject} {subject}ing")
    player.edit(f"{subject}.py")
    player.reply("Done.")
    return player


def find_the_cause(inside):
    player = inside.session("refunds")
    player.prompt(GOAL)
    player.edit("refunds.py")
    player.fails("pytest")
    player.reply(f"{CAUSE}\n\n{REASON}")
    return inside.do(list_episodes).episodes[0].id


def findings_of(inside, episode, **arguments):
    return [each for source in inside.do(read_episode, id=episode, **arguments).sources for each in source.findings]


def subjects(inside, **arguments):
    return [each.title.split()[1] for each in inside.do(list_episodes, **arguments).episodes]


@pytest.mark.contract
def test_the_timeline_is_filtered_and_paged_across_projects(inside, tmp_path):
    blog = repository(tmp_path / "blog")
    work_on(inside, "invoice", days=20)
    work_on(inside, "basket", days=9, agent="codex")
    work_on(inside, "comment", days=8, folder=blog)
    work_on(inside, "coupon", days=2).fails("pytest")
    work_on(inside, "invoice", days=1)

    assert subjects(inside) == ["invoice", "coupon", "basket"]
    assert subjects(inside, all_projects=True, since="10d", until="7d") == ["comment", "basket"]
    assert subjects(inside, agent="Codex") == ["basket"]
    assert subjects(inside, status="open") == subjects(inside, words="COUPON.py rewrite") == ["coupon"]
    assert subjects(inside, session="basket") == ["basket"]
    [resumed] = inside.do(list_episodes, until="15d").episodes
    assert ((now() - resumed.active).days, (now() - resumed.last_active).days) == (20, 1)
    pages, after = [], ""
    while not pages or after:
        found = inside.do(list_episodes, all_projects=True, limit=2, after=after, count=False)
        pages.append([each.title.split()[1] for each in found.episodes])
        after = found.next
    assert pages == [["invoice", "coupon"], ["comment", "basket"]]
    with pytest.raises(Invalid, match="no cursor"):
        inside.do(list_episodes, after="yesterday")


def test_pages_lose_no_episode_of_the_same_instant(inside):
    time = now().isoformat()
    names = ["invoice", "basket", "coupon", "payout", "receipt"]
    prompts = [{"id": name, "session": name, "text": f"Rewrite {name} {name}ing"} for name in names]
    inside.do(add_events, events=[{**each, "kind": "prompt", "time": time} for each in prompts])

    seen, after = [], ""
    for _ in names:
        found = inside.do(list_episodes, limit=1, after=after)
        seen, after = [*seen, *(each.sessions[0] for each in found.episodes)], found.next
    assert (sorted(seen), after) == (sorted(names), "")


def test_a_page_of_the_timeline_groups_no_project_whose_work_is_all_older(inside, tmp_path, monkeypatch):
    work_on(inside, "comment", days=8, folder=repository(tmp_path / "blog"))
    work_on(inside, "basket", days=2)
    work_on(inside, "coupon", days=1)
    grouped, group = [], EpisodeIndex.of
    monkeypatch.setattr(EpisodeIndex, "of", lambda *given: grouped.append(given[2]) or group(*given))

    assert subjects(inside, all_projects=True, limit=1, count=False) == ["coupon"]
    assert grouped == [inside.store.project("shop").id]


def test_a_goal_comes_with_the_correction_that_took_it_back(inside):
    player = inside.session("cache")
    player.prompt("Cache the prices in Redis")
    player.edit("cache.py")
    player.prompt("No, don't use Redis. Keep them in memory.")
    player.fails("pytest")

    [work] = inside.do(overview).open
    assert work.progress.goal.text == "Cache the prices in Redis"
    assert [(each.text, each.is_correction) for each in work.progress.messages] == [
        ("No, don't use Redis. Keep them in memory.", True)
    ]
    assert [each.command for each in work.progress.failing] == ["pytest"]
    inside.do(change_episode, id=work.episode.id, status="dropped")
    after = inside.do(overview)
    assert (after.open, [each.id for each in after.finished]) == ([], [work.episode.id])


def test_a_projects_count_of_memories_is_that_of_its_list(inside):
    work_on(inside, "basket")
    inside.remember("Prices are integer cents.")
    inside.consolidate()

    assert inside.do(list_projects).projects[0].memories == len(inside.do(list_memories).memories) == 1


@pytest.mark.contract
def test_a_pinned_finding_is_in_each_brief_as_the_agents_words_until_it_is_unpinned(inside):
    episode = find_the_cause(inside)
    cause, reason = findings_of(inside, episode)
    assert (cause.text, reason.text) == (CAUSE, REASON)

    pinned = inside.do(pin_finding, id=reason.id)

    assert inside.do(pin_finding, id=reason.id) == pinned
    memory = inside.store.memory(pinned.pinned)
    assert (memory.origin, memory.scope, memory.version) == (Origin.AGENT, Scope.PERSONAL, 1)
    told = section(inside.brief(), "Pinned")
    assert REASON in told and "a reply by Claude Code" in told and "from an agent" in told and CAUSE not in told
    assert [each.pinned for each in findings_of(inside, episode, findings=0)] == [memory.id]
    assert inside.do(unpin_finding, id=reason.id).pinned == ""
    assert "## Pinned" not in inside.brief()
    assert inside.do(pin_finding, id=reason.id) == pinned
    inside.do(edit, id=memory.id, pinned=False)
    assert findings_of(inside, episode) == [cause, reason]


def test_a_finding_that_is_marked_wrong_is_no_longer_pinned_or_shared(inside):
    episode = find_the_cause(inside)
    [source] = inside.do(read_episode, id=episode).sources
    cause = source.findings[0]
    inside.do(pin_finding, id=cause.id)
    inside.do(share_finding, id=cause.id)
    assert inside.brief().count("Quoted from") == 1

    inside.do(dismiss, id=cause.id, reason="wrong")

    assert CAUSE not in inside.brief()
    details = inside.do(read_episode, id=episode)
    assert [(each.dismissed, each.findings) for each in details.sources] == [("wrong", source.findings)]
    assert details.progress.last_reply == ""
    with pytest.raises(Invalid, match="marked as wrong"):
        inside.do(pin_finding, id=cause.id)
    inside.do(undo_dismissal, id=source.event)
    assert inside.do(pin_finding, id=cause.id).pinned


def test_only_a_person_pins_or_shares_and_only_what_an_agent_wrote(inside):
    episode = find_the_cause(inside)
    cause, _ = findings_of(inside, episode)

    for operation in (pin_finding, unpin_finding, share_finding, unshare_finding):
        with pytest.raises(Forbidden, match="Only a person"):
            inside.do(operation, id=cause.id, actor=AGENT)
    for id in ("", ".", f"{episode}.0000", f"{cause.id}x"):
        with pytest.raises(NotFound, match="episodes show"):
            inside.do(pin_finding, id=id)


def test_the_start_of_a_findings_id_names_it_and_forget_takes_it_too(inside):
    cause, _ = findings_of(inside, find_the_cause(inside))
    event, hash = cause.id.split(".")

    with pytest.raises(Invalid, match=f"(?s)Several ids.*{cause.id}"):
        inside.do(pin_finding, id=event[:6])
    assert inside.do(pin_finding, id=f"{event[:6]}.{hash}").text == CAUSE
    inside.do(forget_item, id=cause.id)
    assert CAUSE not in inside.brief()


def test_the_last_plan_is_the_first_finding_to_be_shown(inside):
    player = inside.session("planning")
    player.prompt(GOAL)
    player.reply(f"{CAUSE} {REASON}")
    player.prompt("No, plan it another way")
    player.tool("ExitPlanMode", plan="# Keep half cents\n\nStore each amount in tenths of a cent.")

    [source] = inside.do(read_episode, id=inside.do(list_episodes).episodes[0].id, findings=1).sources

    assert (source.kind, source.outcome) == ("plan", "ok")
    assert "Quoted from a plan" in inside.store.memory(inside.do(pin_finding, id=source.findings[0].id).pinned).text


def test_a_teammate_gets_a_shared_finding_and_nothing_else_of_its_session(server):
    ann, bob = server.machine(server.user("ann")), server.machine(server.user("bob"))
    cause, reason = findings_of(ann, find_the_cause(ann))
    ann.do(pin_finding, id=reason.id)
    shared = ann.do(share_finding, id=cause.id).shared
    ann.exchange()
    bob.exchange()

    assert f"{CAUSE}\n" in bob.brief() and "from an agent of ann's" in bob.brief()
    assert "## Pinned" not in bob.brief()
    assert b"Marguerite" not in bob.stored() and b"terms of sale" not in bob.stored()
    with pytest.raises(NotFound):
        bob.do(pin_finding, id=cause.id)
    ann.do(unshare_finding, id=cause.id)
    ann.exchange()
    bob.exchange()
    assert CAUSE not in bob.brief() and bob.store.memory(shared).status == "archived"


def test_purging_a_session_takes_what_quotes_it(inside):
    cause, reason = findings_of(inside, find_the_cause(inside))
    inside.do(pin_finding, id=cause.id)
    inside.do(share_finding, id=reason.id)

    inside.do(purge, what="session", session="refunds")

    assert b"rounds halves" not in inside.stored() and b"terms of sale" not in inside.stored()


@pytest.mark.contract
def test_a_part_of_a_long_session_is_found_by_an_event_and_knows_all_its_failures(inside):
    player = inside.session("long")
    for position in range(30):
        {0: player.prompt, 20: player.prompt, 27: player.fails}.get(position, player.passes)(f"make step{position}")
    ids = [each.id for each in inside.do(read_session, session="long").events]

    for position, offset in ((1, 0), (15, 10), (29, 20)):
        found = inside.do(read_session, session="long", around=ids[position], limit=10)
        assert (found.offset, [each.id for each in found.events]) == (offset, ids[offset : offset + 10])
        assert (found.turns, found.failures) == ([0, 20], [27])
    assert inside.do(read_session, session="long", around="gone", limit=10).offset == 0


@pytest.mark.parametrize(("prompt", "stored"), [("Warmup", 0), ("Find the tests", 2)])
def test_a_subagents_exchange_alone_is_no_session_and_a_warmup_is_not_stored(inside, tmp_path, prompt, stored):
    common = {"sessionId": "stub", "cwd": str(inside.repo), "isSidechain": True, "agentId": "a1"}
    reply = [{"type": "text", "text": "Ready to search."}]
    records = [
        {**common, "type": "user", "uuid": "1", "parentUuid": None, "message": {"content": prompt}},
        {**common, "type": "assistant", "uuid": "2", "parentUuid": "1", "message": {"content": reply}},
    ]
    (path := tmp_path / "agent-a1.jsonl").write_text("\n".join(map(json.dumps, records)))
    work_on(inside, "basket")

    assert inside.do(import_file, path=str(path)).added == stored
    assert [each.id for each in inside.do(list_sessions).sessions] == ["basket"]
    assert inside.do(list_projects).projects[0].sessions == 1


def test_a_stored_session_in_which_only_a_subagent_ran_tools_is_not_listed(inside):
    inside.session("stub").send("PostToolUse", agent_id="a1", tool_name="Grep", tool_input={"pattern": "x"})
    inside.session("own").tool("Grep", pattern="x")

    assert inside.events("stub")
    assert [each.id for each in inside.do(list_sessions).sessions] == ["own"]
