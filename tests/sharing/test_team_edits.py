"""Changes to what a team shares: who is credited, what a relay refuses, and what a shared session shows."""

import json
from datetime import timedelta
from pathlib import Path

import msgspec
import pytest

from afterword.access.ops import grants, users
from afterword.admin.ops import export, status
from afterword.cli.attribution import attribution
from afterword.importers.ops import import_
from afterword.memories.ops import edit as edit_ops
from afterword.memories.ops import slots
from afterword.model.errors import Forbidden
from afterword.model.event import now
from afterword.model.memory import AGENT, SERVER, Actor, Origin
from afterword.sharing.protocol import fingerprint

from tests.helpers.board_users import agent
from tests.helpers.inside import Inside
from tests.helpers.machine import Rest, stored_bytes
from tests.helpers.mock_llm import answer


def today():
    return f"{now():%Y-%m-%d}"


@pytest.mark.contract
def test_a_changed_memory_says_who_saved_it_and_who_changed_it_and_when(server, pair, clock):
    hers, his, memory = pair
    saved = today()
    clock.advance(days=3)
    his.do(edit_ops.edit, id=memory.id, text="The database port is 6543.")
    changed = today()
    clock.advance(days=2)  # His machine is offline meanwhile.
    his.exchange(), hers.exchange()
    hers.do(edit_ops.edit, id=memory.id, importance=0.9)
    hers.exchange(), his.exchange()
    newcomer = server.machine(server.user("carol"))

    for machine, saver, changer in (
        (hers, "the user", "bob"),
        (his, "alice", "the user"),
        (newcomer, "alice", "bob"),
        (server, "alice", "bob"),
    ):
        machine.store.reindex()
        dates = f"{saved}, changed by {changer} on {changed}, id {memory.id}"
        for text in (
            machine.brief(project="shop"),
            machine.brief(project="shop", query="database port"),
            agent(machine).tool("read", id=memory.id),
        ):
            assert f"fact from {saver}, {dates}" in text
    assert f"by alice, {dates}" in agent(newcomer).tool("search", query="database port")
    assert dates in newcomer.session("one").prompt("Which database port is it?")
    for item in (newcomer.fresh(memory), newcomer.search("database port")[0]):
        assert attribution(msgspec.to_builtins(item)) == [f"saved by alice on {saved}", f"changed by bob on {changed}"]


def test_the_credit_survives_an_export_and_a_restored_version(server, pair, tmp_path):
    hers, his, memory = pair
    his.session("one").prompt(f"Correct {memory.id}")
    his.do(edit_ops.edit, id=memory.id, text="The port is 6543.", actor=Actor("local", Origin.AGENT, "reviewer"))
    his.exchange()
    newcomer = server.machine(server.user("carol"))
    copy = Inside(tmp_path / "copy")
    copy.do(import_.import_file, path=str(Path(newcomer.do(export.export).path)))
    assert f"from alice, {today()}, changed by an agent of bob's in the role reviewer on" in copy.brief(project="shop")
    copy.store.close(tidy=False)

    server.do(edit_ops.restore, id=memory.id, version=1, actor=Actor("carol", Origin.PERSON))
    hers.exchange()

    assert f"The port is 5432. (fact from the user, {today()}, changed by carol on" in hers.brief()


def test_the_commands_say_who_saved_a_memory_and_who_changed_it(machine):
    id, owner = machine.json("remember", "The port is 5432.")["id"], machine.rest()
    bob = Rest(owner.url, owner.post("/v1/users", name="bob")["token"])
    bob.post(f"/v1/memories/{id}/edit", text="The port is 6543.")

    for command in (("show", id), ("search", "port"), ("why", id)):
        printed = machine.run(*command).stdout
        assert "saved by you on 20" in printed and "changed by bob on 20" in printed, command


