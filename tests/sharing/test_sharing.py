"""What happens to a shared project when it, or its home, changes."""

import pytest

from afterword.access.ops import grants, users
from afterword.admin.ops import status
from afterword.board.ops import board, tasks
from afterword.importers.ops import import_
from afterword.memories.ops import edit, slots, snapshots
from afterword.model.errors import Forbidden, Invalid, NotFound
from afterword.projects.ops import projects
from afterword.sharing.ops import share, upstream

from tests.helpers.hosted import Hosted
from tests.helpers.machine import repository, stored_bytes
from tests.helpers.relays import texts


def test_preferences_stay_personal_however_they_came(server, alice):
    hers, his = server.machine(alice, share=False), server.machine(server.user("bob"))
    hers.remember("I like narwhal jokes.", type="preference")
    hers.remember("The walrus is shared.")
    assert "1 preference or past session was made personal" in hers.do(share.share).warnings[0]
    hers.remember("I like narwhal poems.", type="preference")
    (notes := hers.repo.with_name("notes")).mkdir()
    (notes / "me.md").write_text("---\ntype: user\n---\nThe user dreads a narwhal.")
    assert hers.do(import_.import_file, path=str(notes), project="shop").memories == 1
    hers.exchange(), his.exchange()

    assert len(server.learned("preference")) == 3
    assert his.found("walrus") and b"narwhal" not in stored_bytes(his.home)


def test_a_personal_memory_from_before_does_not_block_a_teammates_shared_one(server, alice):
    hers = server.machine(alice, share=False)
    hers.remember("CI runs on Buildkite.", scope="personal")
    hers.do(share.share)
    his = server.machine(server.user("bob"))
    his.remember("CI runs on Buildkite.")

    assert (his.exchange().failures, len(server.learned("fact"))) == ({}, 2)


def test_team_memories_follow_a_project_into_a_namespace_and_never_leave_a_restricted_one(server, pair):
    hers, his, _ = pair
    server.do(users.edit_user, name="bob", teams=["pay"])
    with pytest.raises(Forbidden, match="this takes the role admin"):
        hers.do(projects.rename_project, project="shop", name="pay/shop")
    server.do(users.edit_user, name="alice", role="admin")
    hers.do(projects.rename_project, project="shop", name="pay/shop")
    his.exchange()

    saved = his.remember("Card numbers are never logged.", scope="team")
    assert (server.store.project(saved.project).name, server.store.project("shop").name) == ("@pay", "pay/shop")
    assert sorted(each.name for each in his.services.relay.shared()) == ["@pay", "pay/shop"]
    server.do(grants.access, project="shop", grants={"bob": "member"})
    his.exchange()
    with pytest.raises(Forbidden, match="is restricted"):
        his.remember("Salaries are in cents.", scope="team")


def test_a_merger_at_home_reaches_those_who_share_one_of_the_projects_or_both(server, pair):
    hers, _, _ = pair
    carol = server.machine(server.user("carol"), share=False)
    hers.remember("Sums are in cents.", project="ledger")
    for machine in (hers, carol):
        machine.do(share.share, project="ledger")
    carol.remember("The otter was not sent yet.", project="ledger")

    server.do(projects.merge_project, project="ledger", into="shop")
    carol.do(share.sync_now), hers.do(share.sync_now)

    for machine in (hers, carol):
        assert texts(machine) == texts(server) and len(texts(machine)) == 3
        assert len({each.project for each in machine.learned("fact")}) == 1
        assert sorted(each.name for each in machine.services.relay.shared()) == ["@everyone", "shop"]
        assert machine.do(status.status).warnings == []


def test_a_merger_shows_a_project_to_nobody_new(server, pair):
    server.remember("Salaries are in cents.", project="hr")
    server.do(grants.access, project="hr", grants={"alice": "member"})

    with pytest.raises(Invalid, match="That would show hr to bob"):
        server.do(projects.merge_project, project="hr", into="shop")


def test_a_project_that_is_merged_into_a_shared_one_is_made_ready_as_for_sharing(pair):
    hers, his, _ = pair
    hers.remember("I like narwhal jokes.", type="preference", project="diary")
    hers.remember("The walrus is shared.", project="diary")
    task = hers.do(tasks.add_task, title="Its home would never hear of it", project="diary")

    with pytest.raises(Invalid, match="diary has open tasks"):
        hers.do(projects.merge_project, project="diary", into="shop")
    hers.do(tasks.cancel_task, id=task.id, project="diary")
    hers.do(projects.merge_project, project="diary", into="shop")
    hers.exchange(), his.exchange()

    assert his.found("walrus") and not his.found("narwhal")


