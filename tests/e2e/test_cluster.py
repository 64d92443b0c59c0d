"""Two real servers behind nginx, on a PostgreSQL of their own; and what becomes of them when a part fails."""

import itertools
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPException

import pytest

from afterword.access.tokens import new_secret
from afterword.model.event import Event, now
from afterword.model.jobs import JobRun
from afterword.model.session import Claim, Consolidation
from afterword.store.open import open_postgres

from tests.helpers.machine import Machine, Rest, eventually, free_port, git
from tests.helpers.real_agents import DONE, FAILING, PREFIX, TEST, WORK, play
from tests.helpers.services import Nginx, Postgres

REMOTE = "git@example.com:acme/shop.git"
RIVALS = 3
PATIENCE = 120


class Server(Machine):
    def __init__(self, folder, database_url, token):
        super().__init__(folder)
        self.port = free_port()
        self.env |= {
            "AFTERWORD_DATABASE_URL": database_url,
            "AFTERWORD_TOKEN": token,
            "AFTERWORD_PORT": str(self.port),
            "AFTERWORD_RATE_LIMIT": "0",
        }
        self.owner = Rest(f"http://127.0.0.1:{self.port}", token)

    def start(self):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "afterword", "serve"], env=self.env, stdout=subprocess.PIPE
        )

    def wait(self):
        assert self.owner.url in self.process.stdout.readline().decode()

    def kill(self):
        with self.process:
            self.process.kill()


class Cluster:
    def __init__(self, folder, postgres, stack):
        self.folder, self.postgres, self._stack = folder, postgres, stack
        url, token = postgres.database(), new_secret()
        self.servers = [Server(folder / name, url, token) for name in ("first", "second")]
        for server in self.servers:
            server.start()
            stack.callback(server.kill)
        for server in self.servers:
            server.wait()
        self.nginx = Nginx(folder / "nginx", [server.port for server in self.servers])
        stack.callback(self.nginx.stop)
        self.ann = Rest(self.nginx.url, Rest(self.nginx.url, token).post("/v1/users", name="ann")["token"])
        # To look at what is stored. It leads no job.
        self.store = stack.enter_context(closing(open_postgres(url, self.servers[0].home, str, mirrored=False)))

    def laptop(self, name):
        """One of Ann's, with a clone that she shares."""
        laptop = self._stack.enter_context(closing(Machine(self.folder / name)))
        git(laptop.repo, "remote", "add", "origin", REMOTE)
        laptop.json("connect", self.nginx.url, input=self.ann.token.encode())
        laptop.json("share")
        return laptop

    def journal(self, kind):
        return [entry.data for entry in self.store.entries() if isinstance(entry.data, kind)]

    def settle(self):
        eventually(lambda: not self.store.unconsolidated(), PATIENCE)


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:
        # With this default, a commit is lost in a crash unless the server asks for better.
        postgres = Postgres(tmp_path, durable=True, synchronous_commit="off", wal_writer_delay="10s")
        stack.callback(lambda: (postgres.data / "postmaster.pid").exists() and postgres.stop())
        yield Cluster(tmp_path, postgres, stack)


@pytest.mark.agents
@pytest.mark.skipif(not (PREFIX / "node_modules").is_dir(), reason="scripts/test installs the agent programs")
def test_a_real_agents_handoff_reaches_another_machine_through_both_servers(cluster):
    desk, laptop = cluster.laptop("desk"), cluster.laptop("laptop")
    for machine, agent in ((desk, "claude-code"), (laptop, "codex")):
        (machine.repo / "app.py").write_text("def add(a, b):\n    return a - b\n")
        (machine.repo / "test_app.py").write_text(TEST)
        machine.json("setup", "--yes", f"--agent={agent}")
    closing = {"do": "say", "text": "Multiplying didn't work. Next I'll try addition."}

    play(desk, "claude", "Make add() return the sum", [*WORK, closing])
    desk.settle()
    laptop.json("sync")  # It would in 20 s by itself.
    request = play(laptop, "codex", "Carry on", [DONE])[0]

    for expected in (
        "## Goal\\nMake add() return the sum\\n",
        "## Files changed\\n`app.py`",
        f"## Still failing\\n- `{FAILING}` (exit 1)",
        "Next I'll try addition.",
    ):
        assert expected in request
    [claim] = eventually(lambda: cluster.journal(Claim))
    giver, taker = (cluster.store.session(claim.project, id) for id in (claim.offer.session, claim.session))
    assert (giver.agent, giver.owner, taker.agent, taker.owner) == ("claude-code", "ann", "codex", "ann")
    assert set(cluster.nginx.answered("/v1/sync")) == {server.port for server in cluster.servers}


