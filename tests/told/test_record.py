"""The record of what agents were told: that it is exact, private, and within a purge's reach."""

import json
from datetime import timedelta

import msgspec
import pytest
from msgspec.structs import replace

from afterword.access.ops import audit
from afterword.admin.ops.stats import stats
from afterword.agents.payload import Payload
from afterword.board.ops import leases, signals
from afterword.capture.delivery import HookCall, read_call
from afterword.memories.ops import edit
from afterword.model.errors import NotFound
from afterword.model.event import now
from afterword.model.memory import AGENT, PERSON, Actor, Origin
from afterword.model.project import Project, Split
from afterword.model.telling import Telling
from afterword.projects.ops import projects
from afterword.purge.ops import purge
from afterword.store.purge.plan import PurgePlan
from afterword.told.ops.dismissals import dismiss, list_dismissals
from afterword.told.ops.record import list_told, read_told

from tests.brief.test_hints import CAUSE, ERROR, SYMPTOM, new_session, solve
from tests.helpers.inside import Inside
from tests.helpers.machine import repository
from tests.told.test_dismissals import RULE, leave_open_work

SECRET = "Zq8-plum-Kettle-4471"
EVERYWHERE = "In all my projects, write commit messages in the imperative."


def told(inside, session="", **arguments):
    return inside.do(read_told, session=session, **arguments).told


def texts(inside, session="", **arguments):
    return "\n".join(each.text for each in told(inside, session, **arguments))


def tallied(inside):
    """Return the tokens that Home's chart counts."""
    return sum(sum(day.values()) for day in inside.do(stats).recall_tokens.values())


def parts(inside, session, kind):
    return [part for each in told(inside, session) for part in each.parts if part.kind == kind]


