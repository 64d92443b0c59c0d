"""A team server: users, tokens, access, scopes and the audit log."""

import csv
import io
import json
import urllib.request
from pathlib import Path

import pytest

from afterword.access.ops import audit, grants, users
from afterword.admin.ops import export
from afterword.memories.ops import remember
from afterword.model.errors import Invalid, TooMany
from afterword.model.memory import Actor, Origin
from afterword.search import ops as search_ops
from afterword.server.rate_limit import RateLimiter
from afterword.sharing.remotes import Remote

from tests.helpers.hosted import Hosted
from tests.helpers.machine import DIRECT, Machine, Rest, eventually, free_port, git, stored_bytes
from tests.helpers.network import certificate

pytestmark = pytest.mark.contract


def say(user, text, *, session="one", id="1", project="shop"):
    event = {"id": id, "project": project, "session": session, "kind": "prompt", "text": text}
    return user.post("/v1/events", events=[event])["accepted"]


def found(user, query, project="shop", **options):
    return [each["text"] for each in user.post("/v1/search", project=project, query=query, **options)["results"]]


def refusal(user, path, **body):
    status, reply = user.send("POST", path, body)
    return status, reply.get("detail")


def read_stream(user, until):
    request = urllib.request.Request(f"{user.url}/v1/stream", headers={"Authorization": f"Bearer {user.token}"})
    response, text = DIRECT.open(request, timeout=30), ""
    while until not in text:
        text += response.readline().decode()
    return response, text


def test_a_memory_reaches_a_teammate_with_its_author(server):
    alice, bob = server.user("alice"), server.user("bob")
    memory = alice.post(
        "/v1/memories", project="shop", text="Deploys go out on Tuesdays.", type="preference", scope="project"
    )
    bob.post(f"/v1/memories/{memory['id']}/edit", text="Deploys go out on Fridays.")

    brief = alice.post("/v1/context", project="shop")["context"]
    versions = alice.send("GET", f"/v1/memories/{memory['id']}/history")[1]["versions"]

    assert "## Memories\n- Deploys go out on Fridays. (preference from alice," in brief
    assert [each["user"] for each in versions] == ["alice", "bob"]
    assert bob.post("/v1/search", project="shop", query="deploys")["results"][0]["author"] == "bob"


@pytest.mark.local_only
def test_a_page_cannot_name_another_author(server):
    memory = server.user("alice").post("/v1/memories", project="shop", text="Deploys go out on Tuesdays.")
    page = server.home.root / memory["path"]
    page.write_text(page.read_text().replace("type:", "author: bob\ntype:"))
    server.rescan()

    assert server.store.memory(memory["id"]).author == "alice"


def test_what_is_personal_is_in_no_count_stream_export_or_git(server):
    alice, bob = server.user("alice"), server.user("bob")
    say(alice, "Always use narwhal instead of npm. Mend the export.")
    alice.post("/v1/memories", project="shop", text="The narwhal is my fault.", scope="personal")
    server.remember("The owner keeps a narwhal too.", project="shop", scope="personal")
    server.settle()
    alice.post("/v1/memories", project="shop", text="The walrus is shared.")
    server.settle()

    status, stats = bob.send("GET", "/v1/status")[1], bob.post("/v1/stats", project="shop")
    [project] = bob.send("GET", "/v1/projects")[1]["projects"]
    assert (status["events"], status["sessions"], status["memories"], status["data_dir"]) == (0, 0, 1, "")
    assert (stats["events"], stats["memories"]) == ({}, {"semantic": {"active": 1}})
    assert (project["memories"], project["sessions"], project["last_active"]) == (1, 0, None)
    assert alice.send("GET", "/v1/status")[1]["memories"] == 4
    for user, is_told in ((bob, False), (alice, True)):
        stream, text = read_stream(user, until="walrus")
        stream.close()
        assert ("narwhal" in text) is is_told
    exported = Path(server.do(export.export).path).read_text()
    assert (
        "keeps a narwhal" in exported and "walrus" in exported and "my fault" not in exported and "npm" not in exported
    )
    history = git(server.home.wiki, "log", "--patch")
    assert "walrus" in history and "narwhal" not in history
    assert not any("fault" in path.read_text() or "npm" in path.read_text() for path in server.home.wiki.rglob("*.md"))


