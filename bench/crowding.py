"""Recall where PostgreSQL searches through HNSW: the prompts of many LongMemEval haystacks in one project, in process.

Then a second user adds passages that the first may not see: for each question, more than a search asks the index for,
and all nearer to it than any that is in sight. "True" neighbours come from comparing every vector that is in sight.
"""

import argparse
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
from chat import measures

from afterword.capture.ops import events
from afterword.model.event import Event, Kind, now
from afterword.model.memory import LOCAL_USER, Actor, Origin
from afterword.model.passages import Tier
from afterword.model.visibility import Visibility
from afterword.search import ops as search_ops
from afterword.search.features import CANDIDATES
from afterword.store.local.vector_file import VectorFile
from afterword.support.data_dir import DataDir

import chat_data
from cluster import Inside, cluster, wait_for_indexes
from harness import model_folder, table, workspace

PROJECT = "chat"
CROWD = CANDIDATES + 20


def fill(inside, haystacks, known):
    inside.reopen(embedding="local", embedding_model=str(model_folder()), wiki_mirror=False)
    for space, batch in known:
        inside.store.vectors.save(space, batch)
    for number, haystack in enumerate(haystacks):
        prompts = [
            event | {name: f"{number}-{event[name]}" for name in ("id", "session")}
            for event in haystack.events(PROJECT)
            if event["kind"] == "prompt"
        ]
        inside.do(events.add_events, events=prompts)
    while inside.services.embedding.work(seconds=60):
        pass
    wait_for_indexes(inside.store)


def crowd(inside, haystacks):
    store, chance = inside.store, np.random.default_rng(1)
    common = {"project": store.project(PROJECT).id, "agent": "chat", "kind": Kind.PROMPT, "time": now()}
    for number, haystack in enumerate(haystacks):
        query = inside.services.embedding.query(text := haystack.questions[0].text)
        names = [f"hidden{number}.{position}" for position in range(CROWD)]
        hidden = [Event(id=name, session=f"hidden{number}", text=f"{text} {name}", **common) for name in names]
        store.commit(hidden, Actor("second", Origin.PERSON))
        batch = store.unembedded(query.space, Tier.PROMPT, CROWD)
        # The noise is a third as long as the query: a cosine of 0.95.
        noise = chance.normal(size=(len(batch.texts), len(query.values))) / (3 * len(query.values) ** 0.5)
        store.save_vectors(query.space, batch, dict(zip(batch.texts, query.values + noise, strict=True)))
    wait_for_indexes(store)


def score(inside, local, haystacks):
    """Rows are alike in both stores, so the local one can give every cosine."""
    rows, visibility = [], Visibility(LOCAL_USER)
    for number, haystack in enumerate(haystacks):
        [question] = haystack.questions
        vector = inside.services.embedding.query(question.text)
        with local.store.corpus(local.store.project(PROJECT).id, visibility) as corpus:
            everything = np.arange(len(corpus.passages))
            cosines = corpus.similarity(vector, everything) * corpus.sees(everything)
        with inside.store.corpus(inside.store.project(PROJECT).id, visibility) as corpus:
            near = corpus.nearest(vector, CANDIDATES, None)
            assert corpus.sees(near).all()
        # By cosine, since equal texts tie.
        shares = [min(1, (cosines[near] >= np.sort(cosines)[-depth]).sum() / depth) for depth in (10, CANDIDATES)]
        request = {"query": question.text, "now": question.time.isoformat(), "limit": 30, "per_session": 1}
        found = [result.session for result in inside.do(search_ops.search, project=PROJECT, **request).results]
        rows.append([*shares, *measures(found, [f"{number}-{answer}" for answer in question.answers])])
    return (np.mean(rows, axis=0) * 100).tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the data set's .jsonl.xz files")
    parser.add_argument("--vectors", type=Path, help="a folder of `chat.py --keep`, to save embedding")
    parser.add_argument("--first", type=int, default=60, help="only this many haystacks")
    options = parser.parse_args()
    haystacks, known, rows = list(islice(chat_data.longmemeval(options.data), options.first)), [], []
    if options.vectors:
        with closing(VectorFile(DataDir(options.vectors / "data").index / "vectors.db", str)) as file:
            known = list(file.everything())
    with workspace() as folder, cluster() as postgres:
        local, remote = Inside(folder / "local"), Inside(folder / "remote", database_url=postgres.database())
        fill(local, haystacks, known)
        fill(remote, haystacks, local.store.vectors.everything())

        def count(what):
            return postgres.sql(f"SELECT {what}", remote.database_url)[0][0]

        for is_crowded in (False, True):
            for name, inside in (("Local", local), ("PostgreSQL", remote)):
                if is_crowded:
                    crowd(inside, haystacks)
                rows.append([name, is_crowded * CROWD * len(haystacks), *score(inside, local, haystacks)])
            print(f"{count('count(*) FROM afterword_index.embeddings'):,} vectors")
        for inside in (local, remote):
            inside.store.close(tidy=False)
        scans = count("sum(idx_scan) FROM pg_stat_user_indexes WHERE starts_with(indexrelname, 'nearest_')")
    print(f"n={len(haystacks)}; the HNSW index was scanned {scans} times for {4 * len(haystacks)} look-ups\n")
    header = ["Store", "Hidden", "True 10", f"True {CANDIDATES}", "any@5", "any@10", "all@5", "all@10", "MRR"]
    table(header, rows)


if __name__ == "__main__":
    main()
