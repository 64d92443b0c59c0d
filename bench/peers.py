"""Afterword beside its peers: the same notes, in the same run, each in a scratch HOME and with no network.

The first run installs the peers, which takes npm and micromamba. It needs Linux on x86-64, `unshare` and `ip`.
Notes are the passages of scale.py, each after a label of its own, and a query is 8 words in a row from one of them.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from pathlib import Path

from ingest import BATCH, BATCHES, batched_ingest, numbered
from scale import writer
from systems import PEERS, Afterword

from harness import BARE, ROOT, model_folder, percentile, table, workspace

CLIENTS = 16
SEARCHES, SAVES = 100, 20
IDLE_SECONDS = 10


@dataclass
class Figures:
    system: object
    notes: int
    writes: float = 0
    errors: list = field(default_factory=list)
    write_cpu_ms: float = 0
    settled_seconds: float = 0
    search_ms: float = 0
    search_p95_ms: float = 0
    found: int = 0
    megabytes: float = 0
    resting_megabytes: float = 0
    idle_percent: float = 0


def query_for(note, chance):
    words, start = note[1].split(), chance.randrange(1, 38)
    return " ".join(words[start : start + 8])


def timed(action, *arguments, **options):
    start = time.perf_counter()
    result = action(*arguments, **options)
    return time.perf_counter() - start, result


def seconds_to_share_out(notes, writers):
    """Each client takes the next note as soon as its last is acknowledged."""
    waiting = iter(notes)

    def work(write):
        for note in waiting:
            write(note)

    with ThreadPoolExecutor(len(writers)) as pool:
        return timed(lambda: list(pool.map(work, writers)))[0]


def insist(write, errors, note):
    """A write that fails is made again, and counts once."""
    for _ in range(10):
        try:
            return write(*note)
        except AssertionError as error:
            errors.append(error)
    raise errors[-1]


def measure(system, notes, idle_seconds):
    """Most notes go to its server. After a restart, an agent saves the rest and searches, through the MCP process."""
    figures, chance = Figures(system, len(notes)), random.Random(1)
    warm_up, written, saved = notes[:CLIENTS], notes[CLIENTS:-SAVES], notes[-SAVES:]
    with system.running():
        system.start_server()
        for note in warm_up:
            system.writer()(*note)
        system.settle()
        writers = [partial(insist, system.writer(), figures.errors) for _ in range(CLIENTS)]
        cpu, start = system.cpu_seconds(), time.perf_counter()
        figures.writes = len(written) / seconds_to_share_out(written, writers)
        system.settle()
        figures.settled_seconds = time.perf_counter() - start
        figures.write_cpu_ms = (system.cpu_seconds() - cpu) / len(written) * 1000
        if not system.stands_alone:
            system.start_mcp()  # So that the session that is measured is not the first since the install.
    with system.running():
        if not system.stands_alone:
            system.start_server()
        mcp = system.start_mcp()
        for note in saved:
            system.save(mcp, *note)
        system.search(mcp, "a first search")
        system.settle()
        times = []
        for note in chance.sample(notes, SEARCHES):
            seconds, reply = timed(system.search, mcp, query_for(note, chance))
            times.append(seconds * 1000)
            figures.found += note[1].split()[0] in reply
        figures.search_ms, figures.search_p95_ms = percentile(times, 50), percentile(times, 95)
        figures.megabytes = system.megabytes()
        system.settle()
        cpu = system.cpu_seconds()
        time.sleep(idle_seconds)
        figures.idle_percent = (system.cpu_seconds() - cpu) / idle_seconds * 100
        figures.resting_megabytes = system.megabytes()
    assert system.count() == len(notes), f"{system.name} holds {system.count()} of {len(notes)} notes."
    assert figures.found > SEARCHES / 10, f"{system.name} found {figures.found} of {SEARCHES} notes."
    print(f"{system.name} is measured, with {len(notes):,} notes.", file=sys.stderr)
    return figures


def shell_ratio(ours, notes):
    """Medians, interleaved."""
    chance, run = random.Random(1), partial(subprocess.run, env=ours.env, check=True, stdout=subprocess.PIPE)
    bare, searches = [], []
    for note in chance.sample(notes, 30):
        bare.append(timed(run, BARE)[0])
        seconds, done = timed(run, [ours.program, "search", "--project", "shop", query_for(note, chance)])
        assert b"Nothing found" not in done.stdout
        searches.append(seconds)
    return statistics.median(searches), statistics.median(bare)


def single_events(ours, notes):
    """A second."""
    return len(notes) / seconds_to_share_out(notes, [ours.event_writer("single") for _ in range(CLIENTS)])


def verdict(target, ours, theirs, unit, *, at_least=None, at_most=None):
    ratio = ours / theirs
    holds = ratio >= at_least if at_least else ratio <= at_most
    wanted = f"at least {at_least}" if at_least else f"at most {at_most}"
    return [target, f"{ours:,.1f} and {theirs:,.1f} {unit}", f"{ratio:.2f}", wanted, "yes" if holds else "**no**"]


def verdicts_among(ours, events, peers):
    rows, fastest = [], max(peers, key=lambda each: each.writes)
    by_meaning = [each for each in peers if each.system.by_meaning]
    rivals = [fastest, *sorted(by_meaning, key=lambda each: -each.writes)[: not fastest.system.by_meaning]]
    for rival in rivals:
        for kind, rate in (("Saved memories", ours.writes), ("Single events", events)):
            rows.append(verdict(f"{kind} ÷ {rival.system.name}'s notes", rate, rival.writes, "a second", at_least=5))
    for rival in sorted(by_meaning, key=lambda each: each.search_ms)[:1]:
        rows.append(verdict(f"Search ÷ {rival.system.name}'s", ours.search_ms, rival.search_ms, "ms", at_most=1))
    for when, figure in (("after use", attrgetter("megabytes")), ("at rest", attrgetter("resting_megabytes"))):
        rival = min(peers, key=figure)
        rows.append(verdict(f"Memory {when} ÷ {rival.system.name}'s", figure(ours), figure(rival), "MB", at_most=1))
    return rows


def report(measured):
    rows = [
        {
            "System": f"{each.system.name} {each.system.version}",
            "Notes": f"{each.notes:,}",
            "Writes a second": each.writes,
            "Failed": len(each.errors),
            "All done, s": each.settled_seconds,
            "CPU ms a write": each.write_cpu_ms,
            "Search p50 ms": each.search_ms,
            "p95 ms": each.search_p95_ms,
            f"Found, of {SEARCHES}": each.found,
            "MB after use": round(each.megabytes),
            "MB at rest": round(each.resting_megabytes),
            "Idle CPU %": f"{each.idle_percent:.2f}",
        }
        for each in measured
    ]
    table(list(rows[0]), [row.values() for row in rows])
    systems = {each.system.name: each.system for each in measured}.values()
    table(
        ["System", "Acknowledges", "Run"], [[s.name, s.acknowledges, s.differences or "As it comes"] for s in systems]
    )


def run(options):
    write, peers = writer(), [PEERS[name] for name in options.peers]
    notes = numbered(write(options.notes * 10))
    usual, events = notes[: options.notes], numbered(write(BATCH * BATCHES))
    with workspace() as folder:

        def fresh(kind, size):
            return kind(options.folder / kind.name, folder / f"{kind.name}-{size}")

        # A whole minute, so that it includes one rescan of the wiki.
        ours = measure(afterword := fresh(Afterword, "usual"), usual, 60)
        with afterword.running():
            afterword.start_server()
            afterword.settle()
            searching, bare = shell_ratio(afterword, usual)
            single = single_events(afterword, events[:5000])
        with (ingesting := fresh(Afterword, "batched")).running():
            ingesting.start_server()
            ingesting.settle()
            batched, plain = batched_ingest(ingesting, events)
        theirs = [measure(fresh(peer, "usual"), usual, IDLE_SECONDS) for peer in peers]
        tenfold = [] if options.quick else [Afterword, *(peer for peer in peers if not peer.by_meaning)]
        larger = [measure(fresh(kind, "larger"), notes, IDLE_SECONDS) for kind in tenfold]
    report([ours, *theirs, *larger])
    rows = (
        verdicts_among(ours, single, theirs) if theirs else [["Single events", f"{single:,.0f} a second", "", "", ""]]
    )
    rows += [
        verdict("Batched ingest ÷ a bare FTS5 insert", batched.wall * 1000, plain.wall * 1000, "ms", at_most=5),
        verdict("Idle CPU ÷ its limit", ours.idle_percent, 0.5, "%", at_most=1),
        verdict("`afterword search` ÷ a bare interpreter", searching * 1000, bare * 1000, "ms", at_most=12),
    ]
    table(["Target", "Measured", "Ratio", "Wanted", "Holds"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=ROOT / ".peers", help="where the peers are installed")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="the default is all")
    parser.add_argument("--alone", dest="peers", action="store_const", const=[], help="measure only Afterword")
    parser.add_argument("--notes", type=int, default=500, help="the usual size")
    parser.add_argument("--quick", action="store_true", help="leave out ten times the usual size")
    parser.add_argument("--offline", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.folder = options.folder.resolve()
    if options.offline:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        return run(options)
    model_folder()
    for peer in map(PEERS.get, options.peers):
        if not (done := options.folder / f"{peer.name}-{peer.version}.installed").exists():
            print(f"Installing {peer.name} {peer.version} in {options.folder}", file=sys.stderr)
            options.folder.mkdir(parents=True, exist_ok=True)
            peer.install(options.folder / peer.name)
            done.touch()
    return os.execvp("unshare", ["unshare", "-rn", sys.executable, *sys.argv, "--offline"])


if __name__ == "__main__":
    main()