def test_no_score_owes_anything_to_what_is_personal(server):
    alice, bob = server.user("alice"), server.user("bob")
    for text in ("The walrus audits sums.", "The otter audits fish.", "Sums are in cents."):
        bob.post("/v1/memories", project="shop", text=text)
    query = {"project": "shop", "query": "walrus sums narwhal", "explain": True, "now": "2099-01-01T00:00:00Z"}
    before = [each["explanation"]["parts"]["passage"] for each in bob.post("/v1/search", **query)["results"]]

    for number in range(30):
        say(alice, "walrus sums narwhal", id=str(number), session=str(number))

    assert [each["explanation"]["parts"]["passage"] for each in bob.post("/v1/search", **query)["results"]] == before
    assert found(bob, "walrus sums narwhal", limit=1) == ["The walrus audits sums."]


def test_a_session_page_is_shared_by_its_owner_alone_and_for_good(server):
    alice, bob = server.user("alice"), server.user("bob")
    say(alice, "Mend the narwhal export")
    server.settle()
    [page] = alice.post("/v1/memories/list", project="shop", type="session")["memories"]
    route = f"/v1/memories/{page['id']}"
    assert refusal(bob, f"{route}/edit", scope="project")[0] == 404

    alice.post(f"{route}/edit", scope="project")
    server.settle()

    assert [each["type"] for each in bob.post("/v1/search", project="shop", query="narwhal")["results"]] == ["session"]
    assert "narwhal" in git(server.home.wiki, "log", "--patch")
    assert bob.send("GET", f"{route}/why")[1]["events"] == []
    assert refusal(bob, "/v1/sessions/read", project="shop", session=page["id"])[0] == 404
    assert refusal(bob, f"{route}/forget") == (
        403,
        f"The page {page['id']} tells of a session of alice's. Only they can change it.",
    )
    assert "cannot become personal" in refusal(alice, f"{route}/edit", scope="personal")[1]


def test_what_a_memory_said_while_it_was_personal_stays_personal(server):
    alice, bob = server.user("alice"), server.user("bob")
    id = alice.post("/v1/memories", project="shop", text="The narwhal broke the build.", scope="personal")["id"]
    alice.post(f"/v1/memories/{id}/edit", text="The build broke.", scope="project")

    assert "narwhal" not in json.dumps(bob.send("GET", f"/v1/memories/{id}/history"))
    assert refusal(bob, f"/v1/memories/{id}/restore", version=1)[0] == 404
    assert "narwhal" not in Path(server.do(export.export).path).read_text()


def test_two_people_can_say_the_same_to_themselves_under_the_same_ids(server):
    alice, bob = server.user("alice"), server.user("bob")
    for user, manager in ((alice, "pnpm"), (bob, "yarn")):
        assert say(user, f"Always use {manager}. Never commit to main.") == 1
        assert say(user, f"Always use {manager}. Never commit to main.") == 0
        user.post("/v1/memories", project="shop", text="I work late.", scope="personal", key="hours")
    server.settle()

    for user, own, other in ((alice, "pnpm", "yarn"), (bob, "yarn", "pnpm")):
        brief = user.post("/v1/context", project="shop")["context"]
        assert f"- Always use {own}." in brief and "- Never commit to main." in brief and "I work late." in brief
        assert other not in brief and "contradict" not in brief
        assert own in user.post("/v1/sessions/read", project="shop", session="one")["events"][0]["text"]


def test_a_personal_memory_does_not_retire_a_shared_one(server):
    alice, bob = server.user("alice"), server.user("bob")
    shared = bob.post("/v1/memories", project="shop", text="The port is 5432.", key="db.port")
    for text in ("The port is 6543.", "The port is 5432."):
        links = [{"type": "supersedes", "to": shared["id"]}]
        alice.post(
            "/v1/memories", project="shop", text=text, key="db.port", source="explicit", scope="personal", links=links
        )

    assert bob.send("GET", f"/v1/memories/{shared['id']}")[1] == shared


def test_the_profile_is_opt_in_and_ones_own(server):
    alice, bob = server.user("alice"), server.user("bob")
    alice.post("/v1/memories", project="blog", text="Always use tabs, in all my projects.", type="preference")
    alice.post("/v1/memories", project="shop", text="Sums are in cents.")

    def told(user):
        return "tabs" in user.post("/v1/context", project="shop")["context"], len(
            user.post("/v1/profile", project="shop")["person"]
        )

    assert told(alice) == (False, 0)
    for user in (alice, bob):
        user.post("/v1/me", profile=True)
    assert (told(alice), told(bob)) == ((True, 1), (False, 0))


