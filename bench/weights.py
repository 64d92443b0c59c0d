"""Chooses the ranking's weights by cross-validation over LoCoMo's conversations and the tuning projects."""

import argparse
import itertools
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from replay import ANSWER_BYTES, GROUPS, Replay, carries, first_bytes

from afterword.model.event import now
from afterword.model.memory import LOCAL_USER
from afterword.model.vectors import Vector
from afterword.model.visibility import Visibility
from afterword.redaction.cleaning import clean
from afterword.search import features, pipeline, ranking
from afterword.search.filters import Filters, RowFilter
from afterword.search.query import Query
from afterword.search.results import title_of
from afterword.store.local.store import LocalStore
from afterword.support.data_dir import DataDir
from afterword.support.settings import Settings

import chat_data
from baselines import model, vector
from harness import scratch, table, workspace
from real_sessions import read_labels, unpack

GRID = {"weight_turn": (0.3, 0.6, 0.9), "weight_session": (0.4, 0.7, 1.0), "weight_meaning": (1.5, 2.0, 2.5)}


def embedded(text):
    values = vector(text).astype(np.float32)
    return Vector(f"{model().name}:{len(values)}", values)


def conversation_scorer(store, name, haystack):
    """Return a function from settings to each question's rank. The features are worked out once."""
    with store.corpus(store.project(name).id) as corpus:
        asked = []
        for question in haystack.questions:
            row_filter = RowFilter(corpus, Filters(types=("prompt",)), question.time)
            options = {"by_keyword": True, "at": question.time, "count": features.CANDIDATES}
            asked.append(
                (question, features.gather(corpus, row_filter, question.text, embedded(question.text), **options))
            )

    def rank_of(question, found, settings):
        ranked = ranking.rank(corpus, found, settings, question.time, strict=False)
        sessions = dict.fromkeys(corpus.passages["session"][ranked.rows[np.argsort(-ranked.scores)]].tolist())
        wanted = {corpus.code(str(answer)) for answer in question.answers}
        return next((rank for rank, session in enumerate(sessions, 1) if session in wanted), np.inf)

    return lambda settings: np.array([rank_of(question, found, settings) for question, found in asked])


def project_scorer(store, labels):
    """Return a function from settings to whether each question is answered."""

    def is_answered(label, settings):
        query = Query(text=label["question"], vector=embedded(label["question"]), at=now(), limit=5)
        hits = pipeline.search(store, settings, store.project("shop").id, query)
        shown = "\n".join(f"{title_of(hit)}\n{hit.passage.text}" for hit in hits)
        return carries(first_bytes(shown, ANSWER_BYTES), label)

    return lambda settings: np.array([is_answered(label, settings) for label in labels if label["kind"] == "question"])


def merit(ranks, answered):
    """Return one figure for some conversations' ranks and some projects' answers."""
    ranks = np.concatenate(ranks)
    return np.mean(ranks <= 5) + np.mean(1 / ranks) + np.mean(np.concatenate(answered))


def report(grid, ranks, answered):
    """Print each setting's figures, and those of each part under the weights that are best for the rest."""
    rows = []
    for weights, of_chat, of_code in zip(grid, ranks, answered, strict=True):
        joined = np.concatenate(of_chat)
        figures = 100 * np.mean(joined <= 5), 100 * np.mean(1 / joined), int(np.concatenate(of_code).sum())
        rows.append([*map(str, weights.values()), *figures])
    table([*GRID, "LoCoMo any@5", "MRR", "Questions answered"], rows)

    def best(conversation=None, project=None):
        def without(parts, left_out):
            return [part for number, part in enumerate(parts) if number != left_out]

        return max(
            range(len(grid)), key=lambda at: merit(without(ranks[at], conversation), without(answered[at], project))
        )

    of_chat = np.concatenate([ranks[best(conversation=number)][number] for number in range(len(ranks[0]))])
    of_code = np.concatenate([answered[best(project=number)][number] for number in range(len(answered[0]))])
    print(f"Best for all: {grid[best()]}. With each part left out of the choice:")
    print(f"LoCoMo any@5 {100 * np.mean(of_chat <= 5):.1f}, MRR {100 * np.mean(1 / of_chat):.1f}.")
    print(f"Questions answered: {of_code.sum()} of {len(of_code)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with locomo.jsonl.xz")
    parser.add_argument("--keep", type=Path, help="a folder for the stores; what is there is not loaded again")
    options = parser.parse_args()
    haystacks = {f"h{number}": each for number, each in enumerate(chat_data.locomo(options.data))}
    with workspace(options.keep) as folder, ExitStack() as stack:
        sessions = folder / "real-sessions" if (folder / "real-sessions").exists() else unpack(folder)
        stores = {}
        for name in ("locomo", *GROUPS["tuning"]):
            is_loaded = (folder / name).exists()
            with scratch(folder / name) as place:
                if name == "locomo" and not is_loaded:
                    for project, haystack in haystacks.items():
                        place.rest("POST", "/v1/events", events=haystack.events(project))
                elif not is_loaded:
                    Replay(place, sessions / name, show=False).run([])
                place.settle()
            store = stack.enter_context(closing(LocalStore(DataDir(folder / name / "data"), clean)))
            stores[name] = store.scoped_to(Visibility(LOCAL_USER))
        conversations = [conversation_scorer(stores["locomo"], *each) for each in haystacks.items()]
        projects = [project_scorer(stores[name], read_labels(sessions, name)) for name in GROUPS["tuning"]]
        grid = [dict(zip(GRID, values, strict=True)) for values in itertools.product(*GRID.values())]
        ranks = [[score(Settings(**weights)) for score in conversations] for weights in grid]
        answered = [[score(Settings(**weights)) for score in projects] for weights in grid]
    report(grid, ranks, answered)


if __name__ == "__main__":
    main()
