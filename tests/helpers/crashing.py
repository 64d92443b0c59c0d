"""Kills a real server under load, and checks what is left. The tests and bench/crashes.py share it.

A seed fixes what is written and how and when each kill is aimed. Where it lands is up to the scheduler.
"""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from afterword.hook.spawn import START_LOCK, try_lock
from afterword.hook.transport import exchange
from afterword.model.memory import PERSON
from afterword.projects.checkout import examine_folder
from afterword.projects.registry import ensure_project

from tests.helpers.crash_clients import PROJECT, Agent, BlogSender, Curator, Editor, Sender, Worker, same
from tests.helpers.inside import Inside
from tests.helpers.machine import Machine, Rest, eventually, git

# `afterword serve`, with short segments and its clock put forward, so that roll-over and retention come soon.
_SERVE = """
import sys, datetime as time
import afterword.server.run, afterword.server.jobs, afterword.server.listeners
from afterword.main import main
from afterword.model import event
from afterword.store.local import journal

class Ahead:
    now = lambda zone: time.datetime.now(zone) + time.timedelta(hours=int(sys.argv[1]))

journal.SEGMENT_BYTES, event.datetime = 40_000, Ahead
print("Imported", flush=True)
sys.exit(main(["serve"]))
"""
_HOURS_A_ROUND = 9
_SETTINGS = {"OUTPUT_DAYS": "1", "HANDOFF_DAYS": "36500", "HALF_LIFE_SEMANTIC_DAYS": "0"}
_QUERIES = ("walrus refund", "output of the export check", "rounding the tax of an invoice")
UNDER_LOAD = ("writing", "committing to git", "reindexing", "in upkeep", "stopping")
AT_START = ("recovering", "rebuilding a lost index")


class Server:
    """Whichever process serves the machine's data dir."""

    def __init__(self, machine, database=None):
        """`database` is a cluster, and the URL of a store in it."""
        self.machine, self.home, self.database = machine, machine.home, database
        machine.env |= {f"AFTERWORD_{name}": value for name, value in _SETTINGS.items()}
        machine.env |= {"AFTERWORD_DATABASE_URL": database[1]} if database else {}
        self.hours_ahead, self.is_given_up = 0, False
        self.process = self._rest = None
        # The project must be the repository's before a client starts it by name.
        inside = Inside(
            machine.folder, home=machine.home, repo=machine.repo, database_url=database[1] if database else ""
        )
        ensure_project(inside.store, examine_folder(str(machine.repo))[0], PERSON)
        inside.store.close()

    def launch(self, **env):
        """Returns as it begins to open the store."""
        command = [sys.executable, "-c", _SERVE, str(self.hours_ahead)]
        self.process = subprocess.Popen(
            command, env=self.machine.env | env, cwd="/", stdout=subprocess.PIPE, start_new_session=True
        )
        assert self.process.stdout.readline() == b"Imported\n"

    def start(self, **env):
        """Seconds from opening the store to serving."""
        self.launch(**env)
        started = time.monotonic()
        assert self.process.stdout.readline().startswith(b"Serving"), "it did not start"
        return time.monotonic() - started

    def kill(self, *, with_git=True):
        """Whether it was still running."""
        with suppress(ProcessLookupError):
            (os.killpg if with_git else os.kill)(self.process.pid, signal.SIGKILL)
        self.forget_address()
        self.process.stdout.close()
        return self.process.wait() == -signal.SIGKILL

    def local(self, method, path):
        """As a client of no build in particular, for which no server makes way."""
        status, reply = exchange(str(self.home), method, path, b"", {"Afterword-Build": ""}, 300)
        assert status == 200, reply
        return json.loads(reply)

    def rest(self):
        if (rest := self._rest) is None:
            rest = self._rest = Rest(self.local("GET", "/v1/status")["url"], self.home.token.read_text())
        return rest

    def forget_address(self):
        self._rest = None

    def ask(self, path, **body):
        return self.rest().post(path, project=PROJECT, **body)

    def settle(self):
        """Its warnings, once it has nothing left to do."""
        for turn in range(600):
            # Left alone, it would wait for a pause in each session.
            status = self.local("GET", "/v1/status") if turn % 20 else self.local("POST", "/local/upkeep")
            if not status["backlog"]:
                return status["warnings"]
            time.sleep(0.1)
        raise AssertionError(f"it never settled: {status}")

    def memories(self):
        for status in ("active", "superseded", "archived"):
            after = ""
            while page := self.ask("/v1/memories/list", status=status, after=after, limit=200)["memories"]:
                yield from page
                after = page[-1]["id"]

    def records(self):
        """By kind, read as plain JSON and not by the code under test."""
        if self.database:
            cluster, url = self.database
            lines = [bytes(line) for (line,) in cluster.sql("SELECT line FROM afterword.journal ORDER BY number", url)]
        else:
            lines = b"".join(path.read_bytes() for path in sorted(self.home.journal.glob("*.jsonl"))).splitlines()
        records = defaultdict(list)
        for line in lines:
            records[(data := json.loads(line)["data"])["record"]].append(data)
        return records

    def answers(self):
        status = self.local("GET", "/v1/status")
        return {
            "counts": [status[name] for name in ("events", "memories", "sessions")],
            "searches": [self.ask("/v1/search", query=query, now="2030-01-01T00:00:00Z") for query in _QUERIES],
            "brief": self.ask("/v1/context"),
            "memories": list(self.memories()),
            "sessions": self.ask("/v1/sessions/list", limit=200),
            "board": self.ask("/v1/board"),
        }


