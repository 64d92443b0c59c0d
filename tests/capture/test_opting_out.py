"""What ran with capture off stays out: of the store, of the spool, and of every later import."""

import gzip
import json
import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from afterword.admin.ops import export, status
from afterword.board.ops import tasks
from afterword.capture.ops import events
from afterword.capture.ops.pause import resume
from afterword.capture.opt_outs import start_pause
from afterword.importers.ops import import_
from afterword.memories.ops import slots
from afterword.model.errors import Forbidden
from afterword.model.event import now
from afterword.model.memory import AGENT
from afterword.purge.ops import purge

from tests.helpers.inside import Inside
from tests.helpers.machine import eventually, stored_bytes

HOUR = timedelta(hours=1)


def transcript(inside, session, *turns):
    """Each turn is a role, a text and a time."""
    records = [
        {"type": role, "sessionId": session, "uuid": f"{session}{number}", "cwd": str(inside.repo)}
        | {"timestamp": time.isoformat(), "message": {"content": [{"type": "text", "text": text}]}}
        for number, (role, text, time) in enumerate(turns)
    ]
    (path := inside.repo.with_name(f"{session}.jsonl")).write_text("".join(json.dumps(each) + "\n" for each in records))
    return str(path)


def letter(inside, session="one"):
    return transcript(
        inside, session, ("user", "Draft the walrus letter", now() - HOUR), ("assistant", "A walrus", now())
    )


def run_with_capture_off(inside, how):
    rules = inside.repo / ".afterword.toml"
    if how == "pause":
        start_pause(inside.home.pause, None)
    if how == "rules file":
        rules.write_text("[capture]\nenabled = false")
    inside.session("one", capture=how != "variable").leave_a_task("Draft the walrus letter")
    inside.do(resume)
    rules.unlink(missing_ok=True)


@pytest.mark.contract
@pytest.mark.parametrize("how", ["variable", "pause", "rules file"])
def test_a_session_that_ran_with_capture_off_is_not_imported(inside, how):
    run_with_capture_off(inside, how)
    inside.store.reindex()

    done = inside.do(import_.import_file, path=letter(inside), again=True)

    assert (done.added, done.opted_out) == (0, {"one"}) and b"walrus" not in inside.stored()
    with pytest.raises(Forbidden, match="Only the user"):
        inside.do(import_.import_file, path=letter(inside), opted_out=True, actor=AGENT)
    assert inside.do(import_.import_file, path=letter(inside), opted_out=True).added == 2


def test_the_choice_goes_along_in_an_export(inside, tmp_path):
    run_with_capture_off(inside, "variable")
    other = Inside(tmp_path / "other", repo=inside.repo)

    other.do(import_.import_file, path=inside.do(export.export).path)

    assert other.do(import_.import_file, path=letter(inside)).added == 0
    other.store.close(tidy=False)


def test_a_pause_holds_for_an_agent_whose_hooks_never_ran(inside, clock):
    before = now() - HOUR
    start_pause(inside.home.pause, now() + HOUR)
    during = now() + HOUR / 2
    clock.advance(hours=2)
    turns = [("user", "An orca", before), ("user", "A walrus", during), ("assistant", "That walrus", now() - HOUR / 2)]

    inside.do(import_.import_file, path=transcript(inside, "one", *turns, ("user", "A narwhal", now())))

    assert [event.text for event in inside.events("one")] == ["An orca", "A narwhal"]
    assert inside.do(status.status).warnings == []


def test_after_a_pause_a_session_is_captured_from_its_next_prompt_on(inside):
    agent = inside.session("one")
    agent.prompt("An orca")
    start_pause(inside.home.pause, None)
    agent.prompt("A walrus")
    assert "Capture is paused" in inside.do(status.status).warnings[0]

    assert inside.do(resume).was_paused
    agent.passes("cat walrus.txt")
    agent.start("compact")
    agent.reply("That walrus")
    agent.prompt("A narwhal")
    agent.reply("That narwhal")

    assert [event.text for event in inside.events("one")] == ["An orca", "A narwhal", "That narwhal"]


def test_what_the_agent_said_during_a_pause_is_not_filled_in_from_its_transcript(inside):
    path = transcript(inside, "one", ("user", "An orca", now()))
    inside.session("one").send("UserPromptSubmit", prompt="An orca", transcript_path=path)
    turns = [("user", "An orca", now()), ("assistant", "That orca", now())]
    start_pause(inside.home.pause, None)
    transcript(inside, "one", *turns, ("assistant", "A walrus", now()))
    inside.do(resume)

    inside.settle()

    assert [event.text for event in inside.events("one")] == ["An orca", "That orca"]


def test_a_pause_that_cannot_be_read_still_holds_and_is_announced(inside):
    inside.home.pause.write_bytes(b"\xff{")

    printed = inside.hook("claude-code", "SessionStart", {"session_id": "one", "cwd": str(inside.repo)})
    inside.session("one").prompt("A walrus")

    assert "afterword resume" in json.loads(printed)["systemMessage"] and inside.events("one") == []
    assert inside.do(resume).was_paused and not inside.home.pause.exists()