def test_a_joining_projects_id_is_only_hex_digits(server):
    with pytest.raises(Invalid, match="`id` cannot be"):
        server.do(upstream.join, name="shop", id="0123456789ab\n")


def test_a_rollback_on_one_machine_leaves_what_is_shared_alone(pair):
    hers, his, memory = pair
    his.do(snapshots.take_snapshot, name="before")
    own = his.remember("I work late.", scope="personal")
    hers.do(edit.edit, id=memory.id, text="The port is 6543.")
    hers.exchange(), his.exchange()

    assert list(his.do(snapshots.roll_back, name="before").left_alone) == [memory.id]
    assert (his.fresh(own).status, his.fresh(memory).text) == ("archived", "The port is 6543.")


def test_rewritten_words_are_credited_to_whoever_wrote_them(pair):
    hers, his, memory = pair
    his.do(edit.edit, id=memory.id, text="The port is 6543.")
    his.exchange(), hers.exchange()

    assert (hers.fresh(memory).author, his.fresh(memory).author) == ("bob", "local")


def test_a_readers_change_does_not_keep_a_correction_out(server, pair):
    hers, _, memory = pair
    carol = server.machine(server.user("carol", role="reader"))
    carol.rescan()
    carol.page(carol.fresh(memory)).unlink()
    carol.rescan()
    hers.do(edit.edit, id=memory.id, text="The port is 6543.")
    hers.exchange()

    assert list(carol.exchange().conflicts) == [memory.id]
    assert texts(carol) == [("The port is 6543.", "active")]


def test_a_change_that_the_home_forbids_is_taken_back(pair):
    hers, his, _ = pair
    hers.session("hers").leave_a_task()
    hers.consolidate()
    page = hers.do(edit.edit, id=hers.learned("session")[0].id, scope="project")
    hers.exchange(), his.exchange()
    his.rescan()
    his.page(his.fresh(page)).unlink()
    his.rescan()

    done = his.exchange()
    assert "Only they can change it" in his.do(status.status).warnings[-1]
    assert ("Only they can change it" in done.conflicts[page.id], done.failures) == (True, {})
    assert his.fresh(page).status == "active"


def test_two_slots_of_one_name_from_before_become_a_slot_and_a_conflict(server, alice):
    machines = [server.machine(user, share=False) for user in (alice, server.user("bob"))]
    for machine, text in zip(machines, ("Ship the export.", "Ship the import."), strict=True):
        machine.do(slots.write_slot, name="todo", text=text)
        machine.do(share.share)

    assert [each.text for each in machine.do(slots.list_slots).slots] == ["Ship the export."]
    assert "contradicts it" in machine.brief() and "Ship the import." in machine.brief()


def test_the_board_of_an_earlier_home_does_not_go_to_a_new_one(server, pair, tmp_path):
    hers, _, _ = pair
    hers.do(tasks.add_task, title="It stays with the first home")
    hers.do(share.unshare), hers.do(share.share)
    assert len(hers.do(board.read_board).tasks) == 1
    hers.do(share.disconnect)
    other = Hosted(tmp_path / "other")

    hers.do(share.connect, url=other.url, token=other.user("alice").token)
    hers.do(share.share)

    assert hers.do(board.read_board).tasks == other.do(board.read_board, project="shop").tasks == []
    other.close()


def test_no_server_becomes_its_own_home(server, alice, tmp_path):
    other = Hosted(tmp_path / "other")
    other.remember("The walrus.", project="shop")
    other.do(share.sync_now, url=server.url, token=server.token, project="shop")

    with pytest.raises(Invalid, match=f"is at home on {server.url}"):
        server.do(share.sync_now, url=other.url, token=other.token, project="shop")
    with pytest.raises(Invalid, match="own server"):
        server.do(share.connect, url=server.url.replace("127.0.0.1", "localhost"), token=alice.token)
    with pytest.raises(Invalid, match="Leave out any path"):
        other.do(share.connect, url=f"{server.url}/v1", token=alice.token)
    other.close()


def test_a_name_alone_joins_nothing_by_mistake(server, pair):
    hers, _, _ = pair
    carol = server.machine(server.user("carol"), share=False)

    with pytest.raises(Invalid, match="If they are one, say `--as shop`"):
        carol.do(share.share, folder=repository(carol.repo.parent / "diary/shop"))
    with pytest.raises(NotFound, match="There is no project 'shopp'"):
        hers.do(share.share, project="shopp")
