"""A team server under many users' agents, and what it costs a hook. Usage: python bench/team.py [crowd|hooks]"""

import argparse
import itertools
import logging
import multiprocessing
import os
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import BrokenBarrierError

import msgspec

from afterword.admin.ops import status as status_ops
from afterword.cli.client import call, stop_server
from afterword.learning.consolidation import consolidate
from afterword.model.visibility import Visibility
from afterword.server.workers import BackgroundWorker
from afterword.sharing.ops import share as share_ops
from afterword.sharing.protocol import SyncReply
from afterword.sharing.remotes import Remote

from harness import ROOT, Scratch, known_words, percentile, table

sys.path.append(str(ROOT))
from tests.helpers.hosted import REMOTE
from tests.helpers.inside import Inside
from tests.helpers.machine import eventually, free_port, repository, stored_bytes
from tests.helpers.network import certificate

PATIENCE = 600
# Only what is personal holds it, with its user's number. It must not look like a password, or it would be redacted.
PRIVATE = re.compile(rb"private_(\d+)_note")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=("crowd", "hooks"))
    parser.add_argument("--users", type=int, default=50)
    parser.add_argument("--processes", type=int, default=5, help="that the users' machines are spread over")
    parser.add_argument("--sessions", type=int, default=2, help="for each user")
    parser.add_argument("--pause", type=float, default=2, help="mean seconds for which an agent waits for its model")
    parser.add_argument("--rounds", type=int, default=40, help="of hooks, for each size of the outbox")
    parser.add_argument("--outbox", type=int, default=5000, help="events that are added between the two")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.
    for part in (crowd, hooks):
        if options.part in (None, part.__name__):
            with tempfile.TemporaryDirectory(prefix="afterword-bench-") as folder:
                part(Path(folder), options)


@contextmanager
def server(folder, **settings):
    folder.mkdir(exist_ok=True)
    place = Scratch(folder)
    place.env |= {f"AFTERWORD_{name.upper()}": str(value) for name, value in settings.items()}
    try:
        place.pid = place.command("status")["pid"]
        yield place
    finally:
        stop_server(place.home)


@contextmanager
def team_server(folder, **settings):
    folder.mkdir()
    cert, key = certificate(folder, "127.0.0.1")
    with server(folder, port=free_port(), tls_cert=cert, tls_key=key, **settings) as place:
        place.url, place.ca = status(place)["url"], cert.read_text()
        yield place


def status(place):
    return call("GET", "/v1/status", data_dir=place.home)


def account(team, name):
    return Remote(team.url, call("POST", "/v1/users", {"name": name}, data_dir=team.home)["token"], team.ca)


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


class Words:
    def __init__(self, seed, vocabulary):
        self.chance, self._vocabulary = random.Random(seed), vocabulary

    def __call__(self, count):
        return " ".join(self.chance.choices(self._vocabulary, k=count))


class Measures(logging.Handler):
    """Of one process: how long each call took, and whatever was raised or logged as a warning."""

    def __init__(self):
        super().__init__(logging.WARNING)
        self.times, self.errors = defaultdict(list), []
        logging.getLogger().addHandler(self)

    def emit(self, record):
        self.errors.append(self.format(record))

    def timed(self, label, action, *arguments, **named):
        start = time.perf_counter()
        try:
            return action(*arguments, **named)
        except Exception as error:
            self.errors.append(f"{label}: {error!r}")
            raise
        finally:
            self.times[label].append(time.perf_counter() - start)


