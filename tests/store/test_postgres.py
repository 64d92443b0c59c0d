"""Two servers on one PostgreSQL database, in this process; and what is said of a database that cannot be used."""

import socket
import sys
import threading
import traceback
from contextlib import suppress

import psycopg
import pytest

from afterword.admin.ops import status
from afterword.board.ops import board, leases
from afterword.model.errors import AfterwordError, Taken, Unavailable
from afterword.model.memory import PERSON, Actor, LinkType, Origin, Use
from afterword.model.project import Project
from afterword.projects.ops import projects
from afterword.sharing.ops import upstream
from afterword.store.postgres import journal, migrations, stalls, store, watcher
from afterword.store.sql.schema import VERSION

from tests.helpers.machine import eventually
from tests.helpers.services import Postgres
from tests.helpers.two_servers import RACERS, follow, held_up, opened, race, say, waiting_for_locks

PASSWORD = "Zq7fake91"


def test_of_racing_claims_one_is_granted_and_all_hear_the_same(pair):
    for session in ("giver", *map(str, range(RACERS))):
        say(pair[0], session, session=session)
    project = pair[0].store.project("shop").id

    def claim(server, number):
        mine = {"project": project, "session": str(number), "offer": {"session": "giver", "claims": 0}}
        return [each.session for each in server.do(upstream.sync, project=project, parcel={"claims": [mine]}).claims]

    told = race(pair, claim)

    [winner] = pair[1].store.session(project, "giver").takers
    assert told == [[winner.session]] * RACERS


@pytest.mark.parametrize("resource", [lambda number: "src", lambda number: "src" + "/deeper" * number])
def test_of_racing_leases_that_overlap_one_is_granted(pair, resource):
    def take(server, number):
        actor = Actor("local", Origin.AGENT, f"role{number}")
        with suppress(Taken):
            return server.do(leases.take_lease, actor=actor, project="shop", resource=resource(number))

    [granted] = filter(None, race(pair, take))

    assert [each.do(board.read_board, project="shop").leases for each in pair] == [[granted]] * 2


def test_racing_memories_under_one_key_form_one_chain(pair):
    def save(server, number):
        return server.remember(f"The port is {5000 + number}.", project="shop", key="db.port", source="explicit")

    saved = race(pair, save)

    [live] = [each.id for each in map(pair[1].fresh, saved) if each.status == "active"]
    retired = [link.to for each in saved for link in each.links if link.type is LinkType.SUPERSEDES]
    assert sorted([live, *retired]) == sorted(each.id for each in saved)


def test_the_same_event_and_memory_sent_to_both_at_once_are_stored_once(pair):
    told = race(pair, lambda server, _: (say(server, "same"), server.remember("Same.", project="shop").id))

    assert sum(accepted for accepted, _ in told) == len({id for _, id in told}) == len(pair[0].store.projects()) == 1


def test_a_write_whose_lock_was_lost_is_refused(pair, postgres, empty_store, pool, monkeypatch):
    def take(server, role, resource):
        return server.do(leases.take_lease, actor=Actor("local", Origin.AGENT, role), project="shop", resource=resource)

    with held_up(monkeypatch, leases.leases, "latest_lease") as has_seen_no_rival:
        slow = pool.submit(take, pair[0], "slow", "src")
        has_seen_no_rival()
        sql = "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = current_database()"
        postgres.sql(f"{sql} AND pid != pg_backend_pid()", empty_store)
        granted = take(pair[1], "quick", "src/app.py")

    assert isinstance(slow.exception(), Unavailable)
    assert pair[0].do(board.read_board, project="shop").leases == [granted]


def test_an_inner_lock_is_free_as_soon_as_its_block_ends(pair, monkeypatch):
    monkeypatch.setattr(stalls, "MAX_WAIT_SECONDS", 0.1)
    first, second = (each.store for each in pair)

    with first.exclusively("outer"):
        with first.exclusively("inner"), first.exclusively("outer"):
            first.commit([Project("abcdefabcdef", "shop")], PERSON)
        with second.exclusively("inner"):
            assert second.project("shop")
        with pytest.raises(Unavailable, match="Try again"), second.exclusively("outer"):
            pass


