"""Vector search in PostgreSQL, with the limit for exact search lowered so that a small project gets an HNSW index."""

import itertools
import threading

import numpy as np
import pytest

from afterword.model.event import Event, Kind, now
from afterword.model.memory import LOCAL_USER, PERSON, Actor, Origin
from afterword.model.passages import Tier
from afterword.model.project import Project
from afterword.model.vectors import Vector
from afterword.model.visibility import Visibility
from afterword.search.filters import Filters, RowFilter
from afterword.store.open import open_postgres
from afterword.store.postgres import vectors
from afterword.store.postgres.database import PgConnection
from afterword.support.data_dir import DataDir

LIMIT, WIDTH, SPACE = 20, 8, "first:8"
SOMEONE_ELSE = Actor("ada", Origin.PERSON)


def at_angle(degrees, width=WIDTH):
    """From the query. The small rest keeps the vectors from lying on one line."""
    values = np.random.default_rng(int(degrees * 100)).normal(size=width - 1)
    values *= np.sin(np.radians(degrees)) / np.linalg.norm(values)
    return np.array([np.cos(np.radians(degrees)), *values], np.float32)


class Place:
    """A passage's text begins with its angle from the query."""

    def __init__(self, store, sql):
        self.store, self.sql, self.ids = store, sql, itertools.count()
        # For each query that ordered by distance, the HNSW indexes in its plan.
        self.plans = []
        store.commit([Project(name, name) for name in ("shop", "blog")], PERSON)

    def write(self, angles, *, project="shop", kind=Kind.PROMPT, actor=PERSON):
        common = {"project": project, "session": actor.user, "agent": "test", "kind": kind, "time": now()}
        self.store.commit([Event(id=f"e{next(self.ids)}", text=f"{each} degrees", **common) for each in angles], actor)

    def add(self, angles, **options):
        self.write(angles, **options)
        self.embed()

    def embed(self, space=SPACE, vector=at_angle, *, wait=True):
        for tier in Tier:
            while batch := self.store.unembedded(space, tier, 1000):
                made = {key: vector(float(text.split()[0])) for key, text in batch.texts.items()}
                self.store.save_vectors(space, batch, made)
        if wait:
            self.store.vectors.builder.join()

    def nearest(self, *, project="shop", space=SPACE, width=WIDTH, **filters):
        self.plans.clear()
        with self.store.corpus(project, Visibility(LOCAL_USER)) as corpus:
            among = RowFilter(corpus, Filters(**filters), now()).everything()
            rows = corpus.nearest(Vector(space, at_angle(0, width)), 5, among)
            return sorted(float(passage.text.split()[0]) for passage in corpus.read(rows.tolist()).values())

    def indexes(self):
        sql = "SELECT relname FROM pg_class JOIN pg_index ON indexrelid = oid WHERE relname ~ '^nearest' AND indisvalid"
        return [name for (name,) in self.sql(sql)]


@pytest.fixture
def place(postgres, empty_store, tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "EXACT_LIMIT", LIMIT)
    monkeypatch.setattr(vectors, "_UNCOUNTED", 1)
    store = open_postgres(empty_store, DataDir(tmp_path), str, mirrored=False)
    place, execute = Place(store, lambda sql: postgres.sql(sql, empty_store)), PgConnection.execute

    def explaining(session, sql, values=(), **options):
        if "ORDER BY distance" in sql:
            plan = " ".join(line for (line,) in execute(session, f"EXPLAIN {sql}", values, prepare=False).fetchall())
            place.plans.append([word for word in plan.split() if word.startswith("nearest_")])
        return execute(session, sql, values, **options)

    monkeypatch.setattr(PgConnection, "execute", explaining)
    yield place
    store.close(tidy=False)


FAR = np.arange(40, 160, 0.75).tolist()
FAR[:5] = NEAREST = [20, 23, 26, 29, 32]


def test_a_project_gets_its_index_once_it_is_large_and_the_plan_uses_it(place):
    place.add(FAR[:LIMIT])
    assert (place.nearest(), place.indexes(), place.plans) == (NEAREST, [], [[]])
    place.add(FAR[LIMIT:])
    for statistics in ("SELECT", "ANALYZE"):
        place.sql(statistics)
        assert place.nearest() == NEAREST
        assert place.plans == [place.indexes()] == [["nearest_1_1"]]