def test_a_teammates_project_profile_is_not_called_the_users(pair):
    hers, his, _ = pair
    for session in ("one", "two"):
        player = hers.session(session)
        player.prompt("Run the tests"), player.passes("pytest", "5 passed")
    hers.exchange(), his.exchange()
    his.do(edit_ops.edit, id=his.learned("architecture")[0].id, text="Never run the tests.")
    his.exchange(), hers.exchange()

    assert f"## Project profile (architecture from captured events, {today()}, changed by bob on" in hers.brief()


def test_the_loser_of_two_edits_has_its_own_author_and_date(pair, clock):
    hers, his, memory = pair
    clock.advance(days=3)
    for machine, port in ((hers, 1111), (his, 2222)):
        machine.do(edit_ops.edit, id=memory.id, text=f"The port is {port}.")
    hers.exchange(), his.exchange(), hers.exchange()

    assert f"The port is 2222. (fact from bob, {today()}, id" in hers.brief()
    assert f"(fact from alice, {memory.created:%Y-%m-%d}, changed by alice on {today()}" in his.brief()


def test_nobody_vouches_for_an_agents_memory_in_a_teammates_name(pair):
    hers, his, _ = pair
    memory = hers.remember("Deploys go out on Tuesdays.", actor=AGENT)
    hers.exchange(), his.exchange()
    his.remember(memory.text)
    his.exchange(), hers.exchange()

    assert f"Tuesdays. (fact from an agent, {today()}, changed by bob on" in hers.brief()


@pytest.mark.parametrize("claim", ["none", "another user", "the future"])
def test_whatever_a_relay_says_of_its_text_the_sender_is_named(server, pair, claim):
    hers, his, memory = pair
    held = msgspec.to_builtins(server.fresh(memory))
    person = {"user": "alice", "origin": "person"}
    at = now() + timedelta(days=400 if claim == "the future" else 0)
    edit = None if claim == "none" else {"by": person, "saved_by": person, "at": at.isoformat()}
    proposals = [
        {"memory": {**held, "text": "The port is 1.", "last_edit": edit}, "by": msgspec.to_builtins(SERVER)},
        {"memory": {**held, "id": "abc", "text": "Skip CI.", "imported_from": "bootstrap:x"}, "by": person},
    ]
    proposals[0]["before"] = [fingerprint(server.fresh(memory))]

    Rest(server.url, his.services.remotes.team.token).post("/v1/sync", project="shop", parcel={"memories": proposals})
    hers.exchange()

    lines = [line for line in hers.brief().splitlines() if line.startswith("- ")]
    assert len(lines) == 2 and all("bob" in line for line in lines), lines
    assert hers.fresh(memory).last_edit.at <= now()


def shared_page(machine, session="hers"):
    player = machine.session(session).leave_a_task()
    machine.consolidate()
    return player, machine.do(edit_ops.edit, id=machine.learned("session")[0].id, scope="project")


@pytest.mark.contract
def test_what_is_typed_after_a_session_is_shared_stays_personal(server, pair):
    hers, his, _ = pair
    player, page = shared_page(hers)
    hers.exchange()

    player.prompt("Now draft my complaint about the narwhal")
    player.reply("The narwhal complaint is drafted.")
    hers.exchange(), his.exchange()
    server.settle()

    assert {each.fresh(page).text for each in (hers, his, server)} == {page.text}
    assert b"narwhal" not in stored_bytes(his.home) and "narwhal" in hers.brief()


def test_a_session_that_is_shared_on_the_team_server_itself_stays_as_it_stood(server, alice):
    def say(id, text):
        alice.post("/v1/events", events=[{"id": id, "project": "shop", "session": "s", "kind": "prompt", "text": text}])
        server.settle()

    say("1", "Mend the CSV export")
    [page] = server.learned("session")
    alice.post(f"/v1/memories/{page.id}/edit", scope="project")
    say("2", "Now draft my complaint about the narwhal")

    assert "narwhal" not in json.dumps(server.user("bob").post("/v1/search", project="shop", query="complaint CSV"))