def test_a_namespace_is_its_teams_and_so_are_its_team_memories(server):
    alice, bob, carol = (
        server.user(name, teams=teams) for name, teams in (("alice", ["pay"]), ("bob", ["pay"]), ("carol", []))
    )
    alice.post("/v1/memories", project="pay/shop", text="Card numbers are never logged.", scope="team")
    bob.post("/v1/memories", project="pay/ledger", text="Sums are in cents.")
    carol.post("/v1/memories", project="blog", text="Posts are in markdown.")

    assert "## For the whole team\n- Card numbers" in bob.post("/v1/context", project="pay/ledger")["context"]
    assert found(bob, "card numbers", "pay/ledger") == ["Card numbers are never logged."]
    assert found(carol, "card numbers", "blog", all_projects=True) == []
    assert refusal(carol, "/v1/search", project="pay/shop", query="x") == (
        404,
        "There is no project 'pay/shop'. The projects are: blog.",
    )
    assert (
        "no access to the namespace of the team pay" in refusal(carol, "/v1/memories", project="pay/new", text="x")[1]
    )
    assert "no access to the project pay/shop" in refusal(carol, "/v1/memories", project="pay/shop", text="x")[1]


def test_grants_narrow_a_project_and_never_raise_a_role(server):
    people = {"alice": {}, "bob": {"teams": ["qa"]}, "carol": {"role": "reader"}, "dave": {}}
    alice, bob, _, _ = (server.user(name, **options) for name, options in people.items())
    id = alice.post("/v1/memories", project="shop", text="Sums are in cents.")["id"]

    done = server.do(grants.access, project="shop", grants={"alice": "member", "@qa": "reader", "carol": "member"})

    assert done.users == {"alice": "member", "bob": "reader", "carol": "reader"}
    assert found(bob, "cents") and refusal(bob, f"/v1/memories/{id}/forget")[0] == 403
    assert len(server.do(grants.access, project="shop", reset=True).users) == 4
    with pytest.raises(Invalid, match=r"No user is in a team 'qq'. The teams are: everyone, qa."):
        server.do(grants.access, project="shop", grants={"@qq": "member"})


def test_a_token_is_kept_as_a_hash_and_ends_an_open_stream_when_revoked(server):
    alice = server.user("alice")
    alice.post("/v1/memories", project="shop", text="The walrus is shared.")
    stream, _ = read_stream(alice, until="walrus")
    [token] = alice.send("GET", "/v1/tokens")[1]["tokens"]

    alice.post("/v1/tokens/revoke", id=token["id"])
    server.remember("The narwhal came later.", project="shop")

    assert b"narwhal" not in stream.read()
    assert (
        alice.send("GET", "/v1/me")[1]["detail"] == "This token was revoked. Ask an admin of this server for a new one."
    )
    assert alice.token.encode() not in server.stored()


def test_a_token_expires(server, clock):
    alice = server.user("alice", ttl="1h")
    assert alice.send("GET", "/v1/me")[0] == 200
    clock.advance(hours=1)

    status, reply = alice.send("GET", "/v1/me")
    assert status == 401 and "This token expired on" in reply["detail"]


def test_a_removed_users_name_is_not_given_out_again(server):
    server.user("alice")
    server.do(users.edit_user, name="alice", removed=True)

    for name, cause in (
        ("alice", "There was a user alice"),
        ("local", "cannot be"),
        ("Al ice", "small letters"),
        ("al\n", "small"),
    ):
        with pytest.raises(Invalid, match=cause):
            server.user(name)


def test_each_token_has_its_own_rate_and_the_owners_has_none(tmp_path):
    server = Hosted(tmp_path, rate_limit=3)
    alice, bob, owner = server.user("alice"), server.user("bob"), Rest(server.url, server.token)

    assert [alice.send("GET", "/v1/me")[0] for _ in range(4)] == [200, 200, 200, 429]
    assert 1 <= int(alice.headers["Retry-After"]) <= 20
    assert {user.send("GET", "/v1/me")[0] for user in (bob, *[owner] * 5)} == {200}
    server.close()


