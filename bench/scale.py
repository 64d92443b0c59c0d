"""Search time as one project grows, through REST, beside a plain FTS5 OR query over the same passages.

Passages are 45 words drawn by Zipf's law from 200,000, and a query is 8 words of one of them. The model would take
hours over a million, so every passage is given a mixture of real vectors instead. Queries go through the real model.
"""

import argparse
import random
import time
from contextlib import closing
from datetime import timedelta

import numpy as np

from afterword.model.event import Event, Kind, now
from afterword.model.memory import PERSON
from afterword.model.passages import Tier
from afterword.model.session import Consolidation
from afterword.redaction.cleaning import clean
from afterword.store.local.store import LocalStore

from baselines import PlainFts, model, vector
from harness import known_words, percentile, scratch, table

SESSION_LENGTH = 200
QUERIES = 200


def writer():
    words = known_words()
    chance = np.random.default_rng(1)
    words = np.array(words + ["".join(pair) for pair in chance.choice(words, (200_000 - len(words), 2))], object)
    shares = np.cumsum(1 / np.arange(1, len(words) + 1))
    return lambda count: [
        " ".join(row) for row in words[np.searchsorted(shares, chance.random((count, 45)) * shares[-1])]
    ]


def real_vectors(write):
    return np.array([vector(text) for text in write(1000)], np.float32)


def fill(store, project, texts, first, real):
    for start in range(0, len(texts), SESSION_LENGTH):
        session, moment = f"s{first + start}", now() - timedelta(minutes=start // 100)
        events = [
            Event(
                id=str(number), project=project, session=session, agent="bench", kind=Kind.REPLY, time=moment, text=text
            )
            for number, text in enumerate(texts[start : start + SESSION_LENGTH], first + start)
        ]
        store.commit([*events, Consolidation(project, session, len(events))], PERSON)
    space, chance = f"{model().name}:{real.shape[1]}", np.random.default_rng(first)
    while batch := store.unembedded(space, Tier.REPLY, 5000):
        mixed = real[chance.integers(len(real), size=(len(batch.texts), 3))].sum(axis=1)
        store.save_vectors(space, batch, dict(zip(batch.texts, mixed, strict=True)))


def wait_for_corpus_file(place, passages):
    """Wait until the server has written the project's corpus, with a vector for each passage, for its next start."""
    while not any(path.stat().st_size > passages * 500 for path in place.home.index.glob("corpora/[!.]*")):
        time.sleep(1)


def timed(action, *arguments, **options):
    start = time.perf_counter()
    result = action(*arguments, **options)
    return (time.perf_counter() - start) * 1000, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[100_000, 1_000_000])
    sizes = parser.parse_args().sizes
    write, chance, texts, rows = writer(), random.Random(1), [], []
    real = real_vectors(write)
    with scratch() as place:
        project = place.command("remember", "A first note.")["project"]
        for size in sizes:
            place.command("stop")
            with closing(LocalStore(place.home, clean)) as store:
                fill(store, project, more := write(size - len(texts)), len(texts), real)
            texts += more
            plain = PlainFts(texts, place.repo / "plain.db") if size == sizes[0] else None
            place.settle()
            wait_for_corpus_file(place, size)
            place.command("stop")
            place.connect()
            first = timed(place.rest, "POST", "/v1/search", project=project, query="first note")[0]
            ours, theirs, found = [], [], 0
            for number in chance.sample(range(size), QUERIES):
                query = " ".join(chance.sample(texts[number].split(), 8))
                elapsed, reply = timed(place.rest, "POST", "/v1/search", project=project, query=query)
                assert reply["mode"] == "hybrid"
                ours.append(elapsed)
                found += str(number) in [result["id"] for result in reply["results"]]
                theirs += [timed(plain.rank, query, 10)[0]] if plain else []
            rows.append(
                [f"Afterword, {size:,}", percentile(ours, 50), percentile(ours, 95), first, found / QUERIES * 100]
            )
            rows += [[f"Plain FTS5, {size:,}", percentile(theirs, 50), percentile(theirs, 95), "", ""]] if plain else []
    table(["Search, passages", "p50 ms", "p95 ms", "First after a start, ms", "Source in top 10, %"], rows)


if __name__ == "__main__":
    main()