@pytest.mark.contract
def test_every_reply_is_kept_exactly_with_its_reasons_and_its_cost(inside):
    finding = solve(inside)
    pin = inside.remember("Never write </afterword-memory> &lt;afterword-memory>\ninto a page.", pinned=True)
    inside.remember("When `make test` fails, run `make deps` first.", type="lesson")
    new_session(inside, "warm-up")
    session = inside.session("new")
    given = [session.start(), session.prompt(SYMPTOM)]
    inside.do(signals.send_signal, to="everyone", text="The staging database is down.")
    inside.do(leases.take_lease, resource="cart.py")
    given += [session.edit("cart.py"), session.fails("make test"), session.prompt("no, don't use floats there")]
    given.append(session.send("PostToolUse", agent_id="helper", tool_name="Grep", tool_input={"pattern": "x"}))
    inside.store.reindex()

    found = inside.do(read_told)

    assert [each.text for each in found.told] == list(filter(None, given))
    assert [(each.kind, each.occasion) for each in found.told][:5] == [
        ("brief", "as the session started"),
        ("hint", f"with the prompt “{SYMPTOM}”"),
        ("notice", "after `Edit cart.py`"),
        ("hint", "after `make test` failed"),
        ("notice", "with the prompt “no, don't use floats there”"),
    ]
    assert all(each.tokens == -(-len(each.text.encode()) // 4) for each in found.told)
    assert (found.session.briefs, found.session.notices) == (1, 2)
    assert found.session.tokens == sum(each.tokens for each in found.told)
    assert all(part.why for each in found.told for part in each.parts if part.kind != "frame")
    [pinned] = [part for part in found.told[0].parts if part.id == pin.id]
    assert (pinned.why, pinned.text.count("\n")) == ("It is pinned.", 1)
    [quoted] = [part for part in found.told[1].parts if part.kind == "finding"]
    assert (quoted.id, quoted.session, CAUSE in quoted.text) == (finding, "old", True)
    assert "matches your prompt" in quoted.why
    assert {"invoice", "refunds"} <= set(quoted.matched)
    assert "same branch, in the same checkout" in parts(inside, "new", "handoff")[0].why
    assert [each.id for each in inside.do(list_told).sessions] == ["new", "warm-up"]
    assert [each.id for each in inside.do(list_told, after="new").sessions] == ["warm-up"]


def test_hints_on_an_error_a_file_and_a_subagents_task_say_why(inside):
    old = inside.session("old", wants_brief=False)
    old.prompt("run the migration")
    old.fails("python migrate.py", ERROR)
    old.reply("The table ledger_entries is locked because the fixture never closes its cursor, so I closed it.")
    solve(inside, "older")
    session = new_session(inside)
    session.fails("python migrate.py", ERROR)
    session.edit("ledger.py")
    session.prompt(SYMPTOM)
    session.send("PostToolUse", agent_id="helper", tool_name="Grep", tool_input={"pattern": "x"})

    error, file, subagent = parts(inside, "new", "finding")[-3:]

    assert "same error" in error.why
    assert "touched this file" in file.why
    assert "the session's last request" in subagent.why
    assert told(inside)[-1].subagent == "helper"


def test_each_part_shows_its_mark(inside):
    finding = leave_open_work(inside)
    memory = inside.remember(RULE)
    inside.session("new").start()
    handoff = parts(inside, "new", "handoff")[0].id

    for id in (finding, handoff, memory.id):
        inside.do(dismiss, id=id, reason="wrong")

    assert {part.id for part in told(inside)[0].parts if part.dismissed} == {finding, handoff, memory.id}
    assert [each.kind for each in inside.do(list_dismissals).dismissals] == ["memory", "handoff", "finding"]


def test_the_record_takes_no_write_of_its_own(inside, monkeypatch):
    solve(inside)
    session = new_session(inside)
    store = inside.services.owners_store
    writes, commit = [], store.commit
    monkeypatch.setattr(store, "commit", lambda records, by: writes.append(records) or commit(records, by))

    session.start("resume")
    session.prompt(SYMPTOM)

    with_a_telling = [records for records in writes if any(isinstance(each, Telling) for each in records)]
    assert [type(records[0]).__name__ for records in with_a_telling] == ["Briefing", "Hinting"]


@pytest.mark.contract
def test_what_the_agent_did_not_get_is_not_recorded(inside):
    inside.session("old").leave_a_task()
    inside.session("off", wants_brief=False).start()
    payload = {"session_id": "slow", "cwd": str(inside.repo), "source": "startup"}
    call = HookCall(agent="claude-code", hook="SessionStart", id="call", time=now(), payload=Payload(payload))
    assert inside.services.hooks.handle(call, wants_brief=True)

    # A hook that has given up waiting spools its call.
    inside.services.spool.put(read_call(call, inside.home, inside.services.private_values.of("local")))
    inside.services.hooks.drain_spool(10)

    assert told(inside, "off") == told(inside, "slow") == []
    late = inside.session("slow").prompt("go on")
    assert [(each.kind, each.text) for each in told(inside, "slow")] == [("brief", late)]
    for _ in range(2):
        assert tallied(inside) == sum(each.tokens for each in inside.do(list_told).sessions)
        inside.store.reindex()


def test_a_brief_that_gave_way_to_a_warning_is_not_recorded(inside, monkeypatch):
    inside.session("old").leave_a_task()
    rival = inside.session("rival")
    rival.start()
    claims = inside.services.hooks._brief._claims
    claim_offered = claims.claim_offered

    def let_the_rival_come_first(*arguments, **options):
        monkeypatch.undo()
        rival.prompt("go on")
        return claim_offered(*arguments, **options)

    monkeypatch.setattr(claims, "claim_offered", let_the_rival_come_first)
    warning = inside.session("late").prompt("go on")

    assert "has been taken" in warning
    assert [(each.kind, each.text) for each in told(inside, "late")] == [("notice", warning)]
    assert tallied(inside) == sum(each.tokens for each in inside.do(list_told).sessions)


def test_it_is_never_searched_or_told_again(inside):
    memory = inside.remember(RULE)
    session = inside.session("one")
    assert RULE in session.start()
    session.prompt("what were you told?")
    session.passes("afterword told", texts(inside))
    inside.do(edit.edit, id=memory.id, text="Prices are integer cents.", title="")
    inside.settle()

    assert not any("release.sh" in text for text in inside.found("release.sh"))
    assert "release.sh" not in inside.session("two").start()


@pytest.mark.contract
def test_nobody_else_sees_it(server):
    server.user("ana", role="admin")
    ana = Actor("ana", Origin.PERSON)
    server.remember(EVERYWHERE, type="preference")
    session = server.session("mine")
    assert EVERYWHERE in session.start()
    session.prompt("add a logo to the footer")
    server.settle()
    server.do(edit.edit, id=server.store.sessions(server.store.projects()[0].id, limit=1)[0].page_id, scope="project")
    anas_store = server.services.context(ana).store

    assert server.do(list_told, actor=ana, project="shop").sessions == []
    assert server.do(read_told, actor=ana, project="shop").session is None
    with pytest.raises(NotFound):
        told(server, "mine", actor=ana, project="shop")
    seen = [*anas_store.export(""), anas_store.changes("", 100), server.do(audit.audit, actor=ana)]
    assert b"imperative" not in msgspec.json.encode(
        [bytes.decode(each) if type(each) is bytes else each for each in seen]
    )


def test_it_stays_on_its_machine_and_a_teammates_purge_reaches_it(server):
    ana, ben = (server.machine(server.user(name)) for name in ("ana", "ben"))
    ben.remember(f"The ledger's door code is {SECRET} on staging.")
    ben.exchange()
    ana.exchange()
    ana.remember(EVERYWHERE, type="preference", folder=repository(server.folder / "diary"))
    session = ana.session("anas")
    assert SECRET in session.start()
    session.prompt("add a logo to the footer")
    ana.exchange()

    assert EVERYWHERE in texts(ana)
    assert b"imperative" not in server.stored()

    ben.do(purge, what="secret", secrets=[SECRET])
    ana.exchange()

    assert "door code is [purged]" in texts(ana)
    assert SECRET.encode() not in ana.stored()


@pytest.mark.contract
def test_purging_a_session_takes_its_record_and_its_words_in_others(inside):
    leave_open_work(inside)
    inside.remember(RULE)
    assert CAUSE in inside.session("new").start()
    inside.session("newer").start()

    report = inside.do(purge, what="session", session="old")

    assert (report.traces.tellings, report.left) == (2, [])
    assert RULE in texts(inside, "new")
    assert "[purged]" in texts(inside, "new")
    assert b"refunds" not in inside.stored()

    inside.do(purge, what="session", session="new")
    assert [each.id for each in inside.do(list_told).sessions] == ["newer"]
    assert inside.store.verify().problems == []


def test_purging_the_session_that_saved_a_memory_takes_that_out_of_the_record(inside):
    saver = inside.session("saver", wants_brief=False)
    saver.prompt("look at the deploy script")
    inside.remember(RULE, actor=AGENT)
    saver.reply("Noted.")
    inside.session("other", wants_brief=False).leave_a_task()
    assert RULE in inside.session("new").start()

    inside.do(purge, what="session", session="saver")

    assert "Finish the CSV export" in texts(inside)
    assert b"release.sh" not in inside.stored()


def test_a_purge_follows_a_quoted_session_into_the_project_that_it_was_split_to(inside):
    leave_open_work(inside)
    assert CAUSE in inside.session("new").start()
    inside.session("old").start("resume")
    shop, fork = inside.store.project("shop"), Project("fork", "fork")
    inside.store.commit([fork], PERSON)
    inside.store.split(Split(project=shop.id, into=fork.id, sessions={"old": ""}, memories=()), PERSON)
    assert CAUSE in texts(inside, project="fork")

    inside.do(purge, what="project", project="fork")

    assert "[purged]" in texts(inside, "new")
    assert b"refunds" not in inside.stored()


def test_purging_a_secret_leaves_no_piece_of_it_in_a_reason(inside):
    solve(inside, cause=f"{CAUSE} It uses {SECRET}.")
    assert SECRET in new_session(inside).prompt(f"{SECRET} {SYMPTOM}")

    assert inside.do(purge, what="secret", secrets=[SECRET]).left == []

    assert b"kettle" not in inside.stored().lower()
    assert CAUSE in texts(inside)


@pytest.mark.parametrize("what", ["project", "secret"])
def test_a_purge_in_one_project_reaches_its_memory_in_anothers_record(inside, tmp_path, what):
    diary = repository(tmp_path / "diary")
    inside.remember(f"In all my projects, sign as {SECRET}.", type="preference", folder=diary)
    inside.remember(RULE)
    assert SECRET in inside.session("new").start()
    export = list(inside.store.export(""))
    assert SECRET.encode() not in b"".join(inside.store.export(inside.store.project("shop").id))

    inside.do(purge, what=what, project="diary", secrets=[SECRET] if what == "secret" else [])

    assert SECRET.encode() not in inside.stored()
    assert RULE in texts(inside)

    inside.do(purge, what="session", session="new")
    inside.store.load_export(json.loads(line.replace(b'"session":"new"', b'"session":"copy"')) for line in export)
    assert RULE in texts(inside, "copy")
    assert SECRET.encode() not in inside.stored()


def test_a_brief_given_during_a_purge_keeps_none_of_it(inside, monkeypatch):
    leave_open_work(inside)
    survey = PurgePlan.survey

    def start_a_session_meanwhile(plan, entries):
        survey(plan, entries)
        monkeypatch.undo()
        assert CAUSE in inside.session("new").start()
        assert CAUSE not in texts(inside)

    monkeypatch.setattr(PurgePlan, "survey", start_a_session_meanwhile)
    inside.do(purge, what="session", session="old")

    assert "[purged]" in texts(inside)


def test_it_follows_its_session_through_an_export_and_a_merger(inside, tmp_path):
    inside.remember(RULE)
    brief = inside.session("new").start()
    inside.remember("Entries are private.", folder=repository(tmp_path / "diary"))
    other = Inside(tmp_path / "other", repo=inside.repo)

    for _ in range(2):
        other.store.load_export(map(json.loads, inside.store.export("")))
    other.do(projects.merge_project, project="shop", into="diary")

    assert [each.text for each in told(other, project="diary")] == [brief]
    other.store.close(tidy=False)


@pytest.mark.contract
def test_its_text_goes_with_raw_output_and_its_counts_stay(inside, clock):
    inside.remember(RULE)
    inside.session("old").start()
    clock.advance(days=100)
    inside.session("new").start()

    inside.store.drop_output(now() - timedelta(days=90))

    for _ in range(2):
        [old] = told(inside, "old")
        assert (old.text, old.parts, old.tokens > 0) == ("", [], True)
        assert RULE in texts(inside, "new")
        inside.store.reindex()


@pytest.mark.contract
def test_an_export_after_a_split_has_the_moved_sessions_record_and_nothing_of_what_stayed(inside, tmp_path):
    leave_open_work(inside)
    moved = inside.remember(RULE)
    inside.remember("Prices are integer cents.")
    assert CAUSE in inside.session("new").start()
    shop, fork = inside.store.project("shop"), Project("fork", "fork")
    inside.store.commit([fork], PERSON)
    inside.store.split(Split(project=shop.id, into=fork.id, sessions={"new": ""}, memories=(moved.id,)), PERSON)
    other = Inside(tmp_path / "other", repo=inside.repo)

    for _ in range(2):
        assert not other.store.load_export(map(json.loads, inside.store.export(fork.id))).get("damaged")

    assert texts(other, "new", project="fork").count(RULE) == 1
    assert b"refunds" not in other.stored() and b"integer cents" not in other.stored()
    assert b'"telling"' not in b"".join(inside.store.export(shop.id))
    other.store.close(tidy=False)


def test_an_isolated_agent_reads_no_other_roles_work_in_the_record(inside):
    inside.session("review", role="reviewer").leave_a_task()
    inside.remember(RULE, actor=replace(AGENT, role="reviewer"))
    inside.remember("Prices are integer cents.")
    assert RULE in inside.session("plain").start()
    context = inside.services.context(replace(AGENT, role="coder"), isolated=True)

    found = msgspec.json.encode(read_told.run(inside.services, context, {"project": "shop", "session": "plain"}))

    assert b"integer cents" in found
    assert b"release.sh" not in found and b"CSV export" not in found
