"""What every store promises, where the features' own tests lean on the local store's files."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from afterword.admin.ops import export
from afterword.capture.ops import events
from afterword.importers.ops import import_
from afterword.memories.ops import edit, snapshots
from afterword.model.access import User, UserRole
from afterword.model.errors import Conflict
from afterword.model.event import now
from afterword.model.memory import PERSON
from afterword.model.session import Claim, Offer
from afterword.projects.ops import projects

from tests.helpers.exports import everything
from tests.helpers.inside import Inside

pytestmark = pytest.mark.contract


def fill(inside):
    inside.session("one").leave_a_task("Always use pnpm. Mend the walrus export")
    taker = inside.session("two")
    taker.start(), taker.prompt("Carry on")
    memory = inside.remember("The port is 5432: see [[Night jobs]].", key="db.port")
    inside.remember("Night jobs")
    inside.do(snapshots.take_snapshot, name="before")
    inside.do(edit.edit, id=memory.id, text="The port is 6543: see [[Night jobs]].")
    inside.do(edit.forget, id=inside.remember("The walrus is wrong.").id)
    inside.settle()
    return memory


def test_a_commit_from_a_stale_read_is_refused_whole(inside):
    first, second = inside.remember("First."), inside.remember("Second.")
    inside.store.commit([second.revised(text="Moved on.")], PERSON)
    head = list(inside.store.entries())

    with pytest.raises(Conflict):
        inside.store.commit([first.revised(text="Lost."), second.revised(text="Stale.")], PERSON)

    assert (inside.fresh(first), inside.found("lost stale"), list(inside.store.entries())) == (first, [], head)


def test_of_writers_that_race_for_one_card_one_wins_and_the_rest_of_their_group_is_stored(inside):
    def write(number):
        inside.remember(f"Shelf {number} is blue.")
        try:
            return inside.store.commit([User(id="alice", role=UserRole.READER, teams=(str(number),))], PERSON)
        except Conflict:
            return 0

    with ThreadPoolExecutor(20) as pool:
        wins = list(pool.map(write, range(20)))

    assert (sum(wins), inside.store.get_record(User, "alice").teams) == (1, (str(wins.index(1)),))
    assert inside.store.counts().memories == 20


def test_a_rebuilt_index_gives_the_same_answers(inside):
    fill(inside)
    inside.remember("The otter was elsewhere.", project="blog")
    inside.do(projects.merge_project, project="blog", into="shop")
    inside.settle()
    before = everything(inside, at := now())

    inside.store.reindex()

    assert everything(inside, at) == before and inside.found("otter", project="blog")


def test_an_export_gives_the_same_store_either_way(inside, tmp_path):
    source = Inside(tmp_path / "source", repo=inside.repo)
    fill(source)
    inside.do(import_.import_file, path=source.do(export.export).path)
    third = Inside(tmp_path / "third", repo=inside.repo)
    third.do(import_.import_file, path=inside.do(export.export).path)

    assert everything(source, at := now()) == everything(inside, at) == everything(third, at)
    source.store.close(tidy=False), third.store.close(tidy=False)


def test_the_past_can_be_searched_and_gone_back_to(inside):
    memory = fill(inside)
    then = inside.store.snapshots()["before"].isoformat()

    assert inside.found("port", as_of=then, type="fact")[0].startswith("The port is 5432")
    assert inside.found("6543", type="fact") == ["The port is 6543: see [[Night jobs]].", "Night jobs"]
    assert inside.do(snapshots.roll_back, name="before").left_alone == {}
    assert inside.fresh(memory).text.startswith("The port is 5432")


def test_raw_output_is_erased_after_its_time(inside):
    inside.session("one").leave_a_task().passes("ls", "narwhal.txt")
    assert inside.found("narwhal")

    assert inside.store.drop_output(now() + timedelta(seconds=1)) == 3
    inside.session("two").passes("ls", "walrus.txt")

    assert (inside.found("narwhal"), len(inside.found("walrus"))) == ([], 1)
    assert b"narwhal.txt" not in inside.stored()
    inside.store.reindex()
    assert (inside.found("narwhal"), len(inside.found("CSV export", type="prompt"))) == ([], 1)


def test_changes_resume_from_a_cursor_and_start_at_the_end_without_one(inside):
    for number in range(3):
        inside.session("one").prompt(f"Step {number}")
    *_, first, second, third = (each for each in inside.store.changes("", 50) if getattr(each.record, "text", ""))

    assert [each for each in inside.store.changes(first.cursor, 50) if getattr(each.record, "text", "")] == [
        second,
        third,
    ]
    assert inside.store.changes(f"{first.cursor[:-8]}00000000", 1) == inside.store.changes("", 1)


@pytest.mark.parametrize(
    "odd", ["a\0b", "%s $1 ? :name '; --", "\\x00\\", "😀" * 200], ids=["nul", "sql", "backslash", "wide"]
)
def test_any_text_is_a_name_a_key_and_a_path(inside, odd):
    path = "".join(chr(0x20000 + at * 7919 % 40_000) for at in range(990))
    memory = inside.remember(f"The walrus {odd}.", project=odd, key=odd, files=[odd])
    inside.do(events.add_events, events=[{"id": odd, "project": odd, "session": odd, "kind": "prompt", "text": odd}])
    inside.session("one").tool("Read", file_path=path)

    assert inside.store.memory(odd) is None and inside.store.counts().events == 2
    assert inside.search(f"walrus {odd}", project=odd)[0].id == memory.id
    assert len(inside.store.file_events(inside.store.project("shop").id, path, 5)) == 1


def test_events_that_are_read_from_a_sessions_end_are_those_at_the_same_positions(inside, monkeypatch):
    monkeypatch.setattr("afterword.store.sql.reader._MAX_EVENTS_SKIPPED", 0)
    inside.session("one").leave_a_task().leave_a_task("And the walrus")
    inside.session("one", ago=timedelta(minutes=1)).prompt("This came in late")
    events = inside.events("one")

    for offset in range(len(events) + 2):
        for limit in (0, 2, 2**62):
            found = inside.store.events(events[0].project, "one", offset=offset, limit=limit)
            assert found == events[offset : offset + limit]


def test_the_stamp_of_sessions_follows_their_events_and_claims_but_no_mere_start(inside):
    inside.session("two").prompt("Paint the fence")
    inside.session("one").leave_a_task()
    [project] = (each.id for each in inside.store.projects())
    first = inside.store.sessions_stamp(project)

    inside.session("three").start()
    assert inside.store.sessions_stamp(project) == first

    inside.session("one").edit("export.py")
    second = inside.store.sessions_stamp(project)
    offer = Offer("one", len(inside.store.session(project, "one").takers), inside.events("one")[1].id)
    inside.store.commit([Claim(project, "two", offer)], PERSON)
    assert first != second != inside.store.sessions_stamp(project)
