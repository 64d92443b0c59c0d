"""Machines that share a project with its home, by relay or by `sync`."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from afterword.access.ops import grants, users
from afterword.admin.ops import status as status_ops
from afterword.board.ops import tasks
from afterword.episodes.ops import handoffs
from afterword.memories.ops import edit, lint, read, slots
from afterword.model.audit import AuditQuery
from afterword.model.errors import Forbidden, Invalid, NotFound, Unavailable
from afterword.model.memory import Actor, Origin
from afterword.model.session import Claim, Offer
from afterword.sharing.ops import share
from afterword.sharing.protocol import fingerprint
from afterword.sharing.remotes import Remote

from tests.helpers.hosted import Hosted
from tests.helpers.inside import section
from tests.helpers.machine import Rest, repository, stored_bytes
from tests.helpers.relays import texts

pytestmark = pytest.mark.contract


def learn_a_lesson(machine, session="one"):
    player = machine.session(session)
    player.start()
    player.prompt("Always use narwhal instead of npm. Run the report.")
    player.fails("python3 tools/report.py", "ModuleNotFoundError: No module named 'app'")
    player.passes("python3 -m tools.report")
    return player


def test_a_teammate_gets_the_lesson_and_nothing_personal(pair):
    hers, his, _ = pair
    learn_a_lesson(hers)
    hers.exchange(), his.exchange()

    player = his.session("his")
    brief = player.start()
    hint = player.fails("python3 tools/report.py", "ModuleNotFoundError: No module named 'app'")

    assert "`python3 -m tools.report` worked instead" in hint and "from captured events of alice's" in hint
    assert "The port is 5432. (fact from alice," in brief and "## Handoff" not in brief
    assert b"narwhal" not in stored_bytes(his.home)


def test_two_who_learn_the_same_lesson_have_it_once(server, alice):
    hers, his = server.machine(alice, share=False), server.machine(server.user("bob"), share=False)
    for number, machine in enumerate((hers, his, hers, his)):
        learn_a_lesson(machine, f"session {number}")
        machine.consolidate()
        machine.do(share.share)
    hers.exchange(), his.exchange()

    for store in (hers, his, server):
        assert [status for _, status in texts(store, "lesson")].count("active") == 1
    assert [texts(machine, "preference") for machine in (hers, his)] == [
        [("Always use narwhal instead of npm.", "active")]
    ] * 2
    assert hers.do(status_ops.status).warnings == his.do(status_ops.status).warnings == []


def test_only_a_project_that_is_shared_goes_anywhere(server, alice):
    hers = server.machine(alice)
    diary = repository(hers.repo.with_name("diary"))
    hers.session("one", folder=diary).leave_a_task("Write about the narwhal")
    hers.remember("The narwhal is private.", folder=diary)
    hers.remember("The walrus is shared.")
    hers.exchange()
    hers.do(share.unshare)
    hers.remember("The narwhal came after.")

    assert hers.services.relay.shared() == [] and not hers.services.relay.work()
    assert b"walrus" in server.stored() and b"narwhal" not in server.stored()


def test_the_laptop_resumes_what_the_desktop_left(server, alice):
    desktop, laptop = server.machine(alice), server.machine(alice)
    desktop.session("desk").leave_a_task("Always use pnpm. Finish the CSV export")
    desktop.exchange(), laptop.exchange()

    player = laptop.session("lap")
    brief = player.start()
    player.prompt("Carry on")
    player.edit("import.py")
    laptop.exchange(), desktop.exchange()

    assert "Finish the CSV export" in section(brief, "Goal") and "Always use pnpm. (preference from the user" in brief
    assert section(desktop.brief(), "Files changed") == "`export.py`, `import.py`"
    assert [len(each.learned("session")) for each in (desktop, laptop, server)] == [2, 2, 2]
    assert [each.store.counts().events for each in (desktop, laptop, server)] == [7, 7, 7]


def test_a_brief_from_an_old_cache_is_made_good_with_the_first_prompt(server, alice):
    desktop, laptop = server.machine(alice), server.machine(alice)
    desktop.session("desk").leave_a_task()
    desktop.exchange()
    player = laptop.session("lap")
    assert player.start() == ""
    laptop.exchange()

    assert "Finish the CSV export" in section(player.prompt("Carry on"), "Goal")
    assert laptop.store.session(laptop.store.project("shop").id, "lap").continues == "desk"
    assert player.prompt("And the import") == ""


def test_the_home_decides_between_two_machines_claims_and_the_loser_is_told(server, alice):
    desktop, laptop = server.machine(alice), server.machine(alice)
    desktop.session("first").leave_a_task()
    desktop.exchange(), laptop.exchange()
    winner, loser = desktop.session("winner"), laptop.session("loser")
    for player in (winner, loser):
        player.start()
        assert player.prompt("Carry on") == ""
    desktop.exchange(), laptop.exchange(), desktop.exchange()

    assert "has been taken by Claude Code (session winner" in loser.passes("ls")
    assert (loser.passes("ls"), winner.passes("ls")) == ("", "")
    for each in (desktop, laptop, server):
        each.store.reindex()
        project = each.store.project("shop").id
        assert [taker.session for taker in each.store.session(project, "first").takers] == ["winner"]
        assert each.store.session(project, "loser").continues == ""


def test_of_fifty_racing_claims_on_a_handoff_one_wins(server, alice):
    sessions = ["first", *map(str, range(50))]
    alice.post(
        "/v1/events",
        events=[{"id": id, "project": "shop", "session": id, "kind": "prompt", "text": "Go"} for id in sessions],
    )
    project = server.store.project("shop").id

    def claim(session):
        parcel = {"claims": [Claim(project, session, Offer("first", 0), granted=True)]}
        reply = Remote(server.url, alice.token).call("POST", "/v1/sync", {"project": project, "parcel": parcel}, dict)
        return {each["session"] for each in reply["claims"]}

    with ThreadPoolExecutor(50) as pool:
        told = list(pool.map(claim, sessions[1:]))

    [taker] = server.store.session(project, "first").takers
    assert told == [{taker.session}] * 50


def test_a_handoff_is_given_to_one_teammate_and_taken_once(server, pair):
    hers, his, _ = pair
    carol = server.machine(server.user("carol"))
    player = hers.session("hers").leave_a_task()
    player.tool("Grep", "the narwhal is only in a raw event", pattern="x")
    with pytest.raises(NotFound, match=r"There is no user 'bobb'. The users are: alice, bob, carol."):
        hers.do(handoffs.give, to="bobb")
    given = hers.do(handoffs.give, to="bob")
    his.exchange(), carol.exchange()

    first, second = his.session("first"), his.session("second")
    for brief in (first.start(), second.start()):
        assert "## Handoff from alice\nalice gave it to the user just now" in brief
        assert "### Goal\nFinish the CSV export" in brief and "`pytest`" in brief
    assert first.prompt("Carry on") == ""
    assert "has been taken by session first" in second.prompt("Carry on")
    his.exchange()

    assert "Handoff from" not in his.session("third").start()
    assert "Finish the CSV export" in his.do(handoffs.handoff, session=given.id).context
    assert server.store.audit(AuditQuery(action="gift"))[0].detail == "a handoff from alice, taken by bob"
    assert b"narwhal" not in stored_bytes(his.home) and b"CSV" not in stored_bytes(carol.home)


def test_offline_all_goes_on_and_later_arrives_once(server, pair):
    hers, his, _ = pair
    server.stop()
    learn_a_lesson(his)
    his.remember("The otter is new.")
    with pytest.raises(Unavailable):
        his.exchange()
    status = his.do(status_ops.status)
    assert "The port is 5432." in his.session("next").start()
    assert "did not answer" in status.warnings[0] and status.shared[0].waiting + status.shared[1].waiting == 8
    his.reopen()
    server.start()

    his.exchange()
    shutil.rmtree(his.home.index / "relay")
    journal = list(server.store.entries())
    his.exchange()

    assert list(server.store.entries()) == journal
    assert server.store.counts().events == his.store.counts().events == 5
    assert (his.do(status_ops.status).warnings, sum(each.waiting for each in his.do(status_ops.status).shared)) == (
        [],
        0,
    )
    hers.exchange()
    assert hers.found("otter") == ["The otter is new."]


def test_a_reply_that_is_lost_doubles_nothing_and_undoes_nothing(server, pair, monkeypatch):
    hers, his, memory = pair
    hers.do(edit.edit, id=memory.id, text="The port is 6543.")
    hers.session("one").leave_a_task()
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        call = Remote.call
        patch.setattr(Remote, "call", lambda *given, **options: call(*given, **options) and _drop())
        hers.exchange()
    his.exchange()
    his.do(edit.restore, id=memory.id, version=1)
    his.exchange()

    assert hers.exchange().conflicts == {}
    assert texts(hers) == texts(server) == [("The port is 5432.", "active")]
    assert server.store.counts().events == 4


def _drop():
    raise Unavailable("The link went down.")


def test_edits_and_archivals_travel_both_ways(pair):
    hers, his, memory = pair
    page = his.page(his.fresh(memory))
    page.write_text(page.read_text().replace("5432", "6543"))
    his.rescan()
    hers.do(edit.edit, id=memory.id, importance=0.9)
    his.exchange(), hers.exchange(), his.exchange()
    assert {(each.fresh(memory).text, each.fresh(memory).importance) for each in (hers, his)} == {
        ("The port is 6543.", 0.9)
    }
    assert [each.user for each in his.store.versions(memory.id)] == ["alice", "local", "alice"]

    hers.rescan()
    hers.page(hers.fresh(memory)).unlink()
    hers.rescan()
    hers.exchange(), his.exchange()

    assert texts(his) == texts(hers) == [("The port is 6543.", "archived")]


def test_concurrent_edits_become_a_conflict_that_both_see(pair):
    hers, his, memory = pair
    for machine, port in ((hers, 1111), (his, 2222)):
        machine.do(edit.edit, id=memory.id, text=f"The port is {port}.")
    hers.exchange()
    [(id, told)] = his.exchange().conflicts.items()
    hers.exchange()

    assert id == memory.id and told in his.do(status_ops.status).warnings[0]
    for machine in (hers, his):
        assert texts(machine) == [("The port is 1111.", "active"), ("The port is 2222.", "active")]
        assert {each.kind for each in machine.do(lint.lint).findings} == {"contradiction"}
        assert "contradicts it." in machine.brief()


@pytest.mark.parametrize("archived_first", [True, False])
def test_an_archival_does_not_swallow_an_edit(pair, archived_first):
    hers, his, memory = pair
    hers.do(edit.forget, id=memory.id)
    his.do(edit.edit, id=memory.id, text="The port is 2222.")
    first, second = (hers, his) if archived_first else (his, hers)
    first.exchange()

    assert list(second.exchange().conflicts) == [memory.id]
    first.exchange()
    assert hers.found("port") == his.found("port") == ["The port is 2222."]


def test_text_that_was_written_as_personal_is_not_shared_by_a_merge(pair):
    hers, his, memory = pair
    page = his.page(his.fresh(memory))
    page.write_text(page.read_text().replace("scope: project", "scope: personal") + "The narwhal told me.\n")
    his.rescan()

    assert "kept as memory" in his.exchange().conflicts[memory.id]
    hers.exchange()
    assert b"narwhal" not in stored_bytes(hers.home)
    assert {(each.scope, "narwhal" in each.text) for each in his.learned("fact")} == {
        ("project", False),
        ("personal", True),
    }


def test_an_edit_is_kept_though_afterword_wrote_a_later_version(pair):
    hers, his, memory = pair
    for machine, port in ((hers, 1111), (his, 2222)):
        machine.do(edit.edit, id=memory.id, text=f"The port is {port}.")
    his.store.commit([his.fresh(memory).revised(confidence=0.5)], Actor("local", Origin.TOOL))
    hers.exchange()

    assert list(his.exchange().conflicts) == [memory.id]


def test_a_project_with_open_tasks_is_not_shared(server, alice):
    hers = server.machine(alice, share=False)
    hers.do(tasks.add_task, title="Mend the export")

    with pytest.raises(Invalid, match="shop has open tasks"):
        hers.do(share.share)


def test_a_slot_that_two_made_at_once_keeps_both_texts(pair):
    hers, his, _ = pair
    for machine, text in ((hers, "Ship the export."), (his, "Ship the import.")):
        machine.do(slots.write_slot, name="focus", text=text)
    hers.exchange(), his.exchange()

    assert [each.text for each in his.do(slots.list_slots).slots] == ["Ship the export."]
    assert his.found("import")[0] == "Ship the import."


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(st.booleans(), st.sampled_from(["edit", "edit", "forget", "restore", "weigh", "exchange"])),
        min_size=4,
        max_size=12,
    )
)
def test_whatever_two_do_they_end_up_alike_and_each_ones_last_words_are_kept(server, pair, steps):
    hers, his, _ = pair
    memory = hers.remember(f"Shelf {next(hers.numbers)} is new.")
    hers.exchange(), his.exchange()
    written = []
    for is_hers, step in steps:
        machine, number = hers if is_hers else his, next(hers.numbers)
        if step == "exchange":
            machine.exchange()
            written = [(who, text, is_sent or who is machine) for who, text, is_sent in written]
        elif step == "edit":
            machine.do(edit.edit, id=memory.id, text=(text := f"Shelf {number} is blue."))
            written = [each for each in written if each[2] or each[0] is not machine] + [(machine, text, False)]
        elif step == "weigh":
            machine.do(edit.edit, id=memory.id, importance=number % 10 / 10)
        else:
            machine.do(edit.forget if step == "forget" else edit.restore, id=memory.id)
    hers.exchange(), his.exchange(), hers.exchange()

    assert len({frozenset(map(fingerprint, each.learned("fact"))) for each in (hers, his, server)}) == 1
    at_home = {version.memory.text for each in server.learned("fact") for version in server.store.versions(each.id)}
    assert {text for _, text, _ in written} <= at_home


@pytest.mark.local_only
@pytest.mark.parametrize("with_its_index", [True, False])
def test_a_home_that_was_put_back_from_a_backup_gets_it_all_again(server, pair, with_its_index):
    hers, his, memory = pair
    backup = shutil.copytree(server.home.root, server.folder / "backup")
    hers.session("one").leave_a_task()
    hers.do(edit.edit, id=memory.id, text="The port is 6543.")
    hers.remember("The otter is new.")
    hers.exchange()
    server.stop()
    server.store.close()
    shutil.rmtree(server.home.root)
    if not with_its_index:
        shutil.rmtree(backup / "index")
    backup.rename(server.home.root)
    server.open()
    server.start()
    for number in range(9):  # Their rows take the numbers of those that were lost.
        server.session(f"later {number}").prompt("Go on")

    hers.exchange(), his.exchange()

    assert (
        texts(server) == texts(his) == texts(hers) == [("The otter is new.", "active"), ("The port is 6543.", "active")]
    )
    assert server.store.counts().events == 4 + 9


def test_a_reader_gets_everything_and_sends_nothing_until_they_are_a_member(server, pair):
    carol = server.machine(server.user("carol", role="reader"))
    carol.remember("The narwhal is carol's.")
    assert not carol.exchange().may_write and carol.do(status_ops.status).shared[0].waiting == 0
    assert "The port is 5432." in carol.brief() and b"narwhal" not in server.stored()

    server.do(users.edit_user, name="carol", role="member")

    assert carol.exchange().sent == {"memories": 1}


def test_without_access_or_a_token_status_says_why_and_the_outbox_waits(server, pair):
    _, his, _ = pair
    his.remember("The otter is new.")
    server.do(grants.access, project="shop", grants={"alice": "member"})
    with pytest.raises(NotFound, match="bob has no access to this project"):
        his.exchange()
    with pytest.raises(Forbidden, match="bob has no access to this repository's project"):
        his.do(share.share)
    server.do(grants.access, project="shop", reset=True)
    server.do(users.revoke_token, id=his.services.remotes.team.token)
    his.services.relay.make_due(his.store.project("shop").id)
    his.services.relay.work()
    assert "This token was revoked." in his.do(status_ops.status).warnings[-1]

    with pytest.raises(Invalid, match="holds what is personal to bob"):
        his.do(share.connect, url=server.url, token=server.do(users.add_token, user="alice").token)
    his.do(share.connect, url=server.url, token=server.do(users.add_token, user="bob").token)
    his.services.relay.work()
    assert server.found("otter", project="shop") == ["The otter is new."]


def test_a_team_memory_reaches_a_teammates_other_repository(server, pair):
    hers, his, _ = pair
    ledger = repository(his.repo.with_name("ledger"))
    his.do(share.share, folder=ledger)
    hers.remember("Card numbers are never logged.", scope="team")
    hers.exchange(), his.exchange()

    assert "## For the whole team\n- Card numbers are never logged. (fact from alice" in his.brief(folder=ledger)


def test_a_fork_of_the_same_name_is_another_project(server, pair):
    hers, _, _ = pair
    fork = repository(hers.repo.parent / "fork/shop", "git@example.com:other/shop.git")

    assert (hers.do(share.share, folder=fork).name, hers.found("port", folder=fork)) == ("shop-2", [])


def test_a_memory_in_use_on_a_relay_does_not_fade_at_home(server, pair, clock):
    hers, his, used = pair
    unused = hers.remember("The otter is forgotten.")
    hers.exchange()
    server.upkeep(), his.upkeep()
    clock.advance(days=400)
    his.do(read.read, id=used.id)
    his.upkeep(), his.exchange(), server.upkeep(), his.exchange()

    assert (his.fresh(used).status, his.fresh(unused).status) == ("active", "stale")


def test_the_home_takes_nothing_on_trust(server, pair):
    hers, his, memory = pair
    hers.session("hers").leave_a_task()
    hers.exchange()
    project, page = memory.project, hers.learned("session")[0]
    event = {
        "id": "1",
        "project": "x",
        "session": "his",
        "agent": "codex",
        "kind": "prompt",
        "time": "2026-01-01T00:00:00Z",
    }
    new = {"id": "abc", "project": "x", "title": "t", "text": "postgres://app:Zq7fake91@db/x", "created": event["time"]}
    by = {"user": "alice", "origin": "person"}
    parcel = {
        "events": [
            {**event, "text": new["text"], "transcript": "/etc/hostname"},
            {**event, "id": "2", "session": "hers"},
        ],
        "memories": [
            {"memory": {**new, "author": "alice", **each}, "by": by} for each in ({}, {"id": "../x"}, {"id": page.id})
        ],
    }

    reply = Rest(server.url, his.services.remotes.team.token).post("/v1/sync", project=project, parcel=parcel)

    assert reply["refusals"].keys() == {"session hers", "../x", page.id}
    assert (server.store.memory("abc").author, server.store.session(project, "his").transcript) == ("alice via bob", "")
    assert b"Zq7fake91" not in server.stored() and server.store.memory(page.id).text == page.text


def test_two_team_servers_sync_what_is_shared_in_the_chosen_project_only(server, alice, tmp_path):
    branch = Hosted(tmp_path / "branch")
    dana = branch.user("dana")
    for project, text, scope in (
        ("shop", "The walrus is dana's.", "project"),
        ("shop", "narwhal", "personal"),
        ("blog", "narwhal", "project"),
    ):
        dana.post("/v1/memories", project=project, text=text, scope=scope)
    dana.post(
        "/v1/events", events=[{"id": "1", "project": "shop", "session": "1", "kind": "prompt", "text": "narwhal"}]
    )
    alice.post("/v1/memories", project="shop", text="The otter is alice's.")
    alice.post("/v1/memories", project="shop", text="The axolotl is hers alone.", scope="personal")
    branch.settle()

    done = branch.do(share.sync_now, url=server.url, token=alice.token, project="shop").exchanged[0]

    assert (done.sent, done.received) == ({"memories": 1}, {"memories": 2})
    assert server.learned("fact")[0].author == "dana via alice" and b"narwhal" not in server.stored()
    results = dana.post("/v1/search", project="shop", query="otter axolotl narwhal", type="fact,prompt")["results"]
    assert sorted(each["text"] for each in results) == ["The otter is alice's.", "narwhal", "narwhal"]
    with pytest.raises(Forbidden, match="is at home on"):
        branch.do(handoffs.give, actor=Actor("dana", Origin.PERSON), project="shop", to="alice", text="Go on.")
    assert [each.sent for each in branch.do(share.sync_now).exchanged] == [{}, {}]
    branch.close()


def test_one_person_syncs_two_servers_with_the_owners_token(server):
    laptop = server.machine()
    laptop.session("lap").leave_a_task()
    laptop.do(share.sync_now, url=server.url, token=server.token)

    assert "Finish the CSV export" in server.brief(project="shop")
    with pytest.raises(Invalid, match="own server"):
        server.do(share.sync_now, url=server.url, token=server.token)
