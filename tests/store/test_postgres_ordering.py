"""Writes to different projects on PostgreSQL: they do not wait for each other, and may commit in any order.

Most tests hold one transaction open, with all of its locks and numbers, just before its commit.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import numpy as np
import pytest

from afterword.access.ops import grants, users
from afterword.access.tokens import find_token
from afterword.board.ops import leases
from afterword.learning.consolidation import consolidate
from afterword.model.errors import Conflict, Forbidden, Invalid, Unauthorized, Unavailable
from afterword.model.event import Event, Kind, now
from afterword.model.memory import PERSON, Actor, Origin, Use
from afterword.model.passages import Tier
from afterword.model.project import Merger
from afterword.model.session import Claim, Offer
from afterword.model.snapshot import Snapshot
from afterword.purge import ops as purge_ops
from afterword.server import http
from afterword.store.postgres import journal, mixed_groups, stalls
from afterword.store.sql.entries import Entry

from tests.helpers.database_proxy import DatabaseProxy
from tests.helpers.hosted import Hosted
from tests.helpers.inside import Inside
from tests.helpers.machine import Rest, eventually
from tests.helpers.two_servers import event, follow, locked, race, say, start_projects, waiting_for_locks

SECRET = "narwhal-tusk-4417"


@pytest.fixture
def blocked(pool, postgres, empty_store):
    """Starts the work, and returns its future once it waits for a lock in the database."""

    def start(work, *arguments, **options):
        future = pool.submit(work, *arguments, **options)
        eventually(lambda: future.done() or waiting_for_locks(postgres, empty_store))
        assert not future.done(), future.result()
        return future

    return start


def test_an_event_takes_at_most_four_round_trips_from_request_to_reply(postgres, empty_store, tmp_path, monkeypatch):
    monkeypatch.setattr(http, "_MAX_CATALOG_SECONDS", 60)
    with (
        closing(DatabaseProxy(postgres.port)) as proxy,
        closing(Hosted(tmp_path, proxy.url(empty_store))) as server,
    ):

        def round_trips(client, id, session, text="Walrus"):
            before = proxy.round_trips
            sent = {"id": id, "project": "shop", "session": session, "kind": "prompt", "text": text}
            assert client.post("/v1/events", events=[sent]) == {"accepted": 1}
            return proxy.round_trips - before

        say(server, SECRET, session="purged")
        server.do(purge_ops.purge, what="session", session="purged")
        owner, member = Rest(server.url, server.token), server.user("ada")
        server.do(grants.access, project="shop", grants={"ada": "member"})

        assert [round_trips(owner, id, "own") for id in "ab"] == [2, 2]
        assert [round_trips(member, id, "hers") for id in "cd"] == [3, 3]
        server.user("bo")
        assert round_trips(member, "e", "hers", "A long walrus. " * 1000) == 3
        monkeypatch.setattr(http, "_MAX_CATALOG_SECONDS", 0)  # As if the body had been slow to come.
        assert round_trips(member, "f", "hers") == 4


def test_a_hooks_event_is_durable_after_four_round_trips_and_a_memorys_commit_takes_three(
    postgres, empty_store, tmp_path, patient
):
    with closing(DatabaseProxy(postgres.port)) as proxy:
        server = Inside(tmp_path, database_url=proxy.url(empty_store))

        def round_trips(work, *arguments):
            before = proxy.round_trips
            work(*arguments)
            return proxy.round_trips - before

        with closing(server.store):
            server.session("one").prompt("List the files")
            memory = server.remember("The walrus audits sums.")
            # A reply adds one, for the board's signals.
            hooks = [server.session("one", wants_brief=wants_reply) for wants_reply in (False, True)]
            assert [round_trips(each.passes, "ls") for each in hooks] == [4, 5]
            assert round_trips(server.store.commit, [memory.revised(text="The otter audits sums.")], PERSON) == 3


def test_an_open_write_holds_up_no_other_project_on_either_server(pair, open_write, blocked):
    first, second = pair
    start_projects(first, "shop", "blog")

    with open_write(say, first, "slow"):
        behind = blocked(say, second, "behind")
        for number, server in enumerate(pair):
            assert say(server, f"quick {number}", project="blog") == 1
            assert say(server, "new", project=f"new {number}") == 1
            assert server.remember(f"The otter has {number} pups.", project="blog")
            assert server.do(leases.take_lease, project="blog", resource=f"src/{number}")
            assert server.do(users.add_user, name=f"user{number}")

    assert behind.result() == 1
    assert [each.id for each in second.store.events(first.store.project("shop").id, "one")] == ["slow", "behind"]
    assert second.store.verify().problems == []


def test_a_write_that_waits_for_one_of_its_projects_does_not_keep_the_other(pair, empty_store, blocked):
    first = pair[0]
    projects = start_projects(first, "shop", "blog")

    for stuck, free in (projects, projects[::-1]):
        with locked(empty_store, stuck):
            both = blocked(first.store.commit, [event(f"both {stuck}", each) for each in projects], PERSON)
            assert [each.store.commit([event(f"{id(each)} {stuck}", free)], PERSON) for each in pair] == [1, 1]
        assert both.result() == 2


def test_counting_a_read_in_a_locked_project_holds_up_none_in_another(pair, empty_store, blocked):
    server = pair[0]
    stuck, free = (server.remember("The walrus audits sums.", project=name) for name in ("shop", "blog"))

    with locked(empty_store, stuck.project):
        waiting = blocked(server.store.commit, [Use(stuck.id)], PERSON)
        assert server.store.commit([Use(free.id)], PERSON) == 1

    assert waiting.result() == 1


def test_a_crowd_at_a_locked_project_leaves_threads_and_connections_to_the_others(hosted, empty_store, monkeypatch):
    server = hosted[0]
    shop, _ = start_projects(server, "shop", "blog")

    def send(number, project="shop"):
        said = {"id": f"e{number}", "project": project, "session": "one", "kind": "prompt", "text": "Walrus"}
        path, body = [
            ("/v1/events", {"events": [said]}),
            ("/v1/memories", {"project": project, "text": f"Otters have {number} pups.", "key": f"pups.{number}"}),
            ("/v1/leases", {"project": project, "resource": f"src/{number}"}),
        ][number % 3]
        return Rest(server.url, server.token).send("POST", path, body)[0]

    monkeypatch.setattr(stalls, "STALL_SECONDS", 0.2)
    monkeypatch.setattr(server.store._writer._stalls, "_waiters", threading.Semaphore(waiters := 3))
    with ThreadPoolExecutor(45) as clients:
        with locked(empty_store, shop):
            crowd = [clients.submit(send, number) for number in range(45)]
            eventually(lambda: sum(each.done() for each in crowd) == len(crowd) - waiters)
            monkeypatch.setattr(stalls, "STALL_SECONDS", 10)
            assert [send(number, "blog") for number in range(3)] == [200] * 3

        assert sorted(each.result() for each in crowd) == [200] * waiters + [503] * (len(crowd) - waiters)


def test_a_locked_project_does_not_keep_the_others_from_their_pages(pair, empty_store, monkeypatch):
    server = pair[0]
    shop, blog = start_projects(server, "shop", "blog")
    monkeypatch.setattr(stalls, "STALL_SECONDS", 0.2)

    with locked(empty_store, shop):
        consolidate(server.store, server.services.turn_logs, server.services.learner, at_once=True)

    assert [server.store.session(id, name).consolidated for id, name in ((shop, "shop"), (blog, "blog"))] == [0, 1]


def test_a_stream_does_not_pass_over_a_late_commit(hosted, open_write, monkeypatch):
    first, second = hosted
    start_projects(first, "blog", "shop")
    monkeypatch.setattr(journal, "_SETTLE_SECONDS", 0)
    with follow(second) as stream:
        assert [next(stream)[0], next(stream)[0]] == ["first in blog", "first in shop"]
        with open_write(say, first, "slow"):
            assert say(second, "quick", project="blog") == 1
            cursor = second.store.changes("", 1)[-1].cursor
            assert second.store.changes(cursor, 10) == []
            # An export or a purge must have all that was acknowledged.
            assert list(second.store.entries())[-1].data.id == "quick"

        assert [each.record.id for each in second.store.changes(cursor, 10)] == ["slow", "quick"]
        assert [next(stream)[0], next(stream)[0]] == ["slow", "quick"]


def test_a_stream_goes_on_past_a_write_that_never_commits(hosted, open_write, postgres, empty_store):
    first, second = hosted
    start_projects(first, "blog", "shop")
    with follow(second) as stream:
        assert [next(stream)[0], next(stream)[0]] == ["first in blog", "first in shop"]
        with pytest.raises(Unavailable), open_write(say, first, "lost"):
            say(second, "quick", project="blog")
            sql = "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE state = 'idle in transaction'"
            postgres.sql(sql, empty_store)

        assert next(stream)[0] == "quick"


def test_a_relays_cursor_does_not_pass_over_a_late_commit(pair, open_write):
    first, second = pair
    shop, blog = start_projects(first, "shop", "blog")
    memories = {project: first.remember("The walrus audits sums.", project=project) for project in (shop, blog)}

    def write(server, project):
        claim = Claim(project, "one", Offer(server.store.project(project).name, 0))
        server.store.commit([event("late", project), claim, memories[project].revised(pinned=True)], PERSON)

    with open_write(write, first, shop):
        write(second, blog)
        early = second.store.project_changes(shop, "")
    late = second.store.project_changes(shop, early.cursor)

    assert ([each.id for each in early.events], early.claims) == (["first in shop"], [])
    assert ([each.id for each in late.events], len(late.claims), late.is_anew) == (["late"], 1, False)
    assert [each.pinned for each in late.memories] == [True]


def test_search_vectors_and_the_mirror_take_in_a_late_commit(pair, open_write):
    first, second = pair
    start_projects(first, "shop", "blog")
    embedded = []

    def catch_up():
        while batch := second.store.unembedded("test:2", Tier.MEMORY, 100):
            embedded.extend(batch.texts.values())
            second.store.save_vectors("test:2", batch, dict.fromkeys(batch.texts, np.ones(2, np.float32)))
        second.store._mirror.follow(at_once=True)
        pages = " ".join(path.name for path in second.home.wiki.glob("*/*/*.md"))
        return "otters" in pages, "herons" in pages, second.found("otters", project="shop")

    with open_write(first.remember, "Otters come late.", project="shop"):
        second.remember("Herons come early.", project="blog")
        assert catch_up() == (False, True, [])

    assert catch_up() == (True, True, ["Otters come late."])
    assert [any(word in text for text in embedded) for word in ("Otters", "Herons")] == [True, True]


def test_retention_takes_in_a_late_commit_of_old_output(pair, open_write):
    first, second = pair
    shop, blog = (first.remember("Sums.", project=name).project for name in ("shop", "blog"))
    long_ago = now() - timedelta(days=400)

    def import_call(server, project):
        call = event("call", project, kind=Kind.TOOL, time=long_ago, command="make", text="Raw output")
        server.store._commit([Entry(long_ago, PERSON, call)], PERSON)

    with open_write(import_call, first, shop):
        import_call(second, blog)
        second.store.drop_output(now())
    second.store.drop_output(now())

    in_journal = [entry.data for entry in second.store.entries() if isinstance(entry.data, Event)]
    assert [each.text for each in [*in_journal, *second.store.events_by_id("call")]] == [""] * 4


def test_a_snapshot_comes_after_an_open_write_of_a_memory_and_stops_no_event(pair, open_write, blocked):
    first, second = pair
    start_projects(first, "shop", "blog")

    with open_write(say, first, "open"):
        assert second.store.commit([Snapshot("earlier")], PERSON) == 1

    with open_write(first.remember, "Otters come late.", project="shop"):
        second.remember("Herons come early.", project="blog")
        snapshot = blocked(second.store.commit, [Snapshot("now")], PERSON)
        assert (say(second, "meanwhile", project="blog"), snapshot.done()) == (1, False)

    assert (snapshot.result(), second.store.changed_since("now")) == (1, {})


@pytest.mark.parametrize("earlier", ["write", "purge"])
def test_a_purge_that_races_a_write_leaves_no_secret(pair, open_write, blocked, postgres, empty_store, earlier):
    first, second = pair
    [shop] = start_projects(first, "shop")
    steps = {
        "write": lambda: first.store.commit([event("told", shop, text=f"It is {SECRET} now")], PERSON),
        "purge": lambda: second.do(purge_ops.purge, what="secret", secrets=[SECRET], exact=True),
    }

    with open_write(steps.pop(earlier)):
        later = blocked(*steps.values())
    later.result()

    assert [each.text for each in first.store.events(shop, "one")] == ["It is [purged] now"]
    assert not any(
        SECRET.encode() in line for (line,) in postgres.sql("SELECT line FROM afterword.journal", empty_store)
    )


REVOCATIONS = {
    "grant": (lambda server, _: server.do(grants.access, project="shop", grants={}), Forbidden),
    "role": (lambda server, _: server.do(users.edit_user, name="ada", role="reader"), Forbidden),
    "token": (lambda server, token: server.do(users.revoke_token, id=token), Unauthorized),
}


@pytest.mark.parametrize(("revoke", "refusal"), REVOCATIONS.values(), ids=list(REVOCATIONS))
def test_a_revocation_waits_for_an_open_write_and_stops_the_next(pair, open_write, blocked, revoke, refusal):
    first, second = pair
    [shop] = start_projects(first, "shop")
    token = find_token(first.store, first.do(users.add_user, name="ada").token).id
    ada = Actor("ada", Origin.PERSON)
    # Both requests have been let in before the revocation.
    early, late = (first.services.context(ada, token=token).store for _ in range(2))

    with open_write(early.commit, [event("early", shop)], ada):
        revoking = blocked(revoke, second, token)
    revoking.result()

    with pytest.raises(refusal):
        late.commit([event("late", shop)], ada)
    assert [each.id for each in second.store.events(shop, "one")] == ["early"]


@pytest.mark.parametrize("earlier", ["write", "merger"])
@pytest.mark.parametrize("written", ["old", "new"])
def test_a_merger_that_races_a_write_to_either_project_loses_nothing(pair, open_write, blocked, earlier, written):
    first, second = pair
    ids = dict(zip(("old", "new", "blog"), start_projects(first, "old", "new", "blog"), strict=True))
    first.store.commit([Claim(ids["old"], "old", Offer("old", 0)), Claim(ids["new"], "new", Offer("new", 0))], PERSON)
    memory = first.remember("The walrus audits sums.", project=written)
    cursor = first.store.project_changes(ids["new"], "").cursor
    steps = {
        "write": lambda: first.store.commit([event("racing", ids[written]), Use(memory.id)], PERSON),
        "merger": lambda: second.store.reorganise(Merger(ids["old"], ids["new"]), PERSON),
    }

    with open_write(steps.pop(earlier)):
        later = blocked(*steps.values())
        assert say(first, "elsewhere", project="blog") == 1
    later.result()

    changes = first.store.project_changes(ids["new"], cursor)
    assert [each.project for each in first.store.events_by_id("racing")] == [ids["new"]]
    assert {"racing", "first in old"} <= {each.id for each in changes.events}
    assert "old" in [each.session for each in changes.claims]
    assert first.store.activity([memory.id])[memory.id].reads == 1
    assert first.store.verify().problems == []


def test_writes_to_several_projects_in_any_order_all_commit_and_replay_alike(pair):
    projects = start_projects(pair[0], *"abcd")

    def write(server, number):
        chosen = [projects[(number + step * (number // 4 + 1)) % 4] for step in range(3)]
        return server.store.commit([event(f"{number} {at}", each) for at, each in enumerate(chosen)], PERSON)

    assert race(pair, write, 16) == [3] * 16
    assert pair[0].store.verify().problems == []


@pytest.mark.parametrize("trouble", ["none", "a lock", "a refusal"])
def test_events_for_several_projects_share_a_transaction_unless_one_is_in_trouble(
    pair, open_write, pool, postgres, empty_store, monkeypatch, trouble
):
    monkeypatch.setattr(mixed_groups, "MAX_WAIT_SECONDS", 60)
    server = pair[0]
    first, *others = start_projects(server, "a", "b", "c")
    pair[1].store.commit([event("hers", first, session="taken")], Actor("ada", Origin.PERSON))
    troubled = event("mixed", first, session="taken" if trouble == "a refusal" else "one")

    with locked(empty_store, first if trouble == "a lock" else "another"):
        with open_write(server.store.commit, [event("earlier", others[0])], PERSON):
            sent = [troubled, *(event("mixed", project) for project in others)]
            writing = [pool.submit(server.store.commit, [each], PERSON) for each in sent]
            eventually(lambda: len(server.store._writer._mixed_groups._next.commits) == len(sent))
        assert [each.result() for each in writing[1:]] == [1, 1]

    assert isinstance(writing[0].exception(), Conflict) if trouble == "a refusal" else writing[0].result() == 1
    sql = "SELECT count(DISTINCT xmin::text) FROM afterword_index.events WHERE id = 'mixed'"
    assert postgres.sql(sql, empty_store) == [({"none": 1, "a lock": 3, "a refusal": 2}[trouble],)]
    assert server.store.verify().problems == []


def test_a_large_group_is_written_beside_an_open_one_unless_they_share_a_project(
    pair, open_write, pool, postgres, empty_store, monkeypatch
):
    monkeypatch.setattr(mixed_groups, "MAX_WAIT_SECONDS", 60)
    monkeypatch.setattr(mixed_groups, "_MIN_COMMITS_TO_OVERLAP", 2)
    server = pair[0]
    held, *others = start_projects(server, "a", "b", "c")

    def start(id, projects):
        return [pool.submit(server.store.commit, [event(id, project)], PERSON) for project in projects]

    with open_write(server.store.commit, [event("open", held)], PERSON):
        assert [each.result(timeout=30) for each in start("beside", others)] == [1, 1]
        after = start("after", [held, others[0]])
        eventually(lambda: len(server.store._writer._mixed_groups._next.commits) == 2)

    assert [each.result() for each in after] == [1, 1]
    sql = "SELECT count(DISTINCT xmin::text) FROM afterword_index.events WHERE id IN ('beside', 'after')"
    assert (postgres.sql(sql, empty_store), server.store.verify().problems) == ([(2,)], [])


def test_rows_that_share_statements_are_stored_as_they_were_given(pair):
    """43 rows make statements of three sizes. Some have NULLs, and some are repeats."""
    server = pair[0]
    [shop] = start_projects(server, "shop")
    texts = ["", "It's $1 (or ?) {} \\N \0 é", "Walrus"]
    sent = [
        event(str(at), shop, session=f"s{at}", text=texts[at % 3], fingerprint=f"f{at}" * (at % 2)) for at in range(43)
    ]

    assert (server.store.commit(sent[:5], PERSON), server.store.commit([*sent, sent[9]], PERSON)) == (5, 38)
    assert [server.store.events(shop, each.session) for each in sent] == [[each] for each in sent]
    assert server.store.verify().problems == []


def test_a_commit_that_the_database_refuses_costs_nothing_of_its_group(pair, open_write, pool):
    server = pair[0]
    [shop] = start_projects(server, "shop")
    too_long = np.random.default_rng(1).bytes(4000).hex()

    with open_write(say, server, *map(str, range(20)), session="batch"):
        group = [pool.submit(server.store.commit, [event(id, shop)], PERSON) for id in ("a", too_long, "b")]
        [queue] = server.store._writer._queues.values()
        eventually(lambda: len(queue._waiting) == len(group))

    assert isinstance(group[1].exception(), Invalid)
    assert [group[0].result(), group[2].result(), server.store.session(shop, "one").events] == [1, 1, 2]
