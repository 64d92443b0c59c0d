"""The files from which a large project's first search after a start takes its corpus."""

import shutil

import numpy as np
import pytest

from afterword.model.passages import Tier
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


@pytest.fixture
def loaded(monkeypatch):
    """The rows of the passages that are loaded from the index."""
    add, rows = SqlCorpus._add_passages, []
    monkeypatch.setattr(
        SqlCorpus, "_add_passages", lambda corpus, new: rows.extend(map(tuple, new)) or add(corpus, new)
    )
    return rows


def files(inside):
    return sorted((inside.home.index / "corpora").glob("*"))


def save_corpora(inside, **options):
    while inside.store.save_corpora(**options):
        pass


def results(inside):
    return [[(each.id, round(each.score, 3)) for each in inside.search(query)] for query in QUERIES]


@pytest.mark.contract
def test_a_search_loads_only_what_came_after_the_file_and_finds_the_same(inside, model, loaded):
    settings = {"embedding": "local", "embedding_model": str(model)}
    inside.reopen(**settings)
    inside.settle()
    save_corpora(inside)
    [file] = files(inside)
    inside.session("one").prompt("Is a walrus in the export?")
    inside.remember("A walrus guards the till.")
    inside.services.embedding.work(seconds=60)
    loaded.clear()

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


@pytest.mark.parametrize("lost", ["a prompt", "a session's page", "an episode's page"])
def test_a_file_that_is_ahead_of_the_index_is_passed_over(inside, lost):
    inside.session("two").leave_a_task("Paint the fence green")
    if lost == "an episode's page":
        inside.consolidate()
    inside.rescan()
    inside.store.close()
    backup = shutil.copytree(inside.home.root, inside.home.root.with_name("backup"))
    inside.open()
    if lost == "a prompt":
        inside.session("two").prompt("And the gate")
    else:
        inside.settle()
    save_corpora(inside)
    inside.store.close()
    (inside.home.index / "corpora").rename(backup / "index/corpora")
    shutil.rmtree(inside.home.root)
    backup.rename(inside.home.root)

    inside.open()
    inside.remember("A walrus guards the till.")

    assert inside.found("walrus", type="fact") == ["A walrus guards the till."]
    with_the_file = results(inside)
    shutil.rmtree(inside.home.index / "corpora")
    inside.reopen()
    assert with_the_file == results(inside)


@pytest.mark.contract
def test_a_file_is_still_used_once_its_last_page_has_been_written_again(inside, loaded):
    save_corpora(inside)
    inside.session("one").prompt("Is a walrus in the export?")
    inside.consolidate()
    inside.reopen()
    loaded.clear()

    assert inside.found("walrus") and 0 < len(loaded) < 5


def test_a_file_takes_the_vectors_of_a_new_model(inside):
    def embed(space, width):
        for tier in Tier:
            while batch := inside.store.unembedded(space, tier, 100):
                inside.store.save_vectors(space, batch, {key: np.full(width, 0.1) for key in batch.texts})
        inside.store.drop_other_spaces(space)
        inside.reopen()
        save_corpora(inside)

    embed("first-model", 8)
    embed("second-model", 16)

    [file] = files(inside)
    assert b"second-model" in file.read_bytes()


@pytest.mark.contract
def test_a_file_is_written_without_a_pause_after_a_rebuild_or_a_large_gain(inside, monkeypatch):
    monkeypatch.setattr("afterword.store.sql.corpus_files.URGENT_GAIN", 20)
    save_corpora(inside)
    [first] = files(inside)
    inside.store.reindex()
    save_corpora(inside)
    [file] = files(inside)
    assert file != first

    size, session = file.stat().st_size, inside.session("two")
    for number in range(20):
        assert not inside.store.save_corpora(only_if_urgent=True) or number > 5
        session.prompt(f"Paint post {number} of the fence green")
    save_corpora(inside, only_if_urgent=True)
    assert file.stat().st_size > size


@pytest.mark.contract
def test_a_search_goes_on_from_what_the_worker_has_loaded(inside, loaded):
    while not loaded:
        inside.store.save_corpora()

    found = results(inside)

    assert len(loaded) == len(set(loaded)) > 5
    save_corpora(inside)
    inside.reopen()
    loaded.clear()
    assert (results(inside), loaded) == (found, [])


@pytest.mark.contract
def test_a_purge_takes_the_files_along(inside):
    save_corpora(inside)
    assert files(inside)
    (foreign := inside.home.index / "corpora/@eaDir").mkdir()

    inside.do(purge_ops.purge, what="session", session="one")

    assert files(inside) == [foreign]
    assert inside.found("CSV export") == []
