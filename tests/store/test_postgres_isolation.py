"""On PostgreSQL, one project's trouble stays its own, and what a server remembers never misleads it."""

from collections import Counter
from contextlib import closing

import numpy as np
import psycopg
import pytest

from afterword.learning import consolidation
from afterword.model.errors import Unavailable
from afterword.model.event import Kind, now
from afterword.model.memory import PERSON
from afterword.model.passages import Tier
from afterword.model.project import Merger, Renaming
from afterword.model.session import Consolidation
from afterword.purge import ops as purge_ops
from afterword.store.postgres import mixed_groups, stalls
from afterword.store.postgres import pool as connection_pool
from afterword.store.sql import retention

from tests.helpers.database_proxy import DatabaseProxy
from tests.helpers.machine import eventually, repository
from tests.helpers.mock_llm import answer
from tests.helpers.peer_data import claude_folder, write
from tests.helpers.two_servers import event, locked, opened, say, start_projects

SPACE = "test:2"
on_postgres = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


@pytest.fixture
def impatient(monkeypatch):
    """A write to a locked project gives up soon. Gives the list of the locks for which a write has waited."""
    monkeypatch.setattr(stalls, "STALL_SECONDS", 0.2)
    monkeypatch.setattr(stalls, "MAX_WAIT_SECONDS", 0.2)
    retry, waits = stalls.Stalls.retry, []

    def retry_and_note(self, locks, attempt):
        try:
            return retry(self, locks, attempt)
        except Unavailable:
            waits.append(locks)
            raise

    monkeypatch.setattr(stalls.Stalls, "retry", retry_and_note)
    return waits


def embed_all(store, refused=""):
    """Gives the texts that a model was asked for. It returns no vector for the one that is refused."""
    asked = []
    while batch := store.unembedded(SPACE, Tier.MEMORY, 100):
        asked += batch.texts.values()
        assert len(asked) < 10
        taken = [key for key, text in batch.texts.items() if not refused or refused not in text]
        store.save_vectors(SPACE, batch, dict.fromkeys(taken, np.ones(2, np.float32)))
    return asked


def searchable(postgres, url):
    return postgres.sql("SELECT count(*) FROM afterword_index.embeddings", url)[0][0]


def test_a_locked_projects_calls_wait_in_the_spool_and_hold_up_no_others(pair, empty_store, tmp_path, impatient):
    server = pair[0]
    elsewhere = repository(tmp_path / "blog")
    server.session("first").start()
    server.session("other", folder=elsewhere).start()
    shop, blog = (server.store.project(name).id for name in ("shop", "blog"))

    with locked(empty_store, shop):
        server.session("new").prompt("Begin here")
        with locked(empty_store, blog):
            server.session("new", folder=elsewhere).prompt("Go on over there")
            server.session("other", folder=elsewhere).prompt("Spooled")
        impatient.clear()
        eventually(lambda: not server.store.is_locked(blog))
        server.session("other", folder=elsewhere).prompt("Live")
        server.session("new", folder=elsewhere).prompt("And end")

        assert [each.text for each in server.events("other") if each.kind is Kind.PROMPT] == ["Spooled", "Live"]
        assert (server.events("new"), impatient) == ([], [])

    server.services.hooks.drain_spool(60)
    assert [each.text for each in server.store.events(shop, "new")] == ["Begin here", "Go on over there", "And end"]


def test_background_jobs_pass_over_a_locked_project_and_come_back_to_it(pair, empty_store, tmp_path, impatient):
    server = pair[0]
    for name, folder in (("blog", repository(tmp_path / "blog")), ("shop", server.repo)):
        server.session(name, folder=folder).leave_a_task().reply("The export is half done.")
        write(claude_folder(tmp_path.home(), folder) / "otters.md", f"Otters swim in the {name}.\n")
    server.consolidate()
    shop, blog = (server.store.project(name).id for name in ("shop", "blog"))

    def work():
        server.services.native_memory.work()
        server.services.episode_pages.work(at_once=True)
        memories = {project: list(server.store.memories(project)) for project in (shop, blog)}
        return [
            (any("Otters" in each.text for each in found), any(each.episode for each in found))
            for found in memories.values()
        ]

    with locked(empty_store, shop):
        assert (work(), impatient) == ([(False, False), (True, True)], [])
    eventually(lambda: not server.store.is_locked(shop))
    assert work() == [(True, True)] * 2


def test_a_locked_projects_turn_logs_do_not_take_up_the_round(pair, empty_store, impatient, monkeypatch):
    monkeypatch.setattr(consolidation, "_SESSIONS_PER_ROUND", 1)
    server = pair[0]
    blog, shop = start_projects(server, "blog", "shop")
    server.store.commit([Consolidation(blog, "blog", 1), Consolidation(shop, "shop", 1)], PERSON)

    with locked(empty_store, shop):
        server.consolidate()

    assert ([each.id for each in server.store.underived(behind=1, limit=9)], impatient) == (["shop"], [])