class User(Inside):
    """A person's server without its process and its sockets, and their agent."""

    def __init__(self, folder, number, remote, vocabulary):
        super().__init__(folder, repo=repository(folder / "shop", REMOTE))
        self.number, self.remote, self.words = number, remote, Words(number, vocabulary)
        self.numbers = itertools.count(number * 10**6)
        self.saved, self.sent = [], 0
        self.do(share_ops.connect, url=remote.url, token=remote.token, ca=remote.ca)
        self.do(share_ops.share)
        self.project, services = self.store.project("shop").id, self.services
        pages = BackgroundWorker(
            lambda: consolidate(self.store, services.turn_logs, services.learner),
            services.episode_pages.work,
            self.store.maintain,
        )
        self.background = [pages, BackgroundWorker(services.relay.work)]

    def hook(self, *arguments, **named):
        self.sent += 1
        return super().hook(*arguments, **named)

    def work(self, measures, options):
        words, private = self.words, f"private_{self.number}_note"

        def step(label, action, *arguments, **named):
            time.sleep(words.chance.uniform(0, 2 * options.pause))
            return measures.timed(label, action, *arguments, **named)

        for number in range(options.sessions):
            player = self.session(f"user{self.number}-{number}")
            brief = step("Session start, with its brief", player.start)
            assert number == 0 or private in brief, "a handoff is missing"
            step("Prompt", player.prompt, f"Rework {private} {words(12)}")
            step("Search", self.search, words(3))
            for _ in range(3):
                step("Tool call", player.edit, f"{words(1)}.py", words(30))
                step("Tool call", player.passes, f"grep {words(1)}", "\n".join(words(8) for _ in range(16)))
            step("Tool call", player.fails, "pytest")
            query = {"project": "shop", "query": words(3)}
            step("Search, on the team server", self.remote.call, "POST", "/v1/search", query, dict)
            self.saved.append(step("Saving a memory", self.remember, f"Note {player.id}: {words(25)}").id)
            step("Saving a memory", self.remember, f"{private} {words(12)}", scope="personal")
            step("Reply and end", player.reply, words(40))
            measures.timed("Reply and end", player.send, "SessionEnd")

    def has(self, memories):
        return all(map(self.store.memory, memories)) and self.do(status_ops.status).backlog == 0

    def faults(self):
        """What the home gives this user, from the start, against what is here."""
        here, cursor, is_more = [], "", True
        while is_more:
            news = self.store.scoped_to(Visibility("local")).project_changes(self.project, cursor)
            here, cursor, is_more = here + [each.id for each in news.events], news.cursor, news.is_more
        at_home, cursor, is_more = [], "", True
        while is_more:
            reply = self.remote.call("POST", "/v1/sync", {"project": self.project, "cursor": cursor}, SyncReply)
            at_home, cursor, is_more = at_home + [each.id for each in reply.events], reply.cursor, reply.is_more
        owners = set(map(int, PRIVATE.findall(stored_bytes(self.home))))
        found = {
            f"made {self.sent} events, has {len(here)}": len(here) != self.sent,
            "has other events than the home has": sorted(here) != sorted(at_home),
            f"holds what is personal to {sorted(owners)}": owners != {self.number},
        }
        return [f"User {self.number} {what}" for what, is_so in found.items() if is_so]


def some_users(folder, accounts, options, together, saved):
    """One process's share of the crowd. `together` is a barrier, and `saved` is every user's shared memories."""
    try:
        measures, vocabulary, untimed = Measures(), known_words()[:1500], Remote.call
        users = [User(folder / f"user{number}", number, remote, vocabulary) for number, remote in accounts]

        def timed_call(remote, method, path, request, *rest, **named):
            label = "Exchange that sends" if request.get("parcel") else "Exchange that only asks"
            send = partial(untimed, remote, method, path, request, *rest, **named)
            return measures.timed(label, send) if path == "/v1/sync" else send()

        together.wait()
        Remote.call = timed_call
        for thread in (thread for user in users for thread in user.background):
            thread.start()
        with ThreadPoolExecutor(len(users)) as pool:
            list(pool.map(lambda user: user.work(measures, options), users))
        saved.extend([id for user in users for id in user.saved])
        together.wait()
        everyones = list(saved)
        for user in users:
            eventually(lambda user=user: user.has(everyones), PATIENCE)
        times = {label: list(values) for label, values in measures.times.items()}
        together.wait()
        for thread in (thread for user in users for thread in user.background):
            thread.stop()
        Remote.call = untimed
        for user in users:
            user.store.close()
            user.open()
            measures.errors += [*user.faults(), *user.do(status_ops.status).warnings]
        return times, measures.errors, sum(user.sent for user in users)
    except BaseException:
        together.abort()
        raise


def crowd(folder, options):
    spawning, count = multiprocessing.get_context("spawn"), min(options.processes, options.users)
    with team_server(folder / "team") as team, spawning.Manager() as manager:
        accounts = [(number, account(team, f"user{number}")) for number in range(options.users)]
        together, saved, marks = manager.Barrier(count + 1), manager.list(), []
        with ProcessPoolExecutor(count, spawning) as pool:
            shares = [
                pool.submit(some_users, folder, accounts[number::count], options, together, saved)
                for number in range(count)
            ]
            with suppress(BrokenBarrierError):  # The process that broke it says why.
                for _ in ("ready", "done", "in step"):
                    together.wait()
                    marks.append((time.monotonic(), cpu_seconds(team.pid)))
            if failures := [error for share in shares if (error := share.exception())]:
                raise min(failures, key=lambda error: isinstance(error, BrokenBarrierError))
        times, errors, events = defaultdict(list), [], 0
        for own_times, own_errors, own_events in (share.result() for share in shares):
            errors, events = errors + own_errors, events + own_events
            for label, values in own_times.items():
                times[label] += values
        at_home, memories = status(team), len(saved)
        errors += at_home["warnings"] + re.findall(r".*(?:WARNING|ERROR).*", team.home.log.read_text())
        errors += [f"The home has {at_home['events']} of {events} events"] * (at_home["events"] != events)

    (start, cpu_before), (done, _), (end, cpu_after) = marks
    print(f"{options.users} users made {events:,} events and {memories} shared memories in {done - start:.0f} s.")
    print(f"Every user had every shared memory, and an empty outbox, {end - done:.1f} s later.")
    print(f"The team server used {(cpu_after - cpu_before) / (end - start):.0%} of a core. Errors: {len(errors)}.\n")
    rows = [
        [label, len(values), len(values) / (end - start), *milliseconds(values, 50, 95), max(values) * 1000]
        for label, values in sorted(times.items())
    ]
    table(["Call", "Count", "A second", "p50 ms", "p95 ms", "Longest ms"], rows)
    if errors:
        sys.exit("\n".join(f"{number} × {error}" for error, number in Counter(errors).most_common(20)))


