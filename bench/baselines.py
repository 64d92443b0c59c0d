"""What Afterword is compared with. Each ranks a list of texts for a query, and returns their positions."""

import functools
import re

import apsw
import numpy as np

from afterword.embeddings.local import LocalModel

from harness import model_folder


@functools.cache
def model():
    return LocalModel(model_folder())


@functools.cache
def vector(text):
    values = np.array(model().embed([text], as_query=False)[0])
    return values / np.linalg.norm(values)


def or_query(query):
    return " OR ".join(f'"{word}"' for word in dict.fromkeys(re.findall(r"[^\W_]+", query.lower()))) or '""'


class PlainFts:
    def __init__(self, texts, path=":memory:"):
        self.database = apsw.Connection(str(path))
        self.database.execute("CREATE VIRTUAL TABLE t USING fts5(text, content='', tokenize='porter unicode61')")
        self.add(enumerate(texts))

    def add(self, numbered):
        with self.database:
            self.database.executemany("INSERT INTO t (rowid, text) VALUES (?, ?)", numbered)

    def rank(self, query, limit=-1):
        sql = "SELECT rowid FROM t WHERE t MATCH ? ORDER BY rank LIMIT ?"
        return [row for (row,) in self.database.execute(sql, (or_query(query), limit))]


class MiniLm:
    def __init__(self, texts):
        self.vectors = np.array([vector(text) for text in texts])

    def rank(self, query):
        return np.argsort(-(self.vectors @ vector(query))).tolist()


class AgentmemoryLike:
    """Our reconstruction, not its code: BM25 and one vector of the first 512 characters, fused by RRF with k=60."""

    def __init__(self, texts):
        self.halves = PlainFts(texts), MiniLm([text[:512] for text in texts])

    def rank(self, query):
        scores = {}
        for half in self.halves:
            for rank, position in enumerate(half.rank(query), 1):
                scores[position] = scores.get(position, 0) + 1 / (60 + rank)
        return sorted(scores, key=lambda position: -scores[position])