class Load:
    """All the clients, and the checks."""

    def __init__(self, server, seed, second=None):
        """`second` is another server on the same database."""
        self.server, self.second, self.counts = server, second, Counter()
        kinds = {"ann": Sender, "bo": Sender, "cy": Curator, "di": Curator, "ed": Worker, "hal": Agent}
        kinds |= {} if server.database else {"ida": Editor}
        self.clients = [kind(server, name, random.Random(f"{seed} {name}")) for name, kind in kinds.items()]
        if second:
            kinds = {"kit": Sender, "lu": BlogSender, "max": Curator}
            self.clients += [kind(second, name, random.Random(f"{seed} {name}")) for name, kind in kinds.items()]
        # It is at work only while no server runs.
        self.other_agent = Agent(server, "jo", random.Random(seed), starts=False)
        self.agents = [self.other_agent, *(each for each in self.clients if isinstance(each, Agent))]

    @contextmanager
    def running(self):
        """It ends once each client has an answer to all that it asked."""
        with ThreadPoolExecutor(len(self.clients) + 1) as pool:
            for client in self.clients:
                client.resting.clear()
            working = [pool.submit(client.work) for client in self.clients]
            try:
                yield pool
            except BaseException:
                for client in self.clients:
                    client.server.is_given_up = True
                raise
            finally:
                self.rest()
            for each in working:
                each.result()

    def rest(self):
        for client in self.clients:
            client.resting.set()

    def check(self):
        server = self.server
        with suppress(AssertionError):  # A spooler may outlive its hook. The check below says what is missing.
            eventually(self._has_heard_all_hooks, 20)
        eventually(self._has_taken_in_edits)
        same("warnings", server.settle(), [])
        if self.second:
            same("warnings", self.second.settle(), [])
        records = server.records()
        for client in (*self.clients, self.other_agent):
            client.check(records)
        git(server.home.wiki, "fsck", "--full", "--strict", "--no-dangling")
        self._check_drafts()
        self._check_rebuilding()

    def _check_drafts(self):
        """One that the server is writing just now goes in a moment. One that a kill has left would stay."""
        drafts = list(self.server.home.root.rglob(".afterword-*.tmp"))
        with suppress(AssertionError):
            eventually(lambda: not any(draft.exists() for draft in drafts), 10)
        same("drafts", [draft for draft in drafts if draft.exists()], [])

    def _has_heard_all_hooks(self):
        self.server.settle()
        events = self.server.records()["event"]
        return all(len(agent.heard(events)) >= len(agent.said) for agent in self.agents)

    def _has_taken_in_edits(self):
        """Only what has been journaled is committed. A generated page that was written again may wait."""
        wiki = self.server.home.wiki
        pages = ("*.md", ":!*/sessions/*", ":!*/episodes/*")
        return (wiki / ".git/HEAD").exists() and not git(wiki, "--no-optional-locks", "status", "-s", "--", *pages)

    def _check_rebuilding(self):
        # A brief says how long ago things were, so a second try is fair if a minute has just passed.
        for may_try_again in (True, False):
            survivor = self.server.answers()
            self.server.local("POST", "/local/reindex")
            same("warnings", self.server.settle(), [])
            rebuilt = self.server.answers()
            if [name for name in survivor if survivor[name] != rebuilt[name]] != ["brief"] or not may_try_again:
                break
        for name in survivor:
            assert rebuilt[name] == survivor[name], f"the rebuilt index differs in: {name}"
        assert rebuilt["searches"][0]["results"] and rebuilt["brief"]["context"]


