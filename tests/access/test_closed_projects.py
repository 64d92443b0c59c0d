"""Projects stay closed, a server keeps an admin, and tokens stay off plain HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from afterword.access.ops import grants, users
from afterword.admin.ops import status
from afterword.client import Client, ClientError
from afterword.model.access import Access, User
from afterword.model.errors import Conflict, Forbidden, Invalid, NotFound
from afterword.model.memory import PERSON, Actor, Origin
from afterword.projects.ops import projects
from afterword.search import ops as search_ops
from afterword.sharing.ops import share

from tests.helpers.hosted import Hosted
from tests.helpers.machine import free_port, stored_bytes


def as_user(name):
    return Actor(name, Origin.PERSON)


@pytest.fixture
def team(inside):
    inside.remember("Salaries are in cents.", project="hr")
    for name, teams in {"alice": ["qa"], "bob": [], "carol": []}.items():
        inside.do(users.add_user, name=name, teams=teams)
    return inside


def access(team, **request):
    return team.do(grants.access, project="hr", **request)


@pytest.mark.contract
@pytest.mark.parametrize(
    ("grantee", "operation", "request_"),
    [
        ("alice", grants.access, {"project": "hr", "grants": {}}),
        ("alice", grants.access, {"project": "hr", "changes": {"alice": None}}),
        ("alice", users.edit_user, {"name": "alice", "removed": True}),
        ("@qa", users.edit_user, {"name": "alice", "teams": []}),
    ],
)
def test_a_project_stays_closed_when_its_last_grant_goes(team, grantee, operation, request_):
    access(team, grants={grantee: "member"})

    team.do(operation, **request_)
    team.store.reindex()

    assert (access(team).restricted, access(team).users) == (True, {})
    with pytest.raises(NotFound):
        team.do(search_ops.search, actor=as_user("bob"), project="hr", query="salaries")
    with pytest.raises(Forbidden, match="is restricted"):
        team.remember("Bonuses are secret.", project="hr", scope="team")
    assert access(team, changes={"carol": "reader"}).users == {"carol": "reader"}
    assert "bob" in access(team, reset=True).users


@pytest.mark.contract
def test_admins_who_change_access_at_once_keep_each_others_changes(team):
    seen = access(team, grants={"alice": "member", "bob": "member"})

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda each: access(team, changes=each), [{"alice": None}, {"bob": None}, {"carol": "reader"}]))

    for stale in ({"grants": seen.grants}, {"reset": True}):
        with pytest.raises(Conflict, match="changed meanwhile"):
            access(team, version=seen.version, **stale)
    assert access(team).users == {"carol": "reader"}


def test_a_change_of_access_that_cannot_be_meant_is_refused(team):
    with pytest.raises(NotFound, match="The project is open"):
        access(team, changes={"bob": None})
    access(team, grants={"bob": "member"})
    with pytest.raises(NotFound, match="no grant to 'bobb'"):
        access(team, changes={"bobb": None})
    with pytest.raises(Invalid, match="do not go together"):
        access(team, grants={}, reset=True)

    assert access(team).grants == {"bob": "member"}


def test_a_list_that_format_1_reset_stays_open(team):
    team.store.commit([Access(id=team.store.project("hr").id)], PERSON)

    assert len(access(team).users) == 3


def test_the_command_grants_withdraws_and_opens(machine):
    machine.json("remember", "Salaries are in cents.")
    machine.json("user", "add", "alice")

    assert machine.json("access", "shop", "--grant", "alice=reader")["users"] == {"alice": "reader"}
    assert machine.run("access", "shop", "--withdraw", "alice").stdout == "shop is open to admins only.\n"
    assert "open to every user" in machine.run("access", "shop", "--reset").stdout


def test_neither_a_rename_nor_a_merger_opens_a_project(team):
    team.do(projects.rename_project, project="hr", name="qa/hr")
    for name, whom in {"people": "every user", "web/hr": "the team web"}.items():
        with pytest.raises(Invalid, match=f"would open qa/hr to {whom}"):
            team.do(projects.rename_project, project="qa/hr", name=name)
    team.do(projects.rename_project, project="qa/hr", name="qa/people")
    access(team, grants={"alice": "member"})
    team.remember("Tests run nightly.", project="qa/tests")

    with pytest.raises(Invalid, match="would open qa/people to the team qa"):
        team.do(projects.merge_project, project="qa/people", into="qa/tests")
    team.do(projects.rename_project, project="qa/people", name="people")
    assert access(team).users == {"alice": "member"}


def test_the_first_user_does_not_see_the_owners_preferences(inside):
    inside.remember("I like narwhal jokes.", type="preference")
    inside.remember("The narwhal is our mascot.")

    added = inside.do(users.add_user, name="alice")

    assert "1 preference or past session was made personal" in added.warnings[-1]
    assert inside.found("narwhal", actor=as_user("alice"), project="shop") == ["The narwhal is our mascot."]


def test_a_preference_saved_while_sharing_was_stopped_stays_personal(server):
    hers = server.machine(server.user("alice"))
    hers.remember("We use tabs.", type="preference", scope="project")
    hers.exchange()
    hers.do(share.unshare)
    hers.remember("I like narwhal jokes.", type="preference")
    hers.do(share.share)

    his = server.machine(server.user("bob"))
    assert "We use tabs." in his.brief() and b"narwhal" not in stored_bytes(his.home)


def test_only_someone_who_may_write_for_a_team_starts_its_project(server):
    server.remember("Sums are in cents.", project="shop")
    server.remember("Cards are never logged.", project="pay/ledger")
    reader = server.machine(server.user("carol", role="reader"))
    outsider = server.machine(server.user("dave"), share=False)
    server.do(grants.access, project="pay/ledger", grants={"dave": "member"})
    outsider.do(share.share, project="pay/ledger")
    assert [each.name for each in server.store.projects()] == ["pay/ledger", "shop"]

    server.remember("Deploys go out on Tuesdays.", project="shop", scope="team")
    reader.exchange(), reader.exchange()

    assert "Deploys go out on Tuesdays." in reader.brief()


@pytest.mark.parametrize("change", [{"removed": True}, {"role": "member"}, {"role": "reader", "teams": ["qa"]}])
def test_the_last_admin_who_can_sign_in_stays_one(inside, clock, change):
    def step_down():
        return inside.do(users.edit_user, actor=as_user("alice"), name="alice", **change)

    inside.do(users.add_user, name="alice", role="admin")
    with pytest.raises(Invalid, match=r"alice is the last admin.*Make another user an admin"):
        step_down()
    inside.do(users.add_user, name="bob", role="admin", ttl="1h")
    inside.do(users.revoke_token, id=inside.do(users.add_token, user="bob").id)
    clock.ahead = timedelta(hours=2)
    with pytest.raises(Invalid, match="Give another admin a token"):
        step_down()

    inside.do(users.add_token, user="bob")
    assert step_down().removed or inside.store.get_record(User, "alice").role == change["role"]


@pytest.mark.contract
@pytest.mark.parametrize("offset", [0, 1], ids=["themselves", "each other"])
def test_of_admins_who_are_all_demoted_at_once_one_remains(inside, offset):
    names = [f"admin{number}" for number in range(6)]
    for name in names:
        inside.do(users.add_user, name=name, role="admin")
    contexts = [inside.services.context(as_user(name)) for name in names]
    assert all(each.rights.account.role == "admin" for each in contexts)  # All are let in before any is demoted.

    with ThreadPoolExecutor(len(names)) as pool:
        for number, context in enumerate(contexts):
            change = {"name": names[number - offset], "role": "member"}
            pool.submit(users.edit_user.run, inside.services, context, change)

    assert [user.role for user in inside.store.list_records(User)].count("admin") == 1


@pytest.fixture
def plain(tmp_path, monkeypatch):
    """A server without TLS. `127.1` leads to it, and is not a spelling that Afterword takes for this machine."""
    monkeypatch.setenv("no_proxy", "*")
    port = free_port()
    server = Hosted(tmp_path / "team", port=port, public_url=f"http://127.1:{port}")
    server.elsewhere, server.alice = f"http://127.1:{port}", server.user("alice").token
    yield server
    server.close()


def test_the_python_client_sends_no_token_over_plain_http_unless_allowed(plain):
    for url in (plain.elsewhere, f" {plain.elsewhere.upper()}/"):
        with pytest.raises(ClientError, match=r"over plain HTTP.*allow_http=True"):
            Client("shop", url=url, token=plain.alice)

    assert Client("shop", url=plain.elsewhere, token=plain.alice, allow_http=True).remember("Sums are in cents.").id


def test_connect_and_sync_send_no_token_over_plain_http_unless_allowed(plain, machine):
    machine.env["no_proxy"] = "*"
    machine.json("remember", "Sums are in cents.")
    for command in ("connect", "sync"):
        assert "--allow-http" in machine.error(command, plain.elsewhere, input=plain.alice.encode())
    assert plain.store.projects() == [] and plain.alice.encode() not in stored_bytes(machine.home)

    for command in ("sync", "connect"):
        assert (
            "not encrypted" in machine.run(command, plain.elsewhere, "--allow-http", input=plain.alice.encode()).stdout
        )
    assert plain.found("cents", project="shop")


def test_a_saved_plain_connection_waits_until_it_is_allowed(plain):
    hers = plain.machine()
    hers.do(share.connect, url=plain.elsewhere, token=plain.alice, allow_http=True)
    hers.do(share.share)
    saved = {"remotes": [{"url": plain.elsewhere, "token": plain.alice}], "connected": plain.elsewhere}
    hers.home.remotes.write_text(json.dumps(saved))  # As it was saved before there was a choice.
    hers.reopen()
    hers.remember("The otter is new.")

    for attempt in (hers.exchange, lambda: hers.do(users.list_users)):
        with pytest.raises(Invalid, match="over plain HTTP"):
            attempt()
    assert "--allow-http" in hers.do(status.status).warnings[-1] and b"otter" not in plain.stored()

    hers.do(share.connect, url=plain.elsewhere, allow_http=True)
    hers.exchange()
    assert plain.found("otter", project="shop") == ["The otter is new."]