class Load:
    """Clients that send a request again until it is answered, and never after that."""

    def __init__(self, user):
        self._user, self._stopping, self._abandoned = user, threading.Event(), threading.Event()
        self.project = user.post("/v1/sync/join", name="shop")["place"]["id"]
        self._kinds = (self.events, self.memory, self.keyed, self.claim, self.lease)
        # By kind and number: what its client was told.
        self.told = {kind.__name__: {} for kind in self._kinds}
        self.failures, self._client = [], threading.local()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(len(self._kinds) * RIVALS)
        tickets = {kind: itertools.count() for kind in self._kinds}
        self._clients = [self._pool.submit(self._run, kind, tickets[kind]) for kind in self._kinds * RIVALS]
        return self

    def __exit__(self, kind, *_):
        self._stopping.set()
        try:
            for client in [] if kind else self._clients:
                client.result(PATIENCE)
        finally:
            self._abandoned.set()
            self._pool.shutdown(wait=False)

    def go_on(self):
        """Until each kind has had more answers than can have been on their way."""
        goals = {kind: len(told) + 4 * RIVALS for kind, told in self.told.items()}
        eventually(
            lambda: (
                any(client.done() and client.result() for client in self._clients)
                or all(len(self.told[kind]) >= goal for kind, goal in goals.items())
            ),
            PATIENCE,
        )

    def events(self, number):
        events = [
            {"id": f"{number}{part}", "project": "shop", "session": f"s{number % 5}", "kind": "reply", "text": "Done."}
            for part in "abc"
        ]
        return self._ask("/v1/events", events=events)["accepted"]

    def memory(self, number):
        return self._ask("/v1/memories", project="shop", text=f"Shelf {number} holds walrus {number}.")

    def keyed(self, number):
        text, key = f"The port is {5000 + number}.", f"port{number // (2 * RIVALS)}"
        return self._ask("/v1/memories", project="shop", text=text, key=key, source="explicit")

    def claim(self, number):
        """The sessions that were said to have the handoff."""
        giver, taker = f"giver{number // RIVALS}", f"taker{number}"
        said = {"project": self.project, "agent": "api", "kind": "prompt", "time": now().isoformat(), "text": "Go on"}
        parcel = {
            "events": [{"id": session, "session": session, **said} for session in (giver, taker)],
            "claims": [{"project": self.project, "session": taker, "offer": {"session": giver, "claims": 0}}],
        }
        client, reply = self._client, {"is_more": True}
        while reply["is_more"]:
            reply = self._ask("/v1/sync", project=self.project, cursor=client.cursor, parcel=parcel)
            client.cursor, parcel = reply["cursor"], None
            client.claims += reply["claims"]
        return [each["session"] for each in client.claims if each["offer"]["session"] == giver]

    def lease(self, number):
        """Its own, or the one that is in the way. Rivals ask for folders inside each other."""
        resource = f"area{number // RIVALS}" + "/deeper" * (number % RIVALS)
        reply = self._ask("/v1/leases", {"Afterword-Holder": f"agent{number}"}, project="shop", resource=resource)
        return reply.get("lease", reply)

    def _run(self, kind, tickets):
        self._client.cursor, self._client.claims = "", []
        told = self.told[kind.__name__]
        while not self._stopping.is_set():
            # A quick kind must not crowd the others out.
            if len(told) > min(map(len, self.told.values())) + 4 * RIVALS:
                time.sleep(0.02)
            else:
                number = next(tickets)
                told[number] = kind(number)

    def _ask(self, path, headers=None, **body):
        while not self._abandoned.is_set():
            status = 502  # Whose body is nginx's, and no JSON.
            with suppress(ValueError, HTTPException):
                status, reply = self._user.send("POST", path, body, headers)
            if status not in (502, 503):
                assert status == 200 or "lease" in reply, reply
                return reply
            self.failures.append(status)
            time.sleep(0.1)
        raise TimeoutError(path)


def stored(cluster, project):
    store, ask = cluster.store, cluster.ann.post
    ids = {event.session for event in cluster.journal(Event)}
    return {
        "sessions": [store.session(project, id) for id in sorted(ids)],
        "events": {id: store.events(project, id) for id in ids},
        "memories": {each.id: each for each in store.memories(project)},
        "leases": sorted(ask("/v1/board", project="shop")["leases"], key=lambda each: each["resource"]),
        "found": [each["id"] for each in ask("/v1/search", project="shop", query="walrus 7")["results"]][:1],
    }