def test_a_write_locks_projects_in_the_order_of_the_embedding_job(pair, postgres, empty_store, pool):
    server, lock = pair[0], "SELECT FROM afterword_index.stamps WHERE project = %s FOR UPDATE NOWAIT"
    early, late = sorted((server.remember("Sums.", project=name) for name in "ab"), key=lambda each: each.project)

    with psycopg.connect(empty_store) as job:
        job.execute(lock, [early.project])
        writing = pool.submit(server.store.commit, [late.revised(pinned=True), Use(early.id)], PERSON)
        eventually(lambda: waiting_for_locks(postgres, empty_store))
        job.execute(lock, [late.project])

    assert writing.result() == 2


def test_each_job_has_one_leader_until_that_one_is_gone(pair):
    first, second = (each.store for each in pair)
    jobs = [f"job {number}" for number in range(20)]

    race([first, second], lambda each, number: each.leads(jobs[number // 2]), 2 * len(jobs))

    eventually(lambda: all(first.leads(job) or second.leads(job) for job in jobs))
    assert [first.leads(job) + second.leads(job) for job in jobs] == [1] * len(jobs)
    assert (first.leads("first's"), second.leads("first's")) == (True, False)
    first.close(tidy=False)
    eventually(lambda: all(second.leads(job) for job in (*jobs, "first's")))
    assert not first.leads("first's")


def test_a_frozen_leader_loses_its_job_and_knows_it(pair, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(watcher, "_SILENT_SECONDS", 1.5)
        pair[0].reopen()
        frozen, other = (each.store for each in pair)
        eventually(lambda: frozen.leads("job"))

        with frozen._watcher._lock:
            eventually(lambda: other.leads("job"))
            assert not frozen.leads("job")


def test_a_stream_shows_the_other_servers_writes_and_resumes_on_either(hosted):
    say(hosted[0], "old")
    with follow(hosted[1]) as stream:
        assert next(stream)[0] == "old"
        say(hosted[0], "live")
        id, cursor = next(stream)
    ids = [str(number) for number in range(300)]
    say(hosted[0], *ids[:150])
    say(hosted[1], *ids[150:])

    assert id == "live"
    for server in hosted:
        with follow(server, cursor) as stream:
            assert [next(stream)[0] for _ in ids] == ids


def test_servers_that_start_at_once_on_an_empty_database_make_one_store(postgres, tmp_path):
    def start(url, number):
        with opened(url, tmp_path) as each:
            each.commit([Project(f"{number:012}", f"project {number}")], PERSON)
            return each.build(), each.signing_key()

    url = postgres.database()

    assert len(set(race([url], start, 8))) == 1
    assert postgres.sql("SELECT count(*) FROM afterword_index.projects", url) == [(8,)]


@pytest.mark.parametrize(
    "ageing",
    [
        "UPDATE afterword.head SET index_version = index_version - 1; DROP TABLE afterword_index.words",
        "DROP SCHEMA afterword_index CASCADE",
    ],
)
def test_an_older_or_missing_index_is_rebuilt_once(pair, postgres, empty_store, ageing):
    pair[0].remember("The walrus audits sums.")
    old = pair[0].store.build()
    postgres.sql(ageing, empty_store)

    [new] = set(race(pair, lambda server, _: server.reopen() or server.store.build(), 2))

    assert new != old
    assert [each.found("walrus") for each in pair] == [["The walrus audits sums."]] * 2


@pytest.mark.parametrize(
    "upgrade",
    [
        f"UPDATE afterword.head SET index_version = {VERSION + 1}",
        "UPDATE afterword.head SET format = format + 1",
        f"INSERT INTO afterword.migrations VALUES ({len(migrations.MIGRATIONS) + 1})",
    ],
)
def test_a_newer_store_is_refused_at_the_start_and_by_a_running_server(pair, postgres, empty_store, upgrade):
    say(server := pair[0], "before")
    build, last = server.store.build(), server.store.last_entry()
    postgres.sql(upgrade, empty_store)

    for attempt in (lambda: say(server, "after"), server.store.check_writable, server.store.reindex, pair[1].open):
        with pytest.raises(Unavailable, match=r"A newer Afterword has upgraded.*Upgrade this server too"):
            attempt()
    assert (server.store.build(), server.store.last_entry()) == (build, last)


def test_during_a_long_reindex_another_server_reads_and_its_writers_are_told_to_try_again(pair, pool, monkeypatch):
    pair[0].remember("The walrus audits sums.", project="shop")

    with held_up(monkeypatch, journal, "read") as is_under_way, monkeypatch.context() as patch:
        reindexing = pool.submit(pair[0].store.reindex)
        is_under_way()
        patch.setattr(stalls, "MAX_WAIT_SECONDS", 0.1)
        assert pool.submit(pair[1].found, "walrus", project="shop").result(30) == ["The walrus audits sums."]
        assert "may be reindexing" in str(pool.submit(say, pair[1], "new").exception(30))
    reindexing.result()

    assert say(pair[1], "new") == 1
    assert len(pair[1].found("walrus", project="shop")) == 2


def test_a_reindex_gives_way_to_a_reader_that_takes_the_tables_in_another_order(pair, postgres, empty_store, pool):
    say(pair[0], "one")

    with psycopg.connect(empty_store) as reader:
        reader.execute("SELECT FROM afterword_index.embeddings")
        reindexing = pool.submit(pair[0].store.reindex)
        eventually(lambda: waiting_for_locks(postgres, empty_store))
        assert reader.execute("SELECT id FROM afterword_index.state, afterword_index.events").fetchall() == [("one",)]
    reindexing.result()

    assert pair[1].found("walrus", project="shop") == ["Walrus one"]


def test_a_server_works_on_while_another_reindexes_and_merges(pair, pool):
    first, second = pair
    names, done, said = [f"part{number}" for number in range(4)], threading.Event(), []
    for name in ("shop", *names):
        first.remember(f"The otter lives in {name}.", project=name)

    def write():
        for number in range(10_000):
            name = names[number % len(names)]
            assert say(second, str(number), project=name, session=name) == 1
            said.append(str(number))
            if done.wait(0.02):
                return

    def search():
        while not done.is_set():
            assert "The otter lives in shop." in second.found("otter shop walrus", project="shop", limit=50)

    working = [pool.submit(each) for each in (write, search, search)]
    try:
        for name in names:
            first.do(status.reindex)
            first.do(projects.merge_project, project=name, into="shop")
    finally:
        done.set()

    assert [each.result() for each in working] == [None] * 3
    for server in pair:
        assert [each.name for each in server.store.projects()] == ["shop"]
        assert sorted(event.id for name in names for event in server.events(name)) == sorted(said)
        assert len(server.found("otter", project="shop")) == 5


@pytest.fixture(scope="module")
def guarded(postgres):
    """Where a database is that belongs to a user who has a password, and is no superuser."""
    postgres.sql(f"CREATE ROLE guarded LOGIN PASSWORD '{PASSWORD}@/%'")
    postgres.sql("CREATE DATABASE theirs OWNER guarded")
    yield f"127.0.0.1:{postgres.port}"
    postgres.drop("theirs")
    postgres.sql("DROP ROLE guarded")


def refusal(url, tmp_path):
    with pytest.raises(AfterwordError) as caught, opened(url, tmp_path):
        pass
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


SHAPE = "Write it like postgresql://user:password@host:5432/database, with any @, / or % in the password %-encoded."
BAD_URLS = {
    "mysql://{who}@{where}/theirs": SHAPE,
    "postgresql+psycopg://{who}@{where}/theirs": SHAPE,
    "{who}@{where}/theirs": SHAPE,
    "host=127.0.0.1 password={secret}": SHAPE,
    "postgresql://{who}@127.0.0.1:port/theirs": SHAPE,
    "postgresql://{who}@127.0.0.1:543210/theirs": SHAPE,
    "postgresql://{who}@127.0.0.1:{closed}/theirs": "Check that it runs, and the host and port in `database_url`.",
    "postgresql://{who}@db.invalid/theirs": "Correct the host in `database_url`.",
    "postgresql://{who}@db..invalid/theirs": SHAPE,
    "postgresql://guarded:{secret}/theirs": SHAPE,
    "postgresql://guarded:{secret}@{where}/theirs": "Correct the user and the password in `database_url`.",
    "postgresql://guarded@{where}/theirs": "Correct the user and the password in `database_url`.",
    "postgresql://nobody:{secret}@{where}/theirs": "Create that role, or correct the user in `database_url`.",
    "postgresql://{who}@{where}/absent": "Create it with `createdb`, or correct its name in `database_url`.",
    "postgresql://guarded:a@{secret}@{where}/theirs": SHAPE,
    "postgresql://guarded:a@{secret}?b@{where}/theirs": SHAPE,
    "postgresql://guarded:a@{secret}?user=b@{where}/theirs": SHAPE,
    "postgresql://guarded:12/{secret}@{where}/theirs": SHAPE,
    "postgresql://guarded:{secret}%@{where}/theirs": SHAPE,
    "postgresql://guarded:{secret}%ab@{where}/theirs": SHAPE,
    "postgresql://{who}@{where}/theirs?ssl=true&pool=5": SHAPE,
    "postgresql://{who}@{where}/theirs?connect_timeout=soon": SHAPE,
}


@pytest.mark.parametrize(("url", "fix"), BAD_URLS.items(), ids=list(BAD_URLS))
def test_a_bad_url_names_the_fix_and_not_the_password(guarded, tmp_path, monkeypatch, url, fix):
    def resolve_nothing(host, *arguments, **options):
        host.encode("idna")  # As the real one does first.
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", resolve_nothing)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        who = f"guarded:{PASSWORD}%40%2F%25"
        url = url.format(who=who, where=guarded, secret=PASSWORD, closed=closed.getsockname()[1])

        assert refusal(url, tmp_path).endswith(fix)


def test_the_command_says_the_same_and_logs_no_password(guarded, machine):
    machine.env["AFTERWORD_DATABASE_URL"] = f"postgresql://guarded:{PASSWORD}@{guarded}/theirs"

    said = machine.error("status")

    assert "Correct the user and the password in `database_url`." in said
    assert PASSWORD not in said + "".join(path.read_text() for path in machine.home.root.glob("logs/*"))


def test_a_missing_driver_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, store.__name__)

    assert "[postgres]" in refusal("postgresql://", tmp_path)


def test_a_cluster_without_pgvector_is_told_to_install_it(tmp_path):
    cluster = Postgres(tmp_path, extension_control_path=tmp_path)  # It finds no extension there.
    try:
        assert "has no pgvector. Install pgvector 0.8 or newer" in refusal(cluster.url(), tmp_path)
    finally:
        cluster.stop()


def test_a_user_who_may_not_create_pgvector_is_told_who_may_and_then_gets_in(postgres, guarded, tmp_path):
    url = f"postgresql://guarded:{PASSWORD}%40%2F%25@{guarded}/theirs"

    assert "Have a superuser run `CREATE EXTENSION vector` in it." in refusal(url, tmp_path)
    postgres.sql("CREATE EXTENSION vector", postgres.url("theirs"))
    with opened(url, tmp_path) as theirs:
        theirs.reindex()
        assert theirs.commit([Project("abcdefabcdef", "shop")], PERSON) == 1


def test_an_outage_is_reported_with_its_cause_and_the_next_request_after_it_works(tmp_path):
    cluster = Postgres(tmp_path)
    try:
        with opened(cluster.database(), tmp_path) as each:
            race([each], lambda server, _: server.projects(), 8)
            cluster.stop()
            try:
                with pytest.raises(Unavailable, match="cannot be used"):
                    each.projects()
                with pytest.raises(Unavailable, match="cannot be used"):
                    each.commit([Project("abcdefabcdef", "shop")], PERSON)
            finally:
                cluster.start()

            assert each.commit([Project("abcdefabcdef", "shop")], PERSON) == 1
            assert [project.name for project in each.projects()] == ["shop"]
    finally:
        cluster.stop()