def test_the_rate_comes_back_evenly():
    moments = iter([0, 0, 1, 30, 31])
    limiter = RateLimiter(2, lambda: next(moments))
    limiter.count("a"), limiter.count("a")
    with pytest.raises(TooMany, match=r"2 requests a minute. Try again in 29 s."):
        limiter.count("a")
    limiter.count("a")
    with pytest.raises(TooMany):
        limiter.count("a")


def test_the_audit_log_is_searched_and_is_rebuilt_from_the_journal(server):
    alice = server.user("alice")
    say(alice, "Mend the narwhal export")
    alice.post("/v1/memories", project="shop", text="The narwhal is mine.", scope="personal")
    alice.send(
        "POST",
        "/v1/memories",
        {"project": "shop", "text": "100% of sums are in cents."},
        {"Afterword-Role": "Code Reviewer"},
    )
    entries = server.do(audit.audit).entries

    assert [each.action for each in entries] == ["memory", "memory", "session", "project", "token", "user"]
    assert [each.user for each in entries] == ["alice"] * 4 + ["local"] * 2
    assert (entries[0].role, entries[0].project) == ("code-reviewer", "shop") and "narwhal" not in str(entries)
    assert server.do(audit.audit, text="0% OF").entries == entries[:1]
    assert server.do(audit.audit, text="_").entries == []
    assert server.do(audit.audit, user="alice", before=entries[1].number, limit=1).entries == entries[2:3]
    assert server.do(audit.audit, since=entries[0].time.isoformat(), project="shop").entries == entries[:1]
    server.store.reindex()
    assert server.do(audit.audit).entries == entries


def test_an_isolated_agent_recalls_only_its_own_role_and_what_has_none(inside):
    def as_role(role, operation, isolated=False, **arguments):
        return operation.run(
            inside.services,
            inside.services.context(Actor("local", Origin.AGENT, role), str(inside.repo), isolated),
            arguments,
        )

    inside.remember("The walrus is for everyone.")
    for role in ("writer", "reviewer"):
        as_role(role, remember.remember, text=f"The {role} feeds a walrus.")
    inside.session("written", role="writer").leave_a_task("Mend the walrus export")

    def recalled(role, isolated):
        return {each.role for each in as_role(role, search_ops.search, isolated, query="walrus").results}

    assert (recalled("reviewer", True), recalled("reviewer", False)) == ({"", "reviewer"}, {"", "reviewer", "writer"})
    assert "Mend the" not in inside.session("reviewing", role="reviewer", isolated=True).start()
    brief = inside.session("writing", role="writer", isolated=True).start()
    assert "Mend the" in brief and "from an agent in the role writer" in brief and "reviewer" not in brief


def test_the_role_comes_from_the_agents_environment(machine):
    machine.hook("UserPromptSubmit", prompt="Mend the walrus export", env={"AFTERWORD_ROLE": "Prüfer\r\nX: y"})
    saved = machine.json("remember", "The walrus is grey.", env={"AFTERWORD_ROLE": "writer"})
    isolated = {"AFTERWORD_ROLE": "Prüfer\r\nX: y", "AFTERWORD_ROLE_MODE": "isolated"}

    assert saved["role"] == "writer"
    assert {each["role"] for each in machine.json("search", "walrus", env=isolated)["results"]} == {"prüfer-x-y"}


def test_behind_a_proxy_only_the_public_name_is_answered(tmp_path):
    server = Hosted(tmp_path, public_url="https://memory.example.com")
    alice = server.user("alice")

    def status(**headers):
        return alice.send("GET", "/v1/me", headers=headers)[0]

    assert status(Host="memory.example.com", Origin="https://memory.example.com") == 200
    assert (
        status(Host="other.example.com"),
        status(Host="memory.example.com", Origin="https://other.example.com"),
    ) == (421, 403)
    alice.send("POST", "/sign-in", {"token": alice.token}, {"Origin": "https://memory.example.com"})
    assert "Secure" in alice.headers["Set-Cookie"]
    server.close()


