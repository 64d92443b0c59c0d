"""The relay in the background, when a home hangs or there is nothing to do."""

import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from types import SimpleNamespace

import pytest

from afterword.admin.ops import status
from afterword.model.errors import Unavailable
from afterword.sharing import relay, remotes
from afterword.sharing.remotes import Remote

from tests.helpers.machine import eventually


@pytest.fixture
def hers(server):
    return server.machine(server.user("alice"))


@pytest.fixture
def line(hers, monkeypatch):
    """`asked` has the project of each request. Those for the project `held` hang until `freed` is set."""
    line, call = SimpleNamespace(asked=[], held=None, freed=threading.Event()), Remote.call

    def noting(self, method, path, request, reply, **options):
        line.asked.append(request["project"])
        if request["project"] == line.held:
            line.freed.wait(20)
            raise Unavailable("It timed out.")
        return call(self, method, path, request, reply, **options)

    monkeypatch.setattr(Remote, "call", noting)
    yield line
    line.freed.set()
    wait_for_sync_threads()


def wait_for_sync_threads():
    for thread in threading.enumerate():
        if thread.name == "relay":
            thread.join()


@pytest.fixture
def hanging(hers, line, monkeypatch):
    """The project's exchange has begun, and gets no answer."""
    monkeypatch.setattr(relay, "_SLICE_SECONDS", 0)
    line.held = hers.remember("The otter is new.").project
    hers.services.relay.work()
    eventually(lambda: line.asked)
    return hers.store.sharing(line.held)


def test_a_project_that_hangs_holds_up_no_other_and_is_asked_once(server, hers, line, hanging):
    memory = hers.remember("Card numbers are never logged.", scope="team")
    hers.services.relay.work()

    eventually(lambda: server.store.memory(memory.id), 10)
    assert line.asked.count(hanging.id) == 1 and hers.do(status.status).warnings == []


def test_a_locked_project_is_exchanged_once_it_is_free(server, hers, line, monkeypatch):
    stuck, free = (hers.remember(f"The {scope} has an otter.", scope=scope) for scope in ("project", "team"))

    def exchange(locked):
        monkeypatch.setattr(hers.store, "is_locked", lambda project: project == locked)
        hers.services.relay.work()
        wait_for_sync_threads()
        return [bool(server.store.memory(each.id)) for each in (stuck, free)]

    assert exchange(stuck.project) == [False, True]
    assert exchange(None) == [True, True]


def test_a_command_that_can_do_without_an_exchange_does_not_queue_behind_one_that_hangs(hers, hanging, monkeypatch):
    monkeypatch.setattr(relay, "_LOCK_TIMEOUT", 0.01)

    with pytest.raises(Unavailable, match="still waiting"):
        hers.services.relay.exchange(hanging, seconds=0)


def test_after_a_long_wait_for_an_answer_the_next_try_comes_at_once(server, hers, line, hanging, monkeypatch):
    monkeypatch.setattr(relay, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 30))
    line.freed.set()
    wait_for_sync_threads()
    line.held = None

    hers.services.relay.work()

    eventually(lambda: server.found("otter", project="shop"), 10)


def test_a_failure_that_nobody_foresaw_shows_in_status_and_spares_other_projects(server, hers, monkeypatch):
    project, call = hers.remember("The otter is new.").project, Remote.call
    memory = hers.remember("Card numbers are never logged.", scope="team")

    def failing(self, method, path, request, reply, **options):
        return 1 / 0 if request["project"] == project else call(self, method, path, request, reply, **options)

    monkeypatch.setattr(Remote, "call", failing)

    hers.services.relay.work()

    assert server.store.memory(memory.id) and "ZeroDivisionError" in hers.do(status.status).warnings[0]


def test_with_nothing_new_or_a_home_that_is_down_the_relay_keeps_quiet(server, hers, line, monkeypatch):
    moment = time.monotonic()
    monkeypatch.setattr(relay, "time", SimpleNamespace(monotonic=lambda: moment))

    def requests_in_five_rounds(change):
        line.asked.clear()
        for number in range(5):
            change(number)
            hers.services.relay.work()
        return len(line.asked)

    hers.remember("The otter is new.")
    assert requests_in_five_rounds(lambda _: hers.rescan()) == 1
    server.stop()
    assert requests_in_five_rounds(lambda number: hers.remember(f"Shelf {number} is blue.")) == 1


def test_two_threads_that_meet_a_project_at_once_share_its_state(inside, monkeypatch):
    made, both_inside, new_state = [], threading.Barrier(2), relay._SyncState

    def wait_for_the_other():
        with suppress(threading.BrokenBarrierError):
            both_inside.wait(0.2)
        made.append(new_state())
        return made[-1]

    monkeypatch.setattr(relay, "_SyncState", wait_for_the_other)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(inside.services.relay.make_due, ["shop", "shop"]))

    assert len(made) == 1


def test_the_relay_rests_until_the_last_pause_ends(hers, line):
    hers.remember("The otter is new.")
    with hers.services.relay.paused():
        with hers.services.relay.paused():
            pass
        hers.services.relay.work()
        assert line.asked == []

    hers.services.relay.work()
    assert line.asked


@pytest.mark.parametrize(
    "change",
    [lambda saved: saved.save(Remote("https://b", "t"), as_team=False), lambda saved: saved.delete("https://b")],
)
def test_a_team_server_that_is_saved_while_another_change_waits_is_kept(tmp_path, change):
    saved, team = remotes.Remotes(tmp_path / "homes.json"), Remote("https://a", "t")

    @contextmanager
    def lock_that_another_gets_first():
        saved._lock = nullcontext()
        saved.save(team, as_team=True)
        yield

    saved._lock = lock_that_another_gets_first()
    change(saved)

    assert remotes.Remotes(tmp_path / "homes.json").team == team


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux is known to drop what a full backlog cannot take")
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_connection_that_nobody_answers_is_given_up_early(scheme, monkeypatch):
    monkeypatch.setattr(remotes, "CONNECT_TIMEOUT", 0.05)
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full, socket.create_connection(full.getsockname()):
        upstream = Remote(f"{scheme}://127.0.0.1:{full.getsockname()[1]}", "token")
        with ThreadPoolExecutor(1) as pool, pytest.raises(Unavailable, match="timed out"):
            pool.submit(upstream.call, "GET", "/health", None, dict).result(10)


def test_an_answer_may_take_longer_than_connecting_may(monkeypatch):
    monkeypatch.setattr(remotes, "CONNECT_TIMEOUT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        upstream = Remote(f"http://127.0.0.1:{listener.getsockname()[1]}", "token")
        answer = pool.submit(upstream.call, "GET", "/health", None, dict)
        with listener.accept()[0] as connection:
            connection.recv(65536)
            time.sleep(0.2)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")

        assert answer.result() == {}