def milliseconds(values, *shares):
    return [(percentile(values, share) if len(values) > 1 else values[0]) * 1000 for share in shares]


def hooks(folder, options):
    words = Words(1, known_words()[:1500])
    with ExitStack() as stack:
        machines, teams = {}, {}
        for name in ("none", "healthy", "slow", "down"):
            machines[name] = place = stack.enter_context(server(folder / name, embedding="none"))
            place.project = place.command("remember", "Never push to main.", "--pin")["project"]
            if name != "none":
                teams[name] = stack.enter_context(team_server(folder / f"{name} team", embedding="none"))
                remote = account(teams[name], "alice")
                call("POST", "/local/connect", msgspec.structs.asdict(remote), data_dir=place.home)
                place.command("share")
        stop_server(teams["down"].home)
        os.kill(teams["slow"].pid, signal.SIGSTOP)  # The kernel goes on accepting its connections.
        stack.callback(os.kill, teams["slow"].pid, signal.SIGCONT)

        rows = hook_rounds(machines, words, options.rounds, "first")
        for start in range(0, options.outbox, 1000):
            batch = [
                {"id": f"bulk{number}", "session": f"bulk{number // 500}", "kind": "tool", "text": words(30)}
                for number in range(start, min(start + 1000, options.outbox))
            ]
            for place in machines.values():
                events = [{**event, "project": place.project} for event in batch]
                call("POST", "/v1/events", {"events": events}, data_dir=place.home)
        eventually(lambda: outbox(machines["healthy"]) == 0, PATIENCE)
        rows += hook_rounds(machines, words, options.rounds, "second")

        made = options.outbox + 2 * options.rounds * 4
        assert {status(place)["events"] for place in machines.values()} == {made}
        assert min(outbox(machines["slow"]), outbox(machines["down"])) >= made
        eventually(lambda: status(teams["healthy"])["events"] == made)
    ratios = [f"{name.capitalize()} ÷ none" for name in teams]
    table(["Hook", "Outbox", "No team server: p50, p95 ms", *ratios], rows)


def outbox(place):
    return sum(each["waiting"] for each in status(place)["shared"])


def hook_rounds(machines, words, rounds, name):
    """Each machine gets the same calls. Their order is shuffled, since one's background work slows the next."""
    times, before = defaultdict(lambda: defaultdict(list)), outbox(machines["down"])
    for number in range(rounds):
        output = {"stdout": "\n".join(words(8) for _ in range(16))}
        calls = [
            ("Session start", "SessionStart", {"source": "startup"}),
            ("Prompt", "UserPromptSubmit", {"prompt": f"Rework {words(12)}"}),
            ("Tool", "PostToolUse", {"tool_name": "Edit", "tool_input": {"file_path": f"{words(1)}.py"}}),
            ("Tool", "PostToolUse", {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_response": output}),
        ]
        for label, hook, fields in calls:
            fields |= {"session_id": f"{name}{number}", "tool_use_id": str(words.chance.random())}
            for kind, place in words.chance.sample(list(machines.items()), len(machines)):
                command = [place.home.hook_launcher, "claude-code", hook]
                seconds, printed = place.timed(command, {**fields, "cwd": str(place.repo)})
                assert hook != "SessionStart" or "Never push to main." in printed
                times[label][kind].append(seconds)
    rows, size = [], f"{before:,} to {outbox(machines['down']):,}"
    for label, by_kind in times.items():
        (median, high), *others = (milliseconds(by_kind[kind], 50, 95) for kind in machines)
        ratios = [f"{its_median / median:.2f}, {its_high / high:.2f}" for its_median, its_high in others]
        rows.append([label, size, f"{median:.1f}, {high:.1f}", *ratios])
    return rows


if __name__ == "__main__":
    main()