def test_another_projects_nearer_passages_take_no_place(place):
    place.add(FAR)
    place.add(np.arange(1, 11, 0.1).round(1), project="blog")
    assert (place.nearest(), place.plans) == (NEAREST, [["nearest_1_1"]])
    assert max(place.nearest(project="blog")) < 3
    assert place.plans == [["nearest_1_2"]]


@pytest.mark.parametrize(
    ("allowed", "crowd", "plans"),
    [(160, 20, [["nearest_1_1"]]), (160, 60, [["nearest_1_1"], []]), (30, 60, [[]])],
    ids=["passed over", "the index is given up", "too few are allowed to try it"],
)
@pytest.mark.parametrize(
    ("theirs", "filters"),
    [({"actor": SOMEONE_ELSE}, {}), ({"kind": Kind.REPLY}, {"types": ("prompt",)})],
    ids=["hidden", "of another type"],
)
def test_filters_come_before_the_limit_though_the_rest_is_all_nearer(place, theirs, filters, allowed, crowd, plans):
    place.write(FAR[:allowed])
    place.add(np.linspace(5, 15, crowd).round(2), **theirs)
    assert (place.nearest(**filters), place.plans) == (NEAREST, plans)


@pytest.mark.parametrize("size", [LIMIT, len(FAR)], ids=["exactly", "by the index"])
def test_cosines_are_those_of_the_query_that_is_asked_about(place, size):
    place.add(FAR[:size])
    query = Vector(SPACE, at_angle(0))
    with place.store.corpus("shop") as corpus:
        corpus.nearest(query, 5, None)
        for vector, sign in ((query, 1), (Vector(SPACE, -query.values), -1)):
            cosines = corpus.similarity(vector, np.arange(size))
            assert cosines == pytest.approx(sign * np.cos(np.radians(FAR[:size])), abs=0.01)


def test_passages_that_get_no_vector_cost_no_query(place):
    place.write(FAR, kind=Kind.TOOL)
    place.add(FAR)
    assert (place.nearest(types=("tool",)), place.plans) == ([], [])


def test_a_change_of_model_leaves_nothing_of_the_old_one(place):
    place.add(FAR)
    place.embed("second:12", lambda degrees: at_angle(180 - degrees, 12))
    assert place.nearest() == NEAREST
    place.store.drop_other_spaces("second:12")
    assert min(place.nearest(space="second:12", width=12)) > 150
    assert place.plans == [place.indexes()] == [["nearest_2_1"]]
    assert place.nearest() == []
    for table in ("afterword.vectors", "afterword_index.embeddings"):
        assert place.sql(f"SELECT space, count(*) FROM {table} GROUP BY space") == [(2, len(FAR))]


def test_a_reindex_finds_the_same_without_the_model(place):
    place.add(FAR)
    assert place.nearest() == NEAREST
    place.store.reindex()
    assert (place.indexes(), place.sql("TABLE afterword_index.embeddings")) == ([], [])
    place.embed(vector=lambda _: pytest.fail("A text was embedded again."))
    place.store.drop_other_spaces(SPACE)
    assert (place.nearest(), place.plans) == (NEAREST, [["nearest_1_1"]])
    assert place.sql("SELECT build FROM afterword.progress") == [(place.store.build(),)]


def test_an_index_whose_building_was_cut_short_is_not_trusted_and_is_built_again(place):
    place.add(FAR[:-1])
    place.sql("UPDATE pg_index SET indisvalid = FALSE WHERE indexrelid = 'afterword_index.nearest_1_1'::regclass")
    assert (place.nearest(), place.plans) == (NEAREST, [[]])
    place.add(FAR[-1:])
    assert (place.nearest(), place.plans) == (NEAREST, [["nearest_1_1"]])


def test_whoever_saves_vectors_does_not_wait_for_the_index(place):
    place.write(FAR)
    saving = threading.Thread(target=place.embed, kwargs={"wait": False})
    with place.store._postgres.transaction() as session:
        session.execute("LOCK embeddings IN ROW EXCLUSIVE MODE")  # As a slow writer does. A build waits for those.
        saving.start()
        saving.join(20)
        assert not saving.is_alive()
        assert (place.nearest(), place.indexes()) == (NEAREST, [])
    place.store.vectors.builder.join()
    assert place.indexes() == ["nearest_1_1"]


def test_the_vector_of_an_erased_passage_does_not_stand_for_its_neighbour(place):
    place.add([1, 170, *NEAREST, 40])
    place.sql("DELETE FROM afterword_index.passages WHERE number = (SELECT min(number) FROM afterword_index.passages)")
    assert place.nearest() == NEAREST[:4]
