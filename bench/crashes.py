"""Seeded SIGKILLs of a server under mixed load. It stops at the first write that was lost or doubled."""

import argparse
import itertools
import random
import sys
from collections import Counter
from pathlib import Path

from harness import ROOT, model_folder, table, workspace

sys.path.append(str(ROOT))
from tests.helpers.crashing import AT_START, UNDER_LOAD, Crashes
from tests.helpers.machine import Machine
from tests.helpers.services import Postgres

KILLS_A_STORE = 10
# Every so many stores have the embedding model, which takes most of their time.
WITH_MODEL = 5


def crash_a_store(folder, seed, kills, cluster):
    machine, choices = Machine(folder), random.Random(seed)
    if seed % WITH_MODEL == 0:
        machine.home.models.symlink_to(model_folder().parent)
        machine.env["AFTERWORD_EMBEDDING"] = "local"
    with Crashes(machine, seed, cluster and (cluster, cluster.database())) as crashes:
        while (left := kills - crashes.kills.total()) > 0:
            again = choices.choice(AT_START) if left > 1 and choices.random() < 0.35 else None
            crashes.round(choices.choice(UNDER_LOAD), again)
            crashes.load.counts["checks"] += 1
        records = crashes.server.records()
    crashes.load.counts.update(
        {
            "events": len(records["event"]),
            "claims of a handoff": len(records["claim"]),
            "journal segments": len(list(machine.home.journal.glob("*.jsonl"))),
            "outputs erased by retention": sum(
                each["kind"] == "tool" and "text" not in each for each in records["event"]
            ),
        }
    )
    return crashes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1, help="of the first store; each has the next")
    parser.add_argument("--postgres", action="store_true", help="with two servers")
    parser.add_argument("--keep", type=Path, help="a new folder for the stores, to look into after a failure")
    arguments = parser.parse_args()
    kills, counts, slowest = Counter(), Counter(), 0.0
    with workspace(arguments.keep) as folder:
        cluster = Postgres(folder, durable=True) if arguments.postgres else None
        try:
            for seed in itertools.count(arguments.seed):
                if (left := arguments.kills - kills.total()) <= 0:
                    break
                print(f"Seed {seed}, after {kills.total()} kills", file=sys.stderr, flush=True)
                crashes = crash_a_store(folder / str(seed), seed, min(left, KILLS_A_STORE), cluster)
                kills, counts = kills + crashes.kills, counts + crashes.counts()
                slowest = max(slowest, *(agent.slowest for agent in crashes.load.agents))
        finally:
            if cluster:
                cluster.stop()
    table(["The server was", "Kills"], [*kills.most_common(), ("All", kills.total())])
    table(["Load", "Count"], sorted(counts.items()))
    print(f"Nothing was lost or doubled. The slowest hook, but for a session's start, took {slowest:.1f} s.")


if __name__ == "__main__":
    main()
