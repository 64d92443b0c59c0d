"""Hooks that wait for one project's search corpus, or its episodes, hold up no other project."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from afterword.episodes.index import EpisodeIndex
from afterword.hook.transport import HOOK_SOCKET, connect_or_bind, send_hook_call
from afterword.server.hook_endpoint import HookEndpoint

from tests.helpers.machine import eventually, repository

NOTE, PROMPT = "The walrus feed is rebuilt by make walrus.", "How is the walrus feed rebuilt?"


def test_a_project_gets_hints_while_anothers_corpus_is_loading(inside, monkeypatch):
    blog = repository(inside.repo.with_name("blog"))
    other = inside.session("other", folder=blog)
    sessions = [inside.session(f"waiting{number}") for number in range(8)]
    for session in (other, *sessions):
        session.start()
    cold = inside.remember(NOTE).project
    inside.remember(NOTE, folder=blog)

    monkeypatch.setattr("afterword.brief.contributors._PROMPT_TIMEOUT_SECONDS", 0.5)
    # Loading a corpus holds its lock.
    with ThreadPoolExecutor(8) as hooks, inside.store.unrestricted.corpus(cold):
        assert not any(NOTE in each for each in hooks.map(lambda session: session.prompt(PROMPT), sessions))
        eventually(lambda: NOTE in other.prompt(PROMPT), seconds=20)


def test_hooks_that_wait_for_one_projects_episodes_leave_threads_for_another_project(inside, monkeypatch):
    blog = repository(inside.repo.with_name("blog"))
    inside.remember(NOTE, folder=blog)
    cold = inside.remember("Money is integer cents.").project
    waiting, has_loaded = threading.Semaphore(0), threading.Event()
    episodes_of = EpisodeIndex.of

    def slowly(index, store, project, at):
        if project == cold and not has_loaded.is_set():
            waiting.release()
            has_loaded.wait()
        return episodes_of(index, store, project, at)

    def start(session, folder):
        fields = ["claude-code", "SessionStart", session, repr(time.time()), "", "", "", "on"]
        payload = json.dumps({"session_id": session, "cwd": str(folder), "source": "startup"})
        return send_hook_call(str(inside.home), fields, payload.encode(), 60)

    monkeypatch.setattr(EpisodeIndex, "of", slowly)
    (inside.home.root / "run").mkdir(exist_ok=True)
    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor(40) as hooks:
        connect_or_bind(listener, str(inside.home), HOOK_SOCKET, bind=True)
        listener.listen()
        endpoint = HookEndpoint(inside.services, listener, lambda: None)
        try:
            held_up = [hooks.submit(start, f"waiting{number}", inside.repo) for number in range(40)]
            assert all(waiting.acquire(timeout=30) for _ in held_up)
            assert NOTE.encode() in start("other", blog)[1]
        finally:
            has_loaded.set()
        assert {each.result()[0] for each in held_up} == {200}
        endpoint.close()