class Crashes:
    def __init__(self, machine, seed, database=None):
        self.server, self.random = Server(machine, database), random.Random(seed)
        self.second = None
        if database:
            other = Machine(machine.folder / "second")
            other.repo = machine.repo
            self.second = Server(other, database)
        self.load, self.kills = Load(self.server, seed, self.second), Counter()
        self._seconds_to_open = 0.1

    def __enter__(self):
        # While this is held, no hook starts a server that is not ours to kill.
        self._turn = try_lock(str(self.server.home), START_LOCK)
        self.server.start()
        if self.second:
            self.second.start()
        return self

    def __exit__(self, *error):
        self.server.kill()
        if self.second and self.second.process:
            self.second.kill()
        os.close(self._turn)

    def round(self, moment, again=None):
        """A kill under load, perhaps another as it starts again, and then the checks.

        On PostgreSQL, a second server goes on writing meanwhile. Half of the time it is then killed too.
        """
        server = self.server
        with self.load.running() as pool:
            time.sleep(self.random.uniform(0.2, 1.2))
            self._kill(self._wait_for(moment, pool))
            if self.second:
                self._go_on_with_the_second()
            self.load.rest()
            if self.random.random() < 0.5:
                self.load.other_agent.step()
            self.load.counts["hook calls found in the spool"] += len(list(server.home.spool.glob("*.json")))
            server.hours_ahead += _HOURS_A_ROUND
            if again:
                self._kill_as_it_starts(again)
            self._seconds_to_open = server.start()
            if self.second and self.second.process.poll() is not None:
                self.second.start()
        self.load.check()

    def _go_on_with_the_second(self):
        time.sleep(self.random.uniform(0.1, 0.5))
        if self.random.random() < 0.5:
            self.load.counts["kills of the second server"] += self.second.kill()
            self.second.hours_ahead = self.server.hours_ahead + _HOURS_A_ROUND
            self.second.start()

    def _wait_for(self, moment, pool):
        """The moment that it turned out to be."""
        server, share = self.server, self.random.random()
        if moment == "committing to git":
            lock, deadline = server.home.wiki / ".git/index.lock", time.monotonic() + 3
            while not lock.exists():
                if time.monotonic() > deadline:
                    return "writing"
                time.sleep(0.0005)
            time.sleep(0.005 * share)
        elif moment == "stopping":
            server.process.terminate()
            time.sleep(0.15 * share)
        elif moment != "writing":
            asked = pool.submit(server.local, "POST", "/local/reindex" if moment == "reindexing" else "/local/upkeep")
            time.sleep(0.01 + 0.1 * share)
            return "writing" if asked.done() else moment
        return moment

    def _kill_as_it_starts(self, moment):
        if moment == "rebuilding a lost index" and self.server.database:
            self.second.kill()  # No server runs without an index.
            self.server.database[0].sql("DROP SCHEMA afterword_index CASCADE", self.server.database[1])
        elif moment == "rebuilding a lost index":
            for path in self.server.home.index.glob("index.db*"):
                path.unlink()
        self.server.launch()
        time.sleep(self.random.uniform(0, self._seconds_to_open))
        self._kill(moment)

    def _kill(self, moment):
        # Half of the time its git goes on without it, as after the kernel has ended a process for lack of memory.
        self.kills[moment] += self.server.kill(with_git=self.random.random() < 0.5)

    def counts(self):
        return sum((client.counts for client in (*self.load.clients, self.load.other_agent)), self.load.counts)