@on_postgres
@pytest.mark.parametrize("restarts", [False, True])
def test_daily_jobs_pass_over_a_locked_project_and_stay_due(inside, clock, impatient, monkeypatch, restarts):
    monkeypatch.setattr(retention, "_BATCH_SIZE", 2)
    inside.reopen(half_life_semantic_days=0.1, output_days=1)
    facts = [inside.remember("The walrus audits sums.", project=name) for name in ("blog", "shop")]
    stuck, free = (fact.project for fact in facts)
    for number, project in enumerate([stuck, free, free, free]):
        inside.store.commit([event(f"call{number}", project, kind=Kind.TOOL, command="make")], PERSON)
    inside.services.schedule.work()

    def work():
        """Gives the facts' statuses, each project's events with output, and the jobs that are still due."""
        inside.services.schedule.work()
        return (
            [inside.fresh(fact).status for fact in facts],
            [sum(bool(each.text) for each in inside.store.events(id, "one")) for id in (stuck, free)],
            [job.name for job in inside.services.schedule.status() if job.next_run <= now()],
        )

    clock.advance(days=3)
    with locked(inside.database_url, stuck):
        assert work() == (["active", "stale"], [1, 0], ["ageing", "retention", "rules"])
        assert "has met a locked project" in inside.services.schedule.problems()[0]
    eventually(lambda: not inside.store.is_locked(stuck))
    if restarts:
        inside.reopen(half_life_semantic_days=0.1, output_days=1)
    clock.advance(minutes=2)

    assert work() == (["stale", "stale"], [0, 0], [])
    assert (inside.services.schedule.problems(), impatient, inside.store.verify().problems) == ([], [], [])
    if not restarts:
        outcomes = [job.outcome for job in inside.services.schedule.status()]
        assert outcomes[:2] == ["2 stale", "dropped the output of 4 tool calls"]


@on_postgres
def test_a_project_that_is_locked_in_the_middle_of_a_job_is_not_waited_for(inside, clock, monkeypatch):
    monkeypatch.setattr(stalls, "STALL_SECONDS", 0.1)
    monkeypatch.setattr(stalls, "MAX_WAIT_SECONDS", 10_000)
    inside.reopen(half_life_semantic_days=0.1)
    facts = [inside.remember("The walrus audits sums.", project=name) for name in ("blog", "shop")]
    inside.services.schedule.work()
    clock.advance(days=3)
    monkeypatch.setattr(inside.store, "is_locked", lambda project: False)

    with locked(inside.database_url, facts[0].project), inside.store.without_long_waits():
        inside.services.schedule.work()

    assert [inside.fresh(fact).status for fact in facts] == ["active", "stale"]
    assert inside.services.schedule.status()[0].next_run <= now()


def test_a_server_stops_warning_of_a_job_that_another_has_finished(pair, empty_store, impatient):
    leader, other = pair
    [shop] = start_projects(leader, "shop")
    with locked(empty_store, shop):
        other.services.schedule.work(at_once=True)
    assert "has met a locked project" in other.services.schedule.problems()[0]

    leader.services.schedule.work()

    assert other.services.schedule.problems() == []


def test_a_connection_that_comes_free_goes_to_the_thread_that_waits(empty_store, pool, monkeypatch):
    monkeypatch.setattr(connection_pool, "_POLL_SECONDS", 5)

    def borrow():
        with connections.connection() as connection:
            return connection

    with closing(connection_pool.Pool(lambda: psycopg.connect(empty_store), 1, "test")) as connections:
        with connections.connection() as only:
            waiting = pool.submit(borrow)
            eventually(lambda: connections._pool.get_stats()["requests_waiting"])
        assert waiting.result() is only
        assert "requests_errors" not in connections._pool.get_stats()  # It counts the polls that have timed out.


@on_postgres
def test_the_llm_passes_over_a_locked_project_and_comes_back_to_it(inside, use, clock, tmp_path, impatient):
    merged = answer("Invoice exports round half up, skip drafts and are sent nightly.", sources=[1, 2, 3])
    use(text=merged, llm_uses="pages,dream")
    folders = {"blog": repository(tmp_path / "blog"), "shop": inside.repo}
    for folder in folders.values():
        for detail in ("round half up", "skip drafts", "are sent nightly"):
            inside.remember(f"Invoice exports {detail}.", folder=folder)
    clock.advance(days=100)
    for name, folder in folders.items():
        inside.session(name, folder=folder).leave_a_task().reply("The export is half done.")
    inside.consolidate()
    projects = {name: inside.store.project(name).id for name in folders}

    def work():
        """Gives by project whether its session was read, and whether its notes were merged."""
        inside.services.llm_jobs.work()
        merged_in = {note.project for note in inside.learned("note")}
        return [(inside.store.session(id, name).enriched > 0, id in merged_in) for name, id in projects.items()]

    clock.advance(hours=1)
    with locked(inside.database_url, projects["blog"]):
        assert (work(), impatient) == ([(False, False), (True, True)], [])
    eventually(lambda: not inside.store.is_locked(projects["blog"]))
    clock.advance(days=8)  # Longer than sessions usually wait for the LLM.

    assert work() == [(True, True)] * 2
    assert inside.services.llm_jobs.jobs()[0].outcome.startswith("wrote")


