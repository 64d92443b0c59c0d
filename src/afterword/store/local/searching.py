"""The local store's part in search: corpora, and the vectors that are still to be made."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from afterword.model import passages
from afterword.model.sight import EVERYTHING, Sight
from afterword.model.vectors import Floats
from afterword.store.corpus import Corpus
from afterword.store.local.corpus import LocalCorpus, read_passages
from afterword.store.local.database import Database, Row
from afterword.store.local.overseer import Overseer
from afterword.store.local.vector_file import VectorFile
from afterword.store.local.vector_table import quantised
from afterword.store.protocol import Unembedded

_CORPORA_KEPT = 16


class Searching(Overseer):
    def __init__(self, database: Database, vectors: Path) -> None:
        super().__init__(database)
        self._vector_file = VectorFile(vectors, self._build)
        self._corpora: OrderedDict[tuple[str, str], LocalCorpus] = OrderedDict()
        self._choosing = threading.Lock()

    @contextmanager
    def corpus(self, project: str, sight: Sight = EVERYTHING) -> Iterator[Corpus]:
        key = (self._build(), project)
        with self._choosing:
            corpus = self._corpora.pop(key, None) or LocalCorpus(project, self._query, self._vector_file)
            self._corpora[key] = corpus
            if len(self._corpora) > _CORPORA_KEPT:
                self._corpora.popitem(last=False)
        with corpus.lock:
            corpus.refresh(sight)
            yield corpus

    def unembedded(self, space: str, tier: int, limit: int) -> Unembedded | None:
        build, done = self._build(), self._vector_file.progress(space).get(tier, 0)
        sql = "SELECT number, hash FROM passages WHERE tier = ? AND number > ? ORDER BY number LIMIT ?"
        if not (rows := self._query(sql, tier, done, limit)):
            return None
        known = self._vector_file.load(space, [digest for _, digest in rows])
        hashes = {number: digest for number, digest in rows if digest not in known}
        texts = {
            hashes[number]: passages.text_to_embed(item, start, stop)
            for number, item, start, stop in read_passages(self._query, list(hashes))
        }
        return Unembedded(texts, cursor=(build, tier, rows[-1][0]))

    def save_vectors(self, space: str, batch: Unembedded, vectors: Mapping[int, Floats]) -> None:
        self._vector_file.save(space, {key: quantised(values) for key, values in vectors.items()}, *batch.cursor)

    def count_unembedded(self, space: str) -> int:
        done = self._vector_file.progress(space)
        sql = "SELECT count(*) FROM passages WHERE tier = ? AND number > ?"
        return sum(self._query(sql, tier, done.get(tier, 0))[0][0] for tier in passages.Tier)

    def drop_other_spaces(self, space: str) -> None:
        self._vector_file.keep_only(space)

    def spend(self, day: date, tokens: int) -> int:
        return self._vector_file.spend(day, tokens)

    def _query(self, sql: str, *values: object) -> list[Row]:
        return self._database.read(sql, values)

    def _forget_corpora(self) -> None:
        with self._choosing:
            self._corpora.clear()

    def _build(self) -> str:
        return self._column("SELECT build FROM position")[0]