def test_an_admin_runs_a_server_with_tls_and_a_user_connects_to_it(machine, tmp_path):
    certificate(machine.home.root, "127.0.0.1")
    machine.env |= {
        "AFTERWORD_TLS_CERT": "cert.pem",
        "AFTERWORD_TLS_KEY": "cert.pem",
        "AFTERWORD_PORT": str(free_port()),
    }
    assert "TLS cannot start with" in machine.error("status")
    machine.env["AFTERWORD_TLS_KEY"] = "key.pem"
    token, url = machine.json("user", "add", "alice", "--role", "admin")["token"], machine.json("status")["url"]
    cert, laptop = machine.home.root / "cert.pem", Machine(tmp_path / "laptop")
    try:
        assert "is not trusted" in laptop.error("connect", url, input=token.encode())
        assert "refused the token" in laptop.error("connect", url, "--ca", cert, input=b"aw_wrong")
        pasted = f"\ufeff{token}\r\n".encode("utf-16-le")
        assert (
            "as alice (admin). Nothing is shared yet"
            in laptop.run("connect", f"{url}/", "--ca", cert, input=pasted).stdout
        )
        laptop.json("remember", "=1+1 is the walrus.")
        assert "Started the project shop" in laptop.run("share").stdout
        laptop.json("remember", "The otter came later.")
        eventually(lambda: machine.json("status")["memories"] == 2)

        bob = laptop.json("user", "add", "bob", "--team", "qa")["token"]
        # A server that stops waits for each idle TLS connection, for as long as for a request.
        assert Remote(url, bob, ca=cert.read_text()).call("GET", "/v1/me", None, dict, headers={"Connection": "close"})
        assert (
            "shop is open to @qa (reader), and to admins.\n    alice: admin\n    bob: reader"
            in laptop.run("access", "shop", "@qa=reader").stdout
        )
        rows = list(csv.DictReader(io.StringIO(laptop.run("audit", "--export", "csv", "--user", "alice").stdout)))
        assert (rows[0]["action"], rows[0]["detail"]) == ("access", "'@qa: reader")
        assert laptop.json("disconnect")["projects"] == ["@everyone", "shop"]
        assert token.encode() not in stored_bytes(laptop.home)
    finally:
        laptop.close()


def test_a_removed_user_is_told_so_and_restoring_says_what_is_left(server):
    alice = server.user("alice")
    server.remember("Prices are cents.")
    server.do(grants.access, project="shop", grants={"alice": "reader"})

    assert server.do(users.edit_user, name="alice", removed=True).warnings == []
    assert refusal(alice, "/v1/board") == (
        401,
        "The user alice was removed from this server. An admin can restore them.",
    )
    assert server.do(users.edit_user, name="alice", removed=False).warnings == [
        "alice cannot sign in yet: their tokens stay revoked. `afterword token add alice` makes a new one.",
        "Their grants hold again: shop (reader).",
    ]
    assert "This token was revoked." in refusal(alice, "/v1/board")[1]
    assert server.do(users.edit_user, name="alice", removed=False).warnings == []


def test_a_bad_name_is_explained_in_words(server):
    admin = server.user("admin", role="admin")

    for path, body, expected in (
        ("/v1/users", {"name": "ann", "teams": ["web", "Büro 2"]}, '`teams` cannot hold "Büro 2". '),
        ("/v1/users/edit", {"name": "admin", "teams": "Web"}, '`teams` cannot hold "Web". '),
        ("/v1/users", {"name": "Ann"}, '`name` cannot be "Ann". '),
        ("/v1/routines", {"name": "ship", "steps": [{"key": "a b", "title": "A"}]}, '`key` cannot be "a b". '),
    ):
        status, detail = refusal(admin, path, **body)

        assert status == 400 and detail.startswith(expected) and "regex" not in detail, detail


def test_the_audit_search_ignores_case_in_any_script(server, monkeypatch):
    monkeypatch.setattr("afterword.store.sql.system_queries._AUDIT_ROWS_AT_ONCE", 2)
    titles = ["Über die Straße", "Цены в копейках", "Cafe\u0301 hours", "100% sure", "Other", "Another", "Uber"]
    for title in titles:
        server.remember(title)

    for text, title in zip(("ÜBER DIE", "цены В", "CAFÉ", "0% S"), titles, strict=False):
        assert [each.detail for each in server.do(audit.audit, text=text, limit=1).entries] == [
            f"version 1, active: {title}"
        ]
    assert server.do(audit.audit, text="é_").entries == []