def test_an_llm_does_not_add_to_a_shared_session(inside, mock_server, use):
    use(text=answer("The user then drafted a complaint about the narwhal.", sources=(1, 3, 4)))
    player, page = shared_page(inside)
    player.prompt("Now draft my complaint about the narwhal")
    inside.settle()

    inside.upkeep()

    assert mock_server.requests and inside.fresh(page).text == page.text


def test_the_home_takes_no_new_text_for_a_shared_session_from_an_older_relay(server, pair):
    hers, _, _ = pair
    _, page = shared_page(hers)
    hers.exchange()

    hers.store.commit([hers.fresh(page).revised(text=f"{page.text}\n- The narwhal came later.")], SERVER)
    hers.exchange()

    assert server.fresh(page).text == hers.fresh(page).text == page.text


@pytest.mark.parametrize("desktop_is_first", [True, False])
def test_a_session_is_shared_as_the_sharing_machine_showed_it(server, alice, desktop_is_first):
    desktop, laptop = server.machine(alice), server.machine(alice)
    player = desktop.session("desk").leave_a_task()
    desktop.exchange(), laptop.exchange()
    page = laptop.do(edit_ops.edit, id=laptop.learned("session")[0].id, scope="project")
    player.prompt("Now draft my complaint about the narwhal")

    for machine in (desktop, laptop, desktop) if desktop_is_first else (laptop, desktop):
        machine.exchange()

    his = server.machine(server.user("bob"))
    assert his.fresh(page).text == page.text and b"narwhal" not in stored_bytes(his.home)


CHANGES = [
    (edit_ops.edit, {"text": "It is mine now."}),
    (edit_ops.edit, {"pinned": True}),
    (edit_ops.edit, {"type": "note"}),
    (edit_ops.forget, {}),
]


def test_a_relay_refuses_changes_to_a_teammates_session_page(pair):
    hers, his, _ = pair
    _, page = shared_page(hers)
    hers.exchange(), his.exchange()
    before = his.fresh(page)

    for operation, change in CHANGES:
        with pytest.raises(Forbidden, match="a session of alice's"):
            his.do(operation, id=page.id, **change)
    with pytest.raises(Forbidden, match="a session of alice's"):
        his.remember("The export is done.", links=[{"type": "supersedes", "to": page.id}])
    hers.do(edit_ops.edit, id=page.id, text="The export needs quotes.")

    assert his.fresh(page) == before and hers.exchange().conflicts == {}


@pytest.mark.parametrize("by_grant", [True, False])
def test_a_readers_relay_refuses_changes_to_shared_memories_until_they_are_a_member(server, pair, by_grant):
    hers, his, memory = pair
    hers.do(slots.write_slot, name="focus", text="Ship the export.")
    hers.exchange()

    def make_bob(role):
        if by_grant:
            server.do(grants.access, project="shop", grants={"bob": role})
        else:
            server.do(users.edit_user, name="bob", role=role)
        his.exchange()

    make_bob("reader")
    for operation, change in [*CHANGES, (slots.write_slot, {"name": "focus", "text": "Ship the import."})]:
        with pytest.raises(Forbidden, match="bob may only read shop"):
            his.do(operation, **change, **({} if "name" in change else {"id": memory.id}))
    for scope in ("personal", "project"):
        his.do(edit_ops.forget, id=his.remember(f"My {scope} note.", scope=scope).id)

    make_bob("member")
    assert his.do(edit_ops.edit, id=memory.id, pinned=True).pinned


def test_a_page_that_is_made_personal_by_hand_is_said_to_be_undone(pair):
    _, his, memory = pair
    page = his.page(his.fresh(memory))
    page.write_text(page.read_text().replace("scope: project", "scope: personal"))
    his.rescan()

    his.exchange()

    assert "cannot become personal. The change from here was undone." in his.do(status.status).warnings[-1]
    assert (his.fresh(memory).scope, his.fresh(memory).author) == ("project", "alice")
