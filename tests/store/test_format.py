"""What earlier versions stored, which every later one must open. See fixtures/README.md."""

import gzip
import json
import shutil
from contextlib import closing
from typing import get_args

import msgspec
import psycopg
import pytest

from afterword.access.tokens import find_token
from afterword.admin.ops.backup import verify
from afterword.model.access import Access, SignOut, User
from afterword.model.audit import AuditQuery
from afterword.model.board import Checkpoint, Lease, ReadReceipt, Routine, Signal, Task
from afterword.model.memory import PERSON
from afterword.model.opt_out import OptOut, Pause, opt_out_id
from afterword.model.project import KnownCheckout
from afterword.model.sent_handoff import SentHandoff
from afterword.model.session import Saving
from afterword.model.sharing import MergeBase
from afterword.redaction.cleaning import clean
from afterword.sharing.ops import upstream
from afterword.store import migrate, restore
from afterword.store.sql.entries import Entry, Journaled
from afterword.store.values import Measure
from afterword.support.data_dir import DataDir
from afterword.told.ops.record import list_told, read_told

from tests.helpers.inside import Inside
from tests.helpers.machine import FIXTURES

pytestmark = pytest.mark.contract
LINES = [line for path in sorted(FIXTURES.glob("format-*/journal/*")) for line in path.read_bytes().splitlines()]


def test_every_kind_of_record_is_in_a_fixture():
    held = {json.loads(line)["data"]["record"] for line in LINES}

    assert {kind.__struct_config__.tag for kind in get_args(Journaled)} == held, "A new kind needs a new fixture."


