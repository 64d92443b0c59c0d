"""The start of an id stands for the whole, among what the caller may see."""

from functools import partial

import pytest

from afterword.access.ops import grants
from afterword.board.ops import checkpoints, leases, signals, tasks
from afterword.brief.ops import forget_item
from afterword.episodes.ops import episodes, handoffs, why
from afterword.memories.ops import edit, read
from afterword.model.access import Token
from afterword.model.errors import ErrorCode, Invalid, NotFound
from afterword.model.event import now
from afterword.model.id_prefixes import MAX_MATCHES
from afterword.model.memory import AGENT, PERSON, Actor, Memory, Origin
from afterword.projects.ops.split import split_project
from afterword.purge.ops import purge
from afterword.run.ops import recent_work
from afterword.sessions.ops import timeline

from tests.helpers.machine import repository
from tests.helpers.mcp_client import talk, text_of

pytestmark = pytest.mark.contract


def save(inside, ids, project=""):
    """Store memories with these ids."""
    project = inside.remember("The shop sells tea.", project=project).project
    fields = {"project": project, "created": now()}
    memories = [Memory(id=id, title=f"Note {id}", text=f"Note {id}", **fields) for id in ids]
    inside.store.unrestricted.commit(memories, PERSON)


def test_a_memory_is_read_changed_linked_and_forgotten_by_its_prefix(inside):
    save(inside, ["zeta00000001", "zone00000002"])

    assert inside.do(read.read, id="ze").id == "zeta00000001"
    assert inside.do(why.why_anything, id="zo").memory.id == "zone00000002"
    assert inside.do(edit.edit, id="ze", text="Changed.").id == "zeta00000001"
    assert inside.remember("Linked.", links=[{"type": "relates-to", "to": "zo"}]).links[0].to == "zone00000002"
    assert inside.do(forget_item, id="zon").id == "zone00000002"
    for id in ("", "z_", "z%", "eta"):
        with pytest.raises(NotFound):
            inside.do(read.read, id=id)


def test_an_ambiguous_prefix_lists_the_candidates_and_changes_nothing(inside):
    save(inside, ["zeta00000001", "zone00000002"])

    with pytest.raises(Invalid) as for_person:
        inside.do(forget_item, id="z")
    with pytest.raises(Invalid) as for_agent:
        inside.do(read.read, id="z", actor=AGENT)

    assert for_person.value.code is ErrorCode.AMBIGUOUS_ID
    assert for_person.value.facts == {"candidates": ["zeta00000001", "zone00000002"]}
    assert "  zone00000002  note  Note zone00000002" in str(for_person.value)
    assert "zone00000002" in str(for_agent.value) and "Note" not in str(for_agent.value)
    assert {inside.store.memory(id).status for id in for_person.value.facts["candidates"]} == {"active"}


def test_events_episodes_and_sessions_are_found_by_their_prefixes(inside):
    session = inside.session("walrus-1")
    prompt = {"session_id": session.id, "cwd": str(inside.repo), "prompt": "Finish the CSV export"}
    inside.hook("claude-code", "UserPromptSubmit", prompt, id="q0123456789")
    session.edit("export.py")
    [episode] = inside.do(episodes.list_episodes).episodes

    assert inside.do(read.read, id=episode.id[:-3]).text == "Finish the CSV export"
    for id in (episode.id[:2], "wal"):
        assert "Finish the CSV export" in inside.do(handoffs.handoff, session=id).context
    assert inside.do(timeline.timeline, session="wal") == inside.do(timeline.timeline, session="walrus-1")
    assert inside.do(episodes.change_episode, id=episode.id[:1], status="done").id == episode.id
    elsewhere = inside.do(episodes.change_episode, id=episode.id[:-3], status="open", folder=inside.home.root)
    assert elsewhere.id == episode.id


def test_a_purge_shows_what_a_prefix_means_and_acts_only_on_the_whole_id(inside):
    for id in ("run-1", "run-10"):
        inside.session(id).prompt(f"Look into {id}")

    with pytest.raises(Invalid, match="Several ids"):
        inside.do(purge, what="session", session="run", dry_run=True)
    inside.do(purge, what="session", session="run-1")
    with pytest.raises(Invalid, match="only the start of the id run-10"):
        inside.do(purge, what="session", session="run-1")

    assert inside.do(purge, what="session", session="run", dry_run=True).session == "run-10"
    assert (len(inside.events("run-1")), len(inside.events("run-10"))) == (0, 1)


