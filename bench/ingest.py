"""Batched ingest over REST, indexing included, against a bare FTS5 insert of the same text.

Events are the passages of scale.py, each after a label of its own. The two take turns at each batch.
"""

import argparse
import time
from contextlib import closing
from typing import NamedTuple

from scale import writer
from systems import Afterword

from baselines import PlainFts
from harness import table, workspace

BATCH, BATCHES = 1000, 10


class Cost(NamedTuple):
    wall: float
    cpu: float


def numbered(texts, first=0):
    return [(number, f"N{number:06d}x {text}") for number, text in enumerate(texts, first)]


def batched_ingest(ours, notes):
    """Return the seconds for Afterword, and for a bare FTS5 table. Afterword's CPU time is its server's."""
    write, plain = ours.event_writer("batched"), PlainFts([], ours.home / "plain.db")
    our_wall = plain_wall = plain_cpu = 0
    server_cpu = ours.cpu_seconds()
    with closing(plain.database):
        for start in range(0, len(notes), BATCH):
            batch = notes[start : start + BATCH]
            began = time.perf_counter()
            write(*batch)
            written, cpu = time.perf_counter(), time.process_time()
            plain.add(batch)
            our_wall += written - began
            plain_wall += time.perf_counter() - written
            plain_cpu += time.process_time() - cpu
    server_cpu = ours.cpu_seconds() - server_cpu
    last = ours.client().post("/v1/search", project="batched", query=notes[-1][1].split()[0], mode="keyword")
    assert last["results"][0]["id"] == str(notes[-1][0])
    return Cost(our_wall, server_cpu), Cost(plain_wall, plain_cpu)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=BATCHES, help=f"of {BATCH:,} events each")
    notes = numbered(writer()(BATCH * parser.parse_args().batches))
    with workspace() as folder, (ours := Afterword(folder / "install", folder / "home")).running():
        ours.start_server()
        ours.settle()
        batched, plain = batched_ingest(ours, notes)
    rows = [
        [name, seconds / len(notes) * 1e6, bare / len(notes) * 1e6, seconds / bare]
        for name, seconds, bare in zip(("Wall", "CPU"), batched, plain, strict=True)
    ]
    table(["", "Afterword, µs an event", "Bare FTS5, µs", "Ratio"], rows)


if __name__ == "__main__":
    main()
