"""Finding the right sessions of LongMemEval-S or LoCoMo, through REST on a real server with default settings."""

import argparse
import time
from pathlib import Path

import numpy as np

import chat_data
from baselines import AgentmemoryLike
from harness import scratch, table


def measures(ranked, answers):
    ranks = [ranked.index(answer) + 1 if answer in ranked else float("inf") for answer in answers]
    return min(ranks) <= 5, min(ranks) <= 10, max(ranks) <= 5, max(ranks) <= 10, 1 / min(ranks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["longmemeval", "locomo"])
    parser.add_argument("data", type=Path, help="the folder with the data set's .jsonl.xz files")
    options = parser.parse_args()
    haystacks = list(getattr(chat_data, options.name)(options.data))
    asked = [(f"h{number}", question) for number, haystack in enumerate(haystacks) for question in haystack.questions]
    found = {}

    with scratch() as place:
        start = time.monotonic()
        for number, haystack in enumerate(haystacks):
            events = haystack.events(f"h{number}")
            for at in range(0, len(events), 1000):
                place.rest("POST", "/v1/events", events=events[at : at + 1000])
        stored = time.monotonic()
        place.settle()
        for mode in ("hybrid", "keyword"):
            rows = found[f"Afterword, {mode}"] = []
            for project, question in asked:
                request = {"query": question.text, "now": question.time.isoformat(), "limit": 50, "per_session": 1}
                reply = place.rest("POST", "/v1/search", project=project, mode=mode, **request)
                assert reply["mode"] == mode
                rows.append(measures([int(result["session"]) for result in reply["results"]], question.answers))
        events = place.rest("GET", "/v1/status")["events"]
        minutes = (stored - start) / 60, (time.monotonic() - start) / 60
    print(
        f"n={len(asked)}; {events:,} events stored in {minutes[0]:.1f} min; {minutes[1]:.1f} min in all\n", flush=True
    )

    rows = found["agentmemory-like"] = []
    for haystack in haystacks:
        peer = AgentmemoryLike(["\n".join(text for _, text in session.turns) for session in haystack.sessions])
        rows += [measures(peer.rank(question.text), question.answers) for question in haystack.questions]
    header = ["Ranking", "any@5", "any@10", "all@5", "all@10", "MRR"]
    table(header, [[name, *(np.mean(rows, axis=0) * 100).tolist()] for name, rows in found.items()])


if __name__ == "__main__":
    main()
