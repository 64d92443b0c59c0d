"""A team server that is put back from a backup."""

from datetime import timedelta

import msgspec
import pytest

from afterword.access.ops import grants, users
from afterword.board.ops import board, checkpoints, routines, tasks
from afterword.model.access import User
from afterword.model.board import Task
from afterword.model.event import now

from tests.helpers.backups import backed_up, restore
from tests.helpers.machine import Rest
from tests.helpers.sign_in import sign_in


def put_back(server, backup):
    server.stop(), server.store.close()
    restore(backup, server.home)
    server.open(), server.start()


def states(machine):
    return {task.title: task.state for task in machine.do(board.read_board, project="shop").tasks}


def test_the_relays_give_it_the_board_that_it_lost(server, pair):
    hers, his, _ = pair
    finished, reopened = (hers.do(tasks.add_task, title=title).id for title in ("Finished", "Reopened"))
    backup = backed_up(server)
    hers.do(tasks.finish_task, id=finished), hers.do(tasks.cancel_task, id=reopened)
    later = hers.do(tasks.add_task, title="Later", needs=[reopened]).id
    gate = hers.do(checkpoints.add_checkpoint, title="CI", kind="ci", tasks=[later]).id
    hers.do(routines.define_routine, name="release", steps=[{"key": "tag", "title": "Tag it"}])
    his.exchange()
    hers.do(tasks.reopen_task, id=reopened)  # His copy is older than hers.
    put_back(server, backup)

    assert [machine.exchange().failures for machine in (his, hers, his)] == [{}] * 3

    for each in (server, hers, his):
        found = each.do(board.read_board, project="shop")
        assert states(each) == {"Finished": "done", "Reopened": "ready", "Later": "blocked"}
        assert ([each.id for each in found.checkpoints], found.routines[0].name) == ([gate], "release")
    assert server.do(tasks.read_task, project="shop", id=later).by.user == "alice via bob"


@pytest.mark.contract
def test_an_old_copy_undoes_nothing_when_the_home_only_builds_its_index_anew(server, pair):
    hers, his, _ = pair
    task = hers.do(tasks.add_task, title="Mend the export").id
    his.exchange()
    hers.do(tasks.finish_task, id=task)
    server.store.reindex()
    journal = list(server.store.entries())

    his.exchange(), hers.exchange()

    assert states(his) == {"Mend the export": "done"} and list(server.store.entries()) == journal


def test_a_board_from_a_relay_is_checked_like_any_input(server, pair):
    hers, his, memory = pair
    first = hers.do(tasks.add_task, title="First").id
    second = hers.do(tasks.add_task, title="Second", needs=[first]).id
    card = msgspec.to_builtins(server.store.get_record(Task, first, memory.project))
    offered = [
        {**card, "needs": [second], "changed": now().isoformat()},
        {**card, "id": "../x"},
        {**card, "id": "t-000001", "created": "2026-01-01T00:00:00"},
        {**card, "id": "t-000002", "changed": (now() + timedelta(days=1)).isoformat()},
        {**card, "id": "t-000003", "project": "other", "title": "postgres://app:Zq7fake91@db/x"},
    ]

    reply = Rest(server.url, his.services.remotes.team.token).post(
        "/v1/sync", project="shop", parcel={"board": offered}
    )

    assert list(reply["refusals"]) == [f"task {each['id']}" for each in offered[:4]]
    assert len(states(server)) == 3 and b"Zq7fake91" not in server.stored()


def test_it_gives_back_no_access_that_was_taken_away_since(server):
    for project in ("shop", "hr", "ledger"):
        server.remember("Sums are in cents.", project=project)
    alice, _, _ = (server.user(name, role="admin", teams=["pay", "qa"]) for name in ("alice", "bob", "carol"))
    server.do(grants.access, project="ledger", grants={"alice": "member"})
    browser, backup = sign_in(alice), backed_up(server)
    alice.send("POST", "/sign-out", {}, browser)
    server.user("dave")
    server.do(users.edit_user, name="alice", role="member", teams=["qa", "web"])
    server.do(users.edit_user, name="bob", removed=True)
    server.do(grants.access, project="hr", grants={"carol": "member", "dave": "member"})
    server.do(grants.access, project="ledger", grants={})

    put_back(server, backup)

    assert {user.id: (user.role, user.teams, user.removed) for user in server.store.list_records(User)} == {
        "alice": ("member", ("qa",), False),
        "bob": ("admin", ("pay", "qa"), True),
        "carol": ("admin", ("pay", "qa"), False),
    }
    assert [each["name"] for each in alice.send("GET", "/v1/projects")[1]["projects"]] == ["shop"]
    assert server.do(grants.access, project="hr").grants == {"carol": "member"}
    assert alice.send("GET", "/v1/me", headers=browser)[0] == 401