def test_repeated_reads_in_a_locked_project_are_counted_later_and_others_now(pair, empty_store, impatient):
    server, reads = pair[0], pair[0].services.reads
    stuck, free = (server.remember("The walrus audits sums.", project=name) for name in ("shop", "blog"))
    reads._add_pending(PERSON, Counter({stuck.id: 2, free.id: 3}))

    def commit():
        reads.commit_repeats(at_once=True)
        return [server.store.activity([each.id])[each.id].reads for each in (stuck, free)]

    with locked(empty_store, stuck.project):
        assert (commit(), impatient) == ([0, 3], [])
    eventually(lambda: not server.store.is_locked(stuck.project))
    assert commit() == [2, 3]


def test_vectors_do_not_wait_for_another_projects_open_write(pair, open_write, postgres, empty_store):
    first, second = pair
    start_projects(first, "shop", "blog")

    with open_write(first.remember, "Otters come late.", project="shop"):
        for text in ("Herons come early.", "No model takes this."):
            second.remember(text, project="blog")
        assert (len(embed_all(second.store, refused="No model")), searchable(postgres, empty_store)) == (2, 1)

    assert [text for text in embed_all(second.store, refused="No model") if "Herons" in text] == []
    assert (searchable(postgres, empty_store), second.store.unembedded(SPACE, Tier.MEMORY, 1)) == (2, None)


def test_a_server_of_format_1_that_still_runs_costs_no_late_commit_its_vector(pair, open_write, postgres, empty_store):
    first, second = pair
    start_projects(first, "shop", "blog")

    with open_write(first.remember, "Otters come late.", project="shop"):
        second.remember("Herons come early.", project="blog")
        # What that release notes as done, since it takes passages to be committed in order.
        sql = f"""INSERT INTO afterword.progress SELECT '{SPACE}', build, tier, max(number)
                  FROM afterword_index.state, afterword_index.passages WHERE tier IS NOT NULL GROUP BY build, tier"""
        postgres.sql(sql, empty_store)

    assert any("Otters" in text for text in embed_all(second.store))


def test_a_locked_row_of_one_project_fails_no_other_in_a_shared_transaction(
    pair, open_write, pool, empty_store, monkeypatch
):
    monkeypatch.setattr(mixed_groups, "MAX_WAIT_SECONDS", 60)
    server = pair[0]
    stuck, free = start_projects(server, "shop", "blog")

    with psycopg.connect(empty_store) as frozen_server:
        # As one does that saves the project's vectors.
        frozen_server.execute("SELECT FROM afterword_index.stamps WHERE project = %s FOR UPDATE", [stuck])
        with open_write(server.store.commit, [event("earlier", free)], PERSON):
            writing = [pool.submit(server.store.commit, [event("mixed", each)], PERSON) for each in (stuck, free)]
            eventually(lambda: len(server.store._writer._mixed_groups._next.commits) == 2)
        assert writing[1].result(timeout=10) == 1

    assert writing[0].result() == 1


@pytest.mark.parametrize(("lost", "new_in_retry"), [("request", 1), ("reply", 0)])
def test_a_connection_that_breaks_at_the_commit_acknowledges_nothing(
    pair, postgres, empty_store, tmp_path, lost, new_in_retry
):
    [shop] = start_projects(pair[0], "shop")
    with closing(DatabaseProxy(postgres.port)) as proxy, opened(proxy.url(empty_store), tmp_path) as store:
        proxy.breaks_at, proxy.breaks_after = lost, b"Walrus once"
        with pytest.raises(Unavailable):
            store.commit([event("once", shop)], PERSON)

        assert store.commit([event("once", shop)], PERSON) == new_in_retry
        assert (len(store.events(shop, "one")), store.verify().problems) == (1, [])


def test_cached_searches_are_outdated_once_a_renamed_projects_pages_have_moved(pair):
    first, second = pair
    memory = first.remember("The walrus audits sums.", project="shop")
    before = second.store.stamp([memory.project])

    first.store.reorganise(Renaming(memory.project, "store"), PERSON)

    assert second.fresh(memory).path != memory.path
    assert second.store.stamp([memory.project]) != before


def test_an_event_goes_to_the_project_that_has_the_name_now(pair):
    first, second = pair
    renamed, merged = start_projects(first, "shop", "blog")

    def project_of(id):
        assert say(first, id, session=id) == 1
        [stored] = first.store.events_by_id(id)
        return stored.project

    assert project_of("a") == renamed
    second.store.reorganise(Renaming(renamed, "store"), PERSON)
    second.store.reorganise(Renaming(merged, "shop"), PERSON)
    assert project_of("b") == merged
    second.store.reorganise(Merger(merged, renamed), PERSON)
    assert project_of("c") == renamed
    second.do(purge_ops.purge, what="project", project="store")
    assert project_of("d") == first.store.project("shop").id != renamed