def test_during_a_pause_an_agent_saves_nothing_and_a_person_still_can(inside):
    start_pause(inside.home.pause, None)
    attempts = {
        slots.write_slot: {"name": "focus", "text": "A walrus"},
        tasks.add_task: {"title": "A walrus"},
        events.add_events: {"events": [{"id": "1", "session": "s", "kind": "prompt", "text": "A walrus"}]},
        resume: {},
    }

    for operation, arguments in attempts.items():
        with pytest.raises(Forbidden):
            inside.do(operation, actor=AGENT, **arguments)
    with pytest.raises(Forbidden, match="paused"):
        inside.remember("A walrus", actor=AGENT)

    assert inside.remember("An orca.").text == "An orca." and b"walrus" not in inside.stored()


def test_a_purged_projects_sessions_are_not_imported_again(inside):
    inside.do(import_.import_file, path=letter(inside))
    outside = Path(inside.do(export.export).path).rename(inside.repo.with_name("export.jsonl"))

    inside.do(purge, what="project", project="shop")

    assert inside.do(import_.import_file, path=letter(inside)).added == 0
    assert "purged here" in inside.do(import_.import_file, path=str(outside)).left_out[0].reason
    assert inside.events("one") == []
    assert inside.do(import_.import_file, path=str(outside), opted_out=True).added == 2


def test_the_switches_hold_without_a_server_and_in_any_spelling(machine):
    """The first hook finds no server, and goes by the spooler."""
    sessions = {f"session{number}": value for number, value in enumerate(["off", " OFF", "disabled", "of", "0"])}
    for session, value in sessions.items():
        assert machine.hook("UserPromptSubmit", session, prompt="A walrus", env={"AFTERWORD_CAPTURE": value}) == ""
        assert b"walrus" not in stored_bytes(machine.home)
    assert "AFTERWORD_CAPTURE is off" in machine.error(
        "remember", "A walrus", env={"AFTERWORD_CAPTURE": "off", "GEMINI_CLI": "1"}
    )
    assert "Paused until `afterword resume`" in machine.run("pause").stdout
    assert "cannot shorten" in machine.error("pause", "--for", "1s", env={"GEMINI_CLI": "1"})
    machine.run("stop")
    machine.hook("UserPromptSubmit", "paused", prompt="A walrus")
    assert "Resumed" in machine.run("resume").stdout
    eventually(lambda: not list(machine.home.spool.glob("*.json")))
    (folder := machine.folder / "transcripts").mkdir()
    for session in (*sessions, "paused"):
        shutil.move(letter(machine, session), folder)

    assert "or they were purged: 6 sessions" in machine.run("import", folder).stdout
    assert b"walrus" not in stored_bytes(machine.home)


@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_forks_copy_of_a_session_that_opted_out_is_not_imported(inside, is_compressed):
    run_with_capture_off(inside, "variable")
    copied = Path(letter(inside)).read_text().replace('"sessionId": "one"', '"sessionId": "fork"')
    fork = Path(transcript(inside, "fork", ("user", "Now the narwhal letter", now())))
    fork.write_text(copied + fork.read_text())
    if is_compressed:
        original = fork.with_name("one.jsonl")
        original.with_suffix(".jsonl.gz").write_bytes(gzip.compress(original.read_bytes()))
        original.unlink()

    inside.do(import_.import_file, path=str(fork))

    assert b"walrus" not in inside.stored() and b"narwhal" in inside.stored()


@pytest.mark.parametrize("was_captured", [True, False])
def test_the_reply_that_comes_with_a_sessions_end_is_not_from_a_turn_left_out(inside, monkeypatch, was_captured):
    monkeypatch.setenv("KIMI_CODE_HOME", str(inside.repo.parent))
    (folder := inside.repo.parent / "sessions/shop/one/agents/main").mkdir(parents=True)
    part = {"type": "content.part", "stepUuid": "a", "part": {"text": "The walrus letter is ready."}}
    (folder / "wire.jsonl").write_text(json.dumps({"type": "context.append_loop_event", "event": part}))
    payload = {"session_id": "one", "cwd": str(inside.repo)}

    inside.hook("kimi", "SessionStart", payload | {"source": "startup"}, capture=was_captured)
    inside.hook("kimi", "SessionStart", payload | {"source": "resume"})
    inside.hook("kimi", "SessionEnd", payload)

    assert (b"walrus" in inside.stored()) is was_captured


def test_a_codex_fork_of_a_session_that_opted_out_is_not_imported(inside):
    run_with_capture_off(inside, "variable")
    said = {"type": "UserMessage", "content": [{"type": "text", "text": "Draft the walrus letter"}]}
    for session, parent in (("fork", "one"), ("other-fork", "other")):
        records = [
            {"type": "session_meta", "payload": {"id": session, "forked_from_id": parent, "cwd": str(inside.repo)}},
            {"type": "event_msg", "payload": {"type": "item_completed", "item": said}},
        ]
        lines = (json.dumps({"timestamp": now().isoformat(), **each}) + "\n" for each in records)
        (path := inside.repo.with_name(f"rollout-{session}.jsonl")).write_text("".join(lines))
        inside.do(import_.import_file, path=str(path))

    assert inside.events("fork") == [] and inside.events("other-fork")
