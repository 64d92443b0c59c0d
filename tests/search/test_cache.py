"""Two servers on one PostgreSQL database and one Valkey."""

import signal
import sys
from types import SimpleNamespace

import msgspec
import pytest

from afterword.admin.ops import status
from afterword.capture.ops import events
from afterword.memories.ops import edit, read
from afterword.model.errors import Invalid, Unavailable
from afterword.model.memory import PERSON, Actor, Origin, Use
from afterword.projects.ops import projects
from afterword.search import ops as search_ops
from afterword.store import cache

from tests.helpers.hosted import Hosted
from tests.helpers.machine import Rest, eventually
from tests.helpers.valkey_server import Valkey

FACT = "The walrus sleeps in the pool"


@pytest.fixture
def valkey(tmp_path, monkeypatch):
    # What a test sees must not depend on how busy the machine is.
    monkeypatch.setattr(cache, "TIMEOUT_SECONDS", 10)
    monkeypatch.setattr(cache, "REST_SECONDS", 0)
    yield (valkey := Valkey(tmp_path))
    valkey.stop()


@pytest.fixture
def pair(tmp_path, empty_store, valkey, patient):
    pair = [Hosted(tmp_path / name, empty_store, cache_url=valkey.url, rate_limit=4) for name in ("one", "two")]
    yield pair
    for server in pair:
        server.close()


def hits(server):
    lines = server.services.metrics.text({}).splitlines()
    return sum(float(line.split()[1]) for line in lines if 'outcome="hit"' in line)


def found(server, query="walrus", **arguments):
    return sorted(server.found(query, project="zoo", **arguments))


def reads(server, memory):
    return server.store.activity([memory.id])[memory.id].reads


def warnings(server):
    return [each for each in server.do(status.status).warnings if "cache" in each]


def test_one_server_answers_from_the_others_search_until_any_write(pair):
    one, two = pair
    memory = one.remember(FACT, project="zoo")
    event = {"id": "e", "project": "zoo", "session": "s", "kind": "prompt", "text": "Feed the walrus"}
    one.remember("A walrus of the park", project="park")
    writes = [
        (lambda: one.do(events.add_events, events=[event]), ["Feed the walrus", FACT]),
        (lambda: one.do(edit.forget, id=memory.id), ["Feed the walrus"]),
        (
            lambda: one.do(projects.merge_project, project="park", into="zoo"),
            ["A walrus of the park", "Feed the walrus"],
        ),
    ]
    assert found(two, explain=True) == [FACT]

    for number, (write, expected) in enumerate(writes, 1):
        write()
        assert found(two, explain=True) == expected
        assert found(one, explain=True) == expected
        assert (hits(one), hits(two)) == (number, 0)


def test_a_cached_answer_is_the_same_answer_and_only_to_the_same_question(pair):
    one, two = pair
    one.remember(FACT, project="zoo")
    one.remember("The walrus eats clams", project="zoo")
    asked = {"project": "zoo", "explain": True}

    assert one.search("walrus", **asked) == two.search("walrus", **asked)
    assert hits(two) == 1
    assert len(two.search("walrus", **asked, limit=1)) == 1
    two.services.settings = msgspec.structs.replace(two.services.settings, weight_saved=9)
    assert two.search("walrus", **asked)[0].score > one.search("walrus", **asked)[0].score
    assert hits(two) == 1


def test_no_answer_crosses_users_or_isolated_roles(pair):
    one, two = pair
    one.user("ann"), one.user("bob")
    ann, bob = Actor("ann", Origin.PERSON), Actor("bob", Origin.PERSON)
    one.remember(FACT, project="zoo", scope="personal", actor=ann)
    one.remember("The narwhal is reviewed", project="zoo", actor=Actor("local", Origin.AGENT, "reviewer"))

    def as_tester(isolated):
        context = two.services.context(Actor("local", Origin.AGENT, "tester"), isolated=isolated)
        return len(search_ops.search.run(two.services, context, {"project": "zoo", "query": "narwhal"}).results)

    assert [found(one, actor=ann), found(two, actor=bob), found(two), found(two, actor=ann)] == [[FACT], [], [], [FACT]]
    assert [as_tester(False), as_tester(True)] == [1, 0]
    assert hits(two) == 1


def test_warnings_are_fresh_and_nothing_expired_or_old_is_served(pair, clock):
    one, _ = pair
    (one.repo / "pool.py").write_text("depth = 3\n")
    one.remember(FACT, files=["pool.py"], ttl="10m")
    assert one.search("walrus")[0].warnings == []

    (one.repo / "pool.py").unlink()
    assert (len(one.search("walrus")[0].warnings), hits(one)) == (1, 1)
    clock.advance(minutes=9, seconds=40)
    assert (one.found("walrus"), hits(one)) == ([FACT], 1)
    clock.advance(seconds=25)
    assert (one.found("walrus"), hits(one)) == ([], 1)