def test_the_board_takes_prefixes_and_stores_whole_ids(inside):
    first = inside.do(tasks.add_task, title="Write it")
    gate = inside.do(checkpoints.add_checkpoint, title="CI", tasks=[first.id[:4], first.id])
    second = inside.do(tasks.add_task, title="Ship it", needs=[first.id[:4]], gates=["c"])
    signal = inside.do(signals.send_signal, text="Hello")

    assert (list(second.needs), list(second.gates)) == ([first.id], [gate.id])
    assert inside.do(checkpoints.resolve_checkpoint, id=gate.id[:3], passed=True).id == gate.id
    assert inside.do(leases.take_lease, resource=first.id[:-1]).resource == first.id
    assert inside.do(tasks.finish_task, id=first.id[:-1]).id == first.id
    assert inside.do(signals.send_signal, text="Hi", reply_to=signal.id[:3]).thread == signal.id
    with pytest.raises(Invalid, match="Ship it"):
        inside.do(tasks.read_task, id="t")


def test_a_token_is_revoked_by_its_prefix_among_the_callers_own(server):
    ann, _ = server.user("ann"), server.user("bob")
    ids = {token.user: token.id for token in server.store.unrestricted.list_records(Token)}

    assert ann.send("POST", "/v1/tokens/revoke", {"id": ids["bob"][:8]})[0] == 404
    assert ann.post("/v1/tokens/revoke", id=ids["ann"][:1])["id"] == ids["ann"]


def test_what_a_user_may_not_see_is_no_candidate_and_hides_none(server):
    ann, _ = server.user("ann"), server.user("bob")
    save(server, [f"za{number:010}" for number in range(MAX_MATCHES + 1)], project="secret")
    save(server, ["zone00000002"], project="open")
    server.do(grants.access, project="secret", grants={"bob": "member"})

    assert ann.send("GET", "/v1/memories/z")[1]["id"] == "zone00000002"


def test_a_split_takes_prefixes(inside, tmp_path):
    save(inside, ["zeta00000001", "zone00000002"])
    for id in ("walrus-1", "wombat-2"):
        inside.session(id).prompt(f"Look into {id}")
    split = partial(inside.do, split_project, folder=repository(tmp_path / "fork"), project="shop")

    for ambiguous in ({"sessions": ["w"]}, {"memories": ["z"]}):
        with pytest.raises(Invalid, match="Several ids"):
            split(**ambiguous)
    report = split(sessions=["wa"], memories=["ze"])

    fork = inside.store.project(report.into).id
    assert list(report.memories) == ["zeta00000001"]
    assert [each.id for each in inside.store.sessions(fork, limit=9)] == ["walrus-1"]


def test_continue_and_a_signal_take_the_prefixes_of_an_episode_and_a_session(inside):
    prompt = {"session_id": "walrus-1", "cwd": str(inside.repo), "prompt": "Finish the CSV export"}
    inside.hook("claude-code", "UserPromptSubmit", prompt, id="q0123456789")
    inside.session("wombat-2", wants_brief=False).prompt("Translate the checkout page into French")

    assert [each.session.id for each in inside.do(recent_work, episode="q012").sessions] == ["walrus-1"]
    with pytest.raises(Invalid, match="Several ids"):
        inside.do(signals.send_signal, to="session:w", text="Hello")
    inside.do(signals.send_signal, to="session:wa", text="The staging database is down.")
    assert "staging database" not in inside.session("wombat-2").prompt("go on")
    assert "staging database" in inside.session("walrus-1").prompt("go on")


def test_a_sent_handoff_is_read_by_its_prefix_and_only_by_whom_it_is_for(server):
    ann, _, _ = (server.user(name) for name in ("ann", "bob", "cyd"))
    server.remember("The shop sells tea.")
    given = ann.post("/v1/handoffs/give", project="shop", to="bob", text="Finish the CSV export")
    read_as = partial(server.do, handoffs.handoff, project="shop", session=given["id"][:6])

    assert "Finish the CSV export" in read_as(actor=Actor("bob", Origin.PERSON)).context
    with pytest.raises(NotFound):
        read_as(actor=Actor("cyd", Origin.PERSON))


def test_a_findings_id_is_no_prefix_of_a_memorys(inside):
    save(inside, ["zeta00000001"])

    with pytest.raises(NotFound):
        inside.do(forget_item, id="ze.1a2b")


@pytest.mark.local_only
def test_an_agents_tools_take_prefixes(machine):
    id = machine.json("remember", "The shop sells tea.")["id"]

    async def conversation(client):
        assert "The shop sells tea." in await text_of(client, "read", id=id[:5])

    talk(machine, conversation, over="http")