def test_a_killed_server_and_a_crashed_database_lose_nothing_and_grant_nothing_twice(cluster):
    with Load(cluster.ann) as load:
        load.go_on()
        cluster.servers[0].kill()
        load.go_on()
        cluster.servers[0].start()
        cluster.servers[0].wait()
        load.go_on()
        cluster.postgres.stop("immediate")
        eventually(lambda: 503 in load.failures)
        cluster.postgres.start()
        load.go_on()
    cluster.settle()
    told, kept = load.told, stored(cluster, load.project)

    sent = [f"{number}{part}" for number in told["events"] for part in "abc"]
    sent += {id for number in told["claim"] for id in (f"giver{number // RIVALS}", f"taker{number}")}
    assert sorted(event.id for event in cluster.journal(Event)) == sorted(sent)
    assert sorted(event.id for events in kept["events"].values() for event in events) == sorted(sent)
    assert set(told["events"].values()) <= {0, 3}  # 0 if the answer to an earlier try was lost.

    saved = {each["id"]: each["text"] for kind in ("memory", "keyed") for each in told[kind].values()}
    assert len(saved) == len(told["memory"]) + len(told["keyed"])
    assert {id: each.text for id, each in kept["memories"].items() if each.origin == "person"} == saved
    live = Counter(each.key for each in kept["memories"].values() if each.key and each.status == "active")
    assert live == dict.fromkeys((each["key"] for each in told["keyed"].values()), 1)

    takers = {each.id: [taker.session for taker in each.takers] for each in kept["sessions"] if "giver" in each.id}
    assert told["claim"] == {number: takers[f"giver{number // RIVALS}"] for number in told["claim"]}
    assert Counter(claim.offer.session for claim in cluster.journal(Claim)) == dict.fromkeys(takers, 1)

    leases = defaultdict(list)
    for lease in kept["leases"]:
        leases[lease["resource"].partition("/")[0]].append(lease)
    assert set(leases) == {f"area{number // RIVALS}" for number in told["lease"]}
    for number, lease in told["lease"].items():
        assert leases[f"area{number // RIVALS}"] == [lease]

    build = cluster.store.build()
    cluster.servers[1].json("reindex")
    assert cluster.store.build() != build
    assert stored(cluster, load.project) == kept


def test_while_the_database_is_down_all_are_told_to_come_back_and_nothing_is_lost(cluster):
    laptop, (first, second), ann = cluster.laptop("laptop"), cluster.servers, cluster.ann
    pids = [server.json("status")["pid"] for server in cluster.servers]
    cluster.postgres.stop("immediate")

    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    call["params"] = {"name": "remember", "arguments": {"project": "shop", "text": "The walrus waits."}}
    accept = {"Accept": "application/json, text/event-stream"}
    for caller, method, path, body in [
        (ann, "POST", "/sign-in", {"token": ann.token}),
        (ann, "POST", "/mcp", call),
        *((each, "GET", path, None) for each in (ann, first.owner) for path in ("/v1/stream", "/v1/status")),
        *((each, "POST", "/v1/memories", {"project": "shop", "text": "No."}) for each in (ann, second.owner)),
        (ann, "POST", "/v1/search", {"project": "shop", "query": "walrus"}),
        (ann, "GET", "/health", None),
    ]:
        status, reply = caller.send(method, path, body, accept)
        assert (status, caller.headers["Retry-After"]) == (503, "2"), path
        assert "The database at 127.0.0.1" in reply["detail"]
    result = first.owner.send("POST", "/mcp", call, accept)[1]["result"]
    assert result["isError"]
    assert "cannot be used: Connection refused. Check that it runs" in result["content"][0]["text"]

    assert first.hook("UserPromptSubmit", "here", prompt="Said on the server") == ""
    eventually(lambda: list(first.home.spool.glob("*.json")))
    laptop.hook("UserPromptSubmit", "there", prompt="Said on the laptop")
    laptop.json("remember", "The otter was saved meanwhile.")
    eventually(lambda: any("The database at" in each for each in laptop.json("status")["warnings"]))

    cluster.postgres.start()

    eventually(lambda: len(cluster.journal(Event)) >= 2 and not list(first.home.spool.glob("*.json")), PATIENCE)
    laptop.settle()
    assert sorted(event.text for event in cluster.journal(Event)) == ["Said on the laptop", "Said on the server"]
    found = ann.post("/v1/search", project="shop", query="otter")["results"]
    assert [each["text"] for each in found] == ["The otter was saved meanwhile."]
    assert [server.json("status")["pid"] for server in cluster.servers] == pids
    assert not first.owner.send("POST", "/mcp", call, accept)[1]["result"]["isError"]


def test_background_work_is_done_once_and_moves_on_when_its_server_is_killed(cluster):
    def work(server, name):
        sessions = [f"{name}{number}" for number in range(10)]
        events = [
            {"id": id, "project": "shop", "session": id, "kind": "prompt", "text": "Add tests"} for id in sessions
        ]
        server.owner.post("/v1/events", events=events)
        cluster.settle()
        return sessions

    first, second = cluster.servers
    sessions = work(first, "both")
    eventually(lambda: {"ageing", "retention", "rules"} <= set(cluster.store.jobs()))
    # Either may lead at first. With each killed in turn, the work moves at least once.
    first.kill()
    sessions += work(second, "second")
    first.start()
    first.wait()
    sessions += work(first, "again")
    second.kill()
    sessions += work(first, "first")

    assert sorted(each.session for each in cluster.journal(Consolidation)) == sorted(sessions)
    assert sorted(each.name for each in cluster.journal(JobRun)) == ["ageing", "retention", "rules"]
