"""The routes behind the viewer."""

import json
import urllib.request

import pytest

from afterword.admin.ops import stats
from afterword.capture.ops import events
from afterword.memories.ops import browse as browse_ops
from afterword.memories.ops import edit
from afterword.model.event import Event
from afterword.model.jobs import Spending
from afterword.model.memory import SERVER
from afterword.projects.ops import projects
from afterword.sessions.ops import browse

from tests.helpers.machine import DIRECT

pytestmark = pytest.mark.contract


def test_pages_of_memories_hold_each_once(inside):
    saved = [inside.remember(f"Shelf {number} is blue.") for number in range(7)]
    inside.do(edit.forget, id=saved[3].id)
    seen = []
    while page := inside.do(browse_ops.list_memories, limit=4, after=seen[-1] if seen else "").memories:
        seen += [memory.id for memory in page]

    assert seen == [memory.id for memory in reversed(saved) if memory is not saved[3]]
    assert [each.id for each in inside.do(browse_ops.list_memories, status="archived").memories] == [saved[3].id]


def test_pages_of_sessions_and_of_events(inside):
    for number in range(3):
        said = {"session": f"s{number}", "kind": "prompt", "text": f"Task {number}", "time": "2026-01-01T00:00:00Z"}
        inside.do(events.add_events, events=[{"id": f"{number}.{at}", **said} for at in range(4)])
    inside.session("only opened").start()
    first = inside.do(browse.list_sessions, limit=2).sessions

    older = inside.do(browse.list_sessions, after=first[1].id).sessions

    assert [session.title for session in first + older] == ["Task 2", "Task 1", "Task 0"]
    assert inside.do(browse.read_session, session="s1", offset=1, limit=2).events == inside.events("s1")[1:3]


def test_the_charts_figures_survive_a_merge_and_a_reindex(inside):
    inside.session("one").leave_a_task()
    brief = inside.session("two", agent="codex").start()
    inside.do(edit.forget, id=inside.remember("Gone.", type="lesson").id)
    inside.remember("Kept.", project="blog")
    inside.store.commit([Spending("pages", 70)], SERVER)
    inside.do(projects.merge_project, project="shop", into="blog")

    figures = inside.do(stats.stats)

    assert list(figures.events.values()) == [{"claude-code": 4, "codex": 1}]
    assert list(figures.recall_tokens.values()) == [{"briefs": -(-len(brief.encode()) // 4)}]
    assert list(figures.llm_tokens.values()) == [{"pages": 70}]
    assert figures.memories == {"semantic": {"active": 1}, "procedural": {"archived": 1}}
    inside.store.reindex()
    assert inside.do(stats.stats) == figures


def test_a_cursor_holds_though_retention_has_moved_its_line(inside, clock):
    inside.upkeep()
    session = inside.session("one")
    session.passes("make", "output " * 50)
    session.prompt("First")
    cursor = next(
        c.cursor for c in inside.store.changes("", 99) if isinstance(c.record, Event) and c.record.text == "First"
    )
    session.prompt("Second")
    clock.advance(days=91)
    inside.upkeep()
    session.prompt("Third")

    assert [c.record.text for c in inside.store.changes(cursor, 99) if isinstance(c.record, Event)] == [
        "Second",
        "Third",
    ]
    assert inside.store.changes("9-9-00000000", 1) == inside.store.changes("nonsense", 1) == inside.store.changes("", 1)


def test_the_stream_resumes_after_a_restart_with_nothing_lost_or_doubled(machine):
    def read(count, last=""):
        rest, found = machine.rest(), []
        request = urllib.request.Request(
            f"{rest.url}/v1/stream?project=shop",
            headers={"Authorization": f"Bearer {rest.token}", "Last-Event-ID": last},
        )
        with DIRECT.open(request, timeout=30) as stream:
            for line in map(bytes.decode, stream):
                last = line[4:].strip() if line.startswith("id: ") else last
                if line.startswith("data: ") and (event := json.loads(line[6:]).get("event")):
                    found.append(event["id"])
                    if len(found) == count:
                        break
        return found, last

    def add(ids):
        events = [{"id": id, "project": "shop", "session": "s", "kind": "reply", "text": "x"} for id in ids]
        machine.rest().post("/v1/events", events=events)

    add(["a", "b"])
    first, cursor = read(1)
    add(many := [str(number) for number in range(450)])
    machine.json("stop")

    assert first + read(451, cursor)[0] == ["a", "b", *many]
    assert machine.rest().send("GET", "/v1/stream?project=nope")[0] == 404