def is_within(old, new):
    if isinstance(old, dict):
        return all(name in new and is_within(value, new[name]) for name, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def test_no_field_of_a_stored_line_is_dropped():
    for line in LINES:
        again = msgspec.json.encode(msgspec.json.decode(line, type=Entry))
        assert is_within(json.loads(line), json.loads(again)), line


def from_folder(home, url):
    shutil.copytree(FIXTURES / "format-1-full", home.root)
    if url:
        migrate.to_postgres(home, url, clean)


def from_backup(home, url):
    with (FIXTURES / "format-1-full.tar.gz").open("rb") as file:
        done = restore.restore_to_postgres(file, home, url, clean) if url else restore.restore(file, home, clean)
    assert done.warnings == []


@pytest.mark.parametrize("put_in_place", [from_folder, from_backup])
def test_all_that_format_1_can_hold_is_there(put_in_place, database_url, tmp_path):
    put_in_place(home := DataDir(tmp_path / "data"), database_url)

    with closing(store := (inside := Inside(tmp_path, home=home, database_url=database_url)).store):
        inside.rescan()
        assert inside.do(verify).problems == store.problems() == []
        assert_memories(store)
        assert_sessions(store)
        assert_team(store)
        assert_board(store)

        inside.services.hooks.drain_spool(60)
        assert inside.events("three")[-1].text == "This waited in the spool"
        # Its tombstone still knows the secret.
        assert inside.remember("Again: narwhal-tusk.", project="shop").text == "Again: [purged]."


def test_an_earlier_format_is_raised_when_it_is_opened_so_that_its_release_refuses_it(database_url, tmp_path):
    from_folder(home := DataDir(tmp_path / "data"), database_url)

    Inside(tmp_path, home=home, database_url=database_url).store.close(tidy=False)

    if database_url:
        with psycopg.connect(database_url) as connection:
            assert connection.execute("SELECT format FROM afterword.head").fetchone() == (2,)
    else:
        assert home.format.read_text() == "2\n"


def test_a_database_that_format_1_wrote_is_upgraded_and_its_cursors_lose_nothing(postgres, tmp_path):
    dump = gzip.decompress((FIXTURES / "format-1-postgres/dump.sql.gz").read_bytes()).decode()
    cursors = json.loads((FIXTURES / "format-1-postgres/cursors.json").read_text())
    postgres.sql(dump, url := postgres.database())

    with closing(store := (inside := Inside(tmp_path, database_url=url)).store):
        assert store.verify().problems == []
        assert_memories(store)
        assert_sessions(store)
        assert_team(store)
        assert_board(store)

        added = inside.remember("Again: narwhal-tusk.", project="shop")
        assert added.text == "Again: [purged]."
        # A stream goes on where it was.
        streamed = store.changes(cursors["stream"], 10)
        assert [each.cursor.partition("-")[0] for each in streamed[:-1]] == ["92", "93"]
        assert streamed[-1].record == added
        # A relay is given everything once more, and what it sends again is not stored twice.
        request = {"project": added.project, "cursor": cursors["relay"]}
        purges = [each.id for each in inside.do(upstream.sync, **request).purges]
        reply = inside.do(upstream.sync, **request, purges=purges)
        assert reply.is_anew and len(reply.events) == 13 and added.id in [each.memory.id for each in reply.memories]
        assert store.commit(reply.events, PERSON) == 0
        assert store.is_valid_cursor(reply.cursor)


def test_all_that_format_2_added_is_there(database_url, tmp_path):
    shutil.copytree(FIXTURES / "format-2", (home := DataDir(tmp_path / "data")).root)
    if database_url:
        migrate.to_postgres(home, database_url, clean)

    with closing(store := (inside := Inside(tmp_path, home=home, database_url=database_url)).store):
        inside.rescan()
        starter, blog = store.project("starter").id, store.project("blog").id
        assert inside.do(verify).problems == store.problems() == []
        assert [(each.project, each.text) for each in inside.events("one")] == [
            (blog, "Write the launch post"),
            (blog, "Drafted."),
        ]
        assert inside.found("Fridays", project="blog") == ["Posts go out on Fridays."]
        assert [store.alias_target(f"remote:example.com/acme/{name}") for name in ("starter", "shop")] == [
            None,
            starter,
        ]
        assert sorted(each.remote for each in store.list_records(KnownCheckout, starter)) == [
            "",
            "example.com/acme/shop",
        ]
        assert store.get_record(OptOut, opt_out_id("two")).reason == "pause"
        assert [len(store.list_records(*each)) for each in ([Pause], [SignOut], [Saving, starter])] == [1, 1, 1]
        assert inside.remember("Again: narwhal-tusk.", project="blog").text == "Again: [purged]."


def test_what_agents_were_told_is_there(database_url, tmp_path):
    shutil.copytree(FIXTURES / "format-2-told", (home := DataDir(tmp_path / "data")).root)
    if database_url:
        migrate.to_postgres(home, database_url, clean)

    with closing(store := (inside := Inside(tmp_path, home=home, database_url=database_url)).store):
        assert [each.id for each in inside.do(list_told, project="shop").sessions] == ["two"]
        [brief] = inside.do(read_told, project="shop").told
        assert {(part.kind, part.dismissed) for part in brief.parts if part.id} == {
            ("handoff", None),
            ("finding", "wrong"),
            ("memory", "useless"),
        }
        assert store.verify().problems == []


def assert_memories(store):
    projects = {each.id: each.name for each in store.projects()}
    assert list(projects.values()) == ["@everyone", "billing", "docs", "shop"]
    assert store.project("scraps") == store.project("site") == store.project("docs")
    assert projects[store.alias_target("remote:example.com/acme/shop")] == "shop"
    memories = {each.title[:32]: each for id in projects for each in store.memories(id)}
    assert {title: (projects[each.project], each.type, each.owner) for title, each in memories.items()} == {
        "Invoices are due in 30 days.": ("billing", "fact", ""),
        "The docs are built each night.": ("docs", "fact", ""),
        "Notes are kept in one place.": ("docs", "fact", ""),
        "Money is integer cents.": ("shop", "decision", ""),
        "The port is 5433.": ("shop", "fact", ""),
        "The export uses tabs.": ("shop", "fact", ""),
        "The staging door opens with [pur": ("shop", "fact", ""),
        "Written by hand.": ("shop", "note", ""),
        "Slot focus": ("shop", "note", ""),
        "Project profile": ("shop", "architecture", ""),
        "`python3 tools/export.py` failed": ("shop", "lesson", ""),
        "CSV export quoting": ("shop", "session", "local"),
        "Run the export": ("shop", "session", "local"),
        "I prefer short answers.": ("shop", "preference", "tester"),
    }
    money, lesson = memories["Money is integer cents."], memories["`python3 tools/export.py` failed"]
    assert money.pinned and memories["The export uses tabs."].status == "archived"
    assert (lesson.trigger.fix, memories["Slot focus"].slot) == ("python3 -m tools.export", "focus")
    assert store.changed_since("before-the-move")[memories["The port is 5433."].id].text == "The port is 5432."
    activity = store.activity([money.id, lesson.id])
    assert (activity[money.id].reads, activity[lesson.id].repeats) == (1, 1)


def assert_sessions(store):
    sessions = store.sessions(store.project("shop").id, limit=9)
    assert [
        (each.id, each.agent, each.events, each.consolidated, each.enriched, each.continues) for each in sessions
    ] == [
        ("three", "claude-code", 4, 4, 0, "two"),
        ("two", "codex", 2, 2, 0, "one"),
        ("one", "claude-code", 7, 7, 7, ""),
    ]
    assert all(each.briefed and each.shown for each in sessions)
    assert list(store.measure_totals("", Measure.SPENT).values()) == [{"pages": 100}]
    assert set(store.jobs()) == {"ageing", "retention"}


def assert_team(store):
    shop, billing = store.project("shop").id, store.project("billing").id
    assert {each.id: (each.role, each.teams) for each in store.list_records(User)} == {
        "tester": ("member", ("qa",)),
        "guest": ("reader", ()),
    }
    tokens = [find_token(store.unrestricted, f"aw_{digit * 48}") for digit in "01"]
    assert [(each.user, each.revoked) for each in tokens] == [("tester", False), ("guest", True)]
    assert store.get_record(Access, shop).grants == {"tester": "member", "guest": "reader"}
    assert [each.to for each in store.list_records(SentHandoff, shop)] == ["tester"]
    assert (store.sharing(billing).home, len(store.list_records(MergeBase, billing))) == (
        "https://memory.example.com",
        1,
    )
    assert len(store.audit(AuditQuery(action="backup"))) == 1
    assert [each.detail for each in store.audit(AuditQuery(action="purge"))] == ["session gone, done", "a secret, done"]


def assert_board(store):
    shop = store.project("shop").id
    [task], [checkpoint], [routine], [lease], [signal], [receipt] = (
        store.list_records(kind, shop) for kind in (Task, Checkpoint, Routine, Lease, Signal, ReadReceipt)
    )
    assert (task.title, task.gates, checkpoint.title) == ("Quote the fields", (checkpoint.id,), "The build is green")
    assert (routine.id, routine.steps[0].title, lease.resource) == ("release", "Tag it", "export.py")
    assert (signal.text, receipt.read) == ("The schema has changed.", (signal.id,))
    assert [each.title for each in store.list_records(Task, store.project("billing").id)] == ["Send the invoices"]
