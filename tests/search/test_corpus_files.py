"""The files from which a large project's first search after a start takes its corpus."""

import pytest

from afterword.purge import ops as purge_ops
from afterword.store.sql.corpus import SqlCorpus

CENTS = "Prices are stored as integer cents, never floats."
QUERIES = ("how do we represent money", "shelf painted blue", "CSV export fails", "walrus")


@pytest.fixture
def inside(inside, monkeypatch):
    monkeypatch.setattr("afterword.store.sql.corpus_files.MIN_GAIN", 8)
    monkeypatch.setattr("afterword.store.sql.corpus.CHUNK_ROWS", 5)
    monkeypatch.setattr("afterword.store.local.corpus.CHUNK_ROWS", 5)
    monkeypatch.setattr("afterword.store.local.vector_table.EXACT_LIMIT", 5)
    inside.remember(CENTS)
    for number in range(12):
        inside.remember(f"Shelf {number} in the office is painted blue.")
    inside.session("one").leave_a_task()
    inside.settle()
    return inside


def files(inside):
    return sorted((inside.home.index / "corpora").glob("*"))


def save_corpora(inside):
    while inside.store.save_corpora():
        pass


def results(inside):
    return [[(each.id, round(each.score, 3)) for each in inside.search(query)] for query in QUERIES]


@pytest.mark.contract
def test_a_search_loads_only_what_came_after_the_file_and_finds_the_same(inside, model, monkeypatch):
    settings = {"embedding": "local", "embedding_model": str(model)}
    inside.reopen(**settings)
    inside.settle()
    save_corpora(inside)
    [file] = files(inside)
    inside.session("one").prompt("Is a walrus in the export?")
    inside.remember("A walrus guards the till.")
    inside.services.embedding.work(seconds=60)
    add, loaded = SqlCorpus._add_passages, []
    monkeypatch.setattr(SqlCorpus, "_add_passages", lambda corpus, rows: loaded.extend(rows) or add(corpus, rows))

    inside.reopen(**settings)
    from_the_file = results(inside)
    assert len(loaded) == 2

    file.unlink()
    inside.reopen(**settings)
    assert from_the_file == results(inside) and all(from_the_file)
    assert inside.found(QUERIES[0])[0] == CENTS


def test_a_corpus_outgrows_its_file(inside):
    save_corpora(inside)
    inside.reopen()
    inside.found("walrus")
    for number in range(20):
        inside.remember(f"Walrus {number} has moved in.")

    assert len(inside.found("walrus", limit=50)) == 20
    assert inside.found("cents") == [CENTS]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: bytes(len(data))])
def test_a_damaged_file_is_passed_over_and_written_again(inside, damage):
    save_corpora(inside)
    [file] = files(inside)
    whole = file.read_bytes()
    file.write_bytes(damage(whole))
    inside.reopen()

    assert inside.found("cents") == [CENTS]
    save_corpora(inside)
    assert file.stat().st_size == len(whole) and any(file.read_bytes()[:8])


def test_a_file_that_is_ahead_of_the_index_is_passed_over(inside):
    inside.store.close()
    index = inside.home.index / "index.db"
    earlier = {path: path.read_bytes() for path in (index, *inside.home.journal.iterdir())}
    inside.open()
    inside.session("two").prompt("Paint the fence green")
    save_corpora(inside)
    inside.store.close()
    for path, data in earlier.items():
        path.write_bytes(data)

    inside.open()
    inside.remember("A walrus guards the till.")

    assert inside.found("walrus") == ["A walrus guards the till."]


@pytest.mark.contract
def test_a_purge_takes_the_files_along(inside):
    save_corpora(inside)
    assert files(inside)

    inside.do(purge_ops.purge, what="session", session="one")

    assert files(inside) == []
    assert inside.found("CSV export") == []
