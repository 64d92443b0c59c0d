"""Finding the right sessions of LongMemEval-S or LoCoMo, through REST on a real server with default settings."""

import argparse
import time
from itertools import islice
from pathlib import Path

import numpy as np

import chat_data
from baselines import AgentmemoryLike
from cluster import migrated
from harness import scratch, table

MODES = ("hybrid", "keyword")


def measures(ranked, answers):
    ranks = [ranked.index(answer) + 1 if answer in ranked else float("inf") for answer in answers]
    return min(ranks) <= 5, min(ranks) <= 10, max(ranks) <= 5, max(ranks) <= 10, 1 / min(ranks)


def score(place, asked, mode):
    rows = []
    for project, question in asked:
        request = {"query": question.text, "now": question.time.isoformat(), "limit": 50, "per_session": 1}
        reply = place.rest("POST", "/v1/search", project=project, mode=mode, **request)
        assert reply["mode"] == mode
        rows.append(measures([int(result["session"]) for result in reply["results"]], question.answers))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["longmemeval", "locomo"])
    parser.add_argument("data", type=Path, help="the folder with the data set's .jsonl.xz files")
    parser.add_argument("--postgres", action="store_true", help="then migrate the store, and score that too")
    parser.add_argument("--keep", type=Path, help="a folder for the store; what is there is not embedded again")
    parser.add_argument("--first", type=int, help="only this many haystacks")
    options = parser.parse_args()
    haystacks = list(islice(getattr(chat_data, options.name)(options.data), options.first))
    asked = [(f"h{number}", question) for number, haystack in enumerate(haystacks) for question in haystack.questions]
    found = {}

    with scratch(options.keep) as place:
        start = time.monotonic()
        for number, haystack in enumerate(haystacks):
            events = haystack.events(f"h{number}")
            for at in range(0, len(events), 1000):
                place.rest("POST", "/v1/events", events=events[at : at + 1000])
        stored = time.monotonic()
        place.settle()
        found |= {f"Afterword, {mode}": score(place, asked, mode) for mode in MODES}
        events = place.rest("GET", "/v1/status")["events"]
        minutes = (stored - start) / 60, (time.monotonic() - start) / 60
        print(f"n={len(asked)}; {events:,} events stored in {minutes[0]:.1f} min; {minutes[1]:.1f} min in all\n")
        if options.postgres:
            with migrated(place):
                found |= {f"On PostgreSQL, {mode}": score(place, asked, mode) for mode in MODES}

    rows = found["agentmemory-like"] = []
    for haystack in haystacks:
        peer = AgentmemoryLike(["\n".join(text for _, text in session.turns) for session in haystack.sessions])
        rows += [measures(peer.rank(question.text), question.answers) for question in haystack.questions]
    header = ["Ranking", "any@5", "any@10", "all@5", "all@10", "MRR"]
    table(header, [[name, *(np.mean(rows, axis=0) * 100).tolist()] for name, rows in found.items()])


if __name__ == "__main__":
    main()