def test_only_what_a_server_of_the_store_wrote_under_that_key_counts(pair, valkey):
    one, _ = pair
    one.remember(FACT, project="zoo")
    found(one)
    [key] = valkey.client.keys("afterword:search:*")
    good = valkey.client.get(key)
    found(one, "narwhal")
    [other] = set(valkey.client.keys("afterword:search:*")) - {key}
    assert 0 < valkey.client.ttl(key) <= cache.TTL_SECONDS

    for value in (b"", b"\xff{", good[:-9], good.replace(b"pool", b"sink"), valkey.client.get(other)):
        valkey.client.set(key, value)
        assert found(one) == [FACT]
    one.services.cache.put(key.decode(), {"of": "another shape"})
    assert (found(one), hits(one), warnings(one)) == ([FACT], 0, [])
    stranger = cache.Cache(valkey.url, SimpleNamespace(signing_key=lambda: "another store's"))
    stranger.put("shared", 1)
    assert (stranger.get("shared", int), one.services.cache.get("shared", int)) == (1, None)


def test_repeated_reads_are_one_commit_and_losing_valkey_loses_none(pair, valkey):
    one, two = pair
    memory = one.remember(FACT, project="zoo")
    one.do(read.read, id=memory.id)
    assert reads(two, memory) == 1
    found(one)
    entries = one.store.last_entry()

    for _ in range(5):
        two.do(read.read, id=memory.id)
    assert (found(two), hits(two), one.store.last_entry()) == ([FACT], 1, entries)
    valkey.stop()
    two.do(read.read, id=memory.id)
    two.services.reads.commit_repeats(at_once=True)
    assert (reads(one, memory), one.store.last_entry()) == (7, entries + 2)
    one.store.reindex()
    assert reads(one, memory) == 7


def test_a_single_use_is_stored_as_it_always_was(inside):
    memory = inside.remember(FACT)
    inside.store.commit([Use(memory.id), Use(memory.id, 3)], PERSON)

    assert msgspec.json.encode(Use("a")) == b'{"record":"use","memory":"a"}'
    assert reads(inside, memory) == 4


def test_the_rate_limit_holds_across_servers_and_then_on_each(pair, valkey):
    token, other = (pair[0].user(name).token for name in ("ann", "bob"))
    clients = [Rest(server.url, token) for server in pair]

    assert [client.send("GET", "/v1/me")[0] for client in clients * 3] == [200] * 4 + [429] * 2
    assert 1 <= int(clients[1].headers["Retry-After"]) <= 15
    assert Rest(pair[0].url, other).send("GET", "/v1/me")[0] == 200
    valkey.stop()
    assert [clients[0].send("GET", "/v1/me")[0] for _ in range(5)] == [200] * 4 + [429]


def test_a_valkey_that_is_flushed_down_or_restarted_costs_only_speed(pair, valkey):
    one, _ = pair
    one.remember(FACT, project="zoo")
    found(one)

    valkey.client.flushall()
    assert (found(one), hits(one)) == ([FACT], 0)
    valkey.stop()
    assert found(one) == [FACT]
    [warning] = warnings(one)
    assert f"127.0.0.1:{valkey.port}" in warning
    assert valkey.password not in str(one.do(status.status))
    assert Rest(one.url, "").send("GET", "/health")[0] == 200
    valkey.start()
    eventually(lambda: not warnings(one))
    assert (found(one), found(one), hits(one)) == ([FACT], [FACT], 1)


def test_a_valkey_that_hangs_is_left_to_rest(inside, valkey, monkeypatch):
    monkeypatch.setattr(cache, "TIMEOUT_SECONDS", 0.1)
    monkeypatch.setattr(cache, "REST_SECONDS", 600)
    inside.reopen(cache_url=valkey.url)
    inside.remember(FACT, project="zoo")

    valkey.process.send_signal(signal.SIGSTOP)
    assert found(inside) == [FACT]
    valkey.process.send_signal(signal.SIGCONT)
    assert (found(inside), "Timeout" in warnings(inside)[0]) == ([FACT], True)
    assert not valkey.client.keys()


def test_hooks_never_touch_it(inside, valkey):
    inside.reopen(cache_url=valkey.url)
    inside.remember(FACT)
    before = valkey.calls()

    inside.session("first").leave_a_task("Where does the walrus sleep?")
    assert FACT in inside.session("second").start()
    assert valkey.calls() == before
    assert (inside.found("pool"), inside.found("pool"), hits(inside)) == ([FACT], [FACT], 1)


@pytest.mark.parametrize(
    "url",
    [
        "localhost:6379",
        "http://:Zq7fake@localhost",
        "redis://:1/Zq7fake@localhost",
        "redis://:Zq7#fake@localhost",
        "redis://:Zq7fake@localhost:port",
        "redis://:Zq7fake@localhost?colour=red",
    ],
)
def test_a_bad_url_names_the_fix_and_not_the_password(url):
    with pytest.raises(Invalid, match=r"`cache_url` .* Write it like") as refusal:
        cache.Cache(url, None)
    assert "Zq7" not in str(refusal.value)


def test_a_missing_client_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "valkey", None)
    with pytest.raises(Unavailable, match=r"\[cache\]"):
        cache.Cache("redis://localhost", None)
