"""An import of many files: their order, the worker processes, and pages that are written meanwhile."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from afterword.admin.ops import status
from afterword.capture.opt_outs import record_opt_out
from afterword.importers import analysis_ahead, processes, read_ahead
from afterword.importers.cli import sending
from afterword.importers.ops import import_, many_files
from afterword.importers.order import in_import_order
from afterword.importers.page_job import ImportPageJob
from afterword.importers.private_scan import may_have_private_tags
from afterword.importers.project_groups import Place, group_by_project
from afterword.importers.sources import find_importable
from afterword.learning import learner
from afterword.model.errors import Unavailable
from afterword.model.event import now
from afterword.model.memory import LOCAL_USER
from afterword.model.opt_out import OptOut, OptOutReason, opt_out_id
from afterword.projects.past_folders import FolderHints
from afterword.redaction.private_tags import may_have_tags

from tests.helpers.inside import Inside
from tests.helpers.machine import eventually, repository, stored_bytes
from tests.helpers.transcripts import codex_prompt, codex_records, take, write_records

SECRET = "Zq7fake91x"
PRIVATE = "orchid-7741-lantern"
OPERATIONS = {each.path: each for each in (many_files.import_files, many_files.learn_private_values)}


def claude(folder, session, cwd, day, *texts, subagent=""):
    """A transcript in which the user and the agent take turns."""
    shared = {"sessionId": session, "cwd": str(cwd), "isSidechain": bool(subagent), "agentId": subagent}
    records = [
        {
            **shared,
            "type": "assistant" if number % 2 else "user",
            "uuid": f"{session}{subagent}{number}",
            "timestamp": f"2026-08-{day:02}T10:{5 if subagent else 0}{number}:00Z",
            "message": {"content": text},
        }
        for number, text in enumerate(texts)
    ]
    return write_records(folder / (f"agent-{subagent}.jsonl" if subagent else f"{session}.jsonl"), records)


def write_history(folder, repo):
    """Files that depend on one another in each way that a worker cannot know of."""
    claude(folder, "a", repo, 1, f"The host is <private>{PRIVATE}</private>.", "Noted.")
    claude(folder, "b", repo, 2, f"DB_PASSWORD={SECRET}", "Set.")
    claude(folder, "b", repo, 2, "Try it.", f"It took {SECRET} at once.", subagent="x")
    claude(folder, "c", repo, 9, "Deploy it.", f"Deployed to {PRIVATE}.")
    claude(folder, "d", "/gone/tools", 3, "Always use tabs from now on.", "I will.")
    write_records(folder / "rollout-1-p.jsonl", codex_records("p", repo, codex_prompt("Add a cart")))
    fork = codex_records("f", repo, codex_prompt("Add a cart"), codex_prompt("Now test it"), forked_from_id="p")
    write_records(folder / "rollout-2-f.jsonl", fork)
    (folder / "other.jsonl").write_text('{"a": 1}\n')
    return find_importable(folder, "")


def import_all(inside, paths, monkeypatch, warnings=None):
    def call(method, route, body):
        return msgspec.to_builtins(inside.do(OPERATIONS[route], **body))

    monkeypatch.chdir(inside.repo)
    monkeypatch.setattr(sending, "call", call)
    return dict(sending.import_each(paths, {}, [] if warnings is None else warnings))


def page_job(inside):
    services = inside.services
    return ImportPageJob(inside.store, services.imports, services.turn_logs, services.learner, services.episode_pages)


def stored(inside):
    store = inside.store
    return {
        (project.name, session): [replace(event, project="") for event in store.events(project.id, session)]
        for project in store.projects()
        for session in "abcdpf"
    }


@pytest.fixture
def workers(monkeypatch):
    """The worker processes that have been started. Even the smallest import uses them."""
    started, popen = [], subprocess.Popen

    class Recorded(popen):
        def __init__(self, line, **options):
            super().__init__(line, **options)
            if processes.__name__ in line:
                started.append(self)

    monkeypatch.setattr(subprocess, "Popen", Recorded)
    monkeypatch.setattr(read_ahead, "MIN_BYTES", 0)
    monkeypatch.setattr(processes, "MAX_WORKERS", 2)
    return started


@pytest.mark.contract
def test_workers_store_what_one_process_does_and_are_gone_afterwards(inside, tmp_path, monkeypatch, workers):
    paths = write_history(tmp_path / "history", inside.repo)
    read_by_server, read = [], import_.read_transcript

    def recording(store, path, *rest):
        read_by_server.append(path.name)
        return read(store, path, *rest)

    monkeypatch.setattr(import_, "read_transcript", recording)
    outcomes = import_all(inside, paths, monkeypatch)

    assert sorted(read_by_server) == ["agent-x.jsonl", "other.jsonl", "rollout-2-f.jsonl"]
    assert workers and all(each.returncode is not None for each in workers)
    assert not inside.services.imports.is_importing
    assert "JSON of another kind" in outcomes[tmp_path / "history/other.jsonl"]["why_skipped"]
    assert [event.text for event in inside.events("c")] == ["Deploy it.", "Deployed to [private]."]
    assert [event.text for event in inside.events("f")] == ["Now test it"]
    assert not any(value.encode() in stored_bytes(inside.home) for value in (SECRET, PRIVATE))

    alone = Inside(tmp_path / "alone", repo=inside.repo)
    for path in paths:
        if path.name != "other.jsonl":
            take(alone, path)
    assert stored(inside) == stored(alone)
    alone.store.close(tidy=False)


def test_rules_that_only_the_store_leads_to_hold_for_a_workers_file(inside, tmp_path, monkeypatch, workers):
    app = repository(tmp_path / "elsewhere/app")
    take(inside, claude(tmp_path / "old", "a", app, 1, "Start."))
    (app / ".afterword.toml").write_text("[capture]\nenabled = false\n")
    path = claude(tmp_path / "history", "b", tmp_path / ".codex/worktrees/1a2b/app", 2, "The unreleased plan.")

    outcomes = import_all(inside, [path], monkeypatch)

    assert workers and "Capture is switched off" in outcomes[path]["done"]["why_nothing"]


def test_an_interrupted_import_leaves_no_worker_and_goes_on(inside, tmp_path, monkeypatch, workers):
    paths = [claude(tmp_path / "history", name, inside.repo, 1, f"Fix {name}.") for name in "abc"]
    monkeypatch.setattr(many_files, "_SLICE_SECONDS", 0)
    monkeypatch.setattr("afterword.importers.activity._SECONDS_BETWEEN_FILES", 0)
    assert len(inside.do(many_files.import_files, files=[{"path": str(path)} for path in paths]).outcomes) == 1

    inside.services.imports.end_workers()
    assert workers and all(each.returncode is not None for each in workers)

    monkeypatch.setattr(processes.sys, "executable", "/no/such/python")  # Then the server reads them itself.
    outcomes = import_all(inside, paths, monkeypatch)
    assert [(outcomes[path]["done"]["unchanged"], outcomes[path]["done"]["added"]) for path in paths] == [
        (True, 0),
        (False, 1),
        (False, 1),
    ]


def test_an_opt_out_that_comes_after_a_worker_began_holds(inside, tmp_path, monkeypatch, workers):
    paths = [claude(tmp_path / "history", name, inside.repo, 1, f"Fix {name}.") for name in "ab"]
    files = [{"path": str(path)} for path in paths]
    monkeypatch.setattr(many_files, "_SLICE_SECONDS", 0)
    inside.do(many_files.import_files, files=files)

    record_opt_out(inside.store, OptOut(id=opt_out_id("b"), reason=OptOutReason.VARIABLE, time=now()))
    done = inside.do(many_files.import_files, files=files[1:]).outcomes[0].done

    assert workers and (done.added, done.opted_out) == (0, {"b"})


def test_a_busy_worker_has_low_priority_and_ends_with_its_parent():
    parent = f"""
import os, time
from {processes.__name__} import ProcessPool
pool = ProcessPool(1)
worker, niceness = pool.submit(os.getpid).result(), pool.submit(os.nice, 0).result()
pool.submit(time.sleep, 600)
print(worker, niceness - os.nice(0), flush=True)
time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", parent], stdout=subprocess.PIPE) as process:
        worker, niceness = map(int, process.stdout.readline().split())
        process.send_signal(signal.SIGKILL)

    assert niceness > 0
    eventually(lambda: not is_running(worker))


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False).stdout
    return bool(state.strip()) and "Z" not in state


def test_the_newest_sessions_here_come_first_and_then_each_project_from_its_oldest_on(tmp_path, monkeypatch):
    monkeypatch.setattr("afterword.importers.order.NEWEST_SESSIONS", 2)
    here, folder = tmp_path.resolve() / "shop", tmp_path / "history"
    for session, cwd, day in [("a", here, 4), ("b", here / "web", 7), ("c", "/other", 9), ("d", "/other", 2)]:
        claude(folder, session, cwd, day, "Go.")
    claude(folder, "e", here, 6, "Go.")
    claude(folder, "b", here, 7, "Look.", subagent="x")
    paths = find_importable(folder, "")

    ordered = in_import_order(paths, [str(here)], FolderHints())

    days = [(each.path.stem, each.group, each.complete_before and each.complete_before.day) for each in ordered]
    assert days == [("b", 1, None), ("agent-x", 1, None), ("e", 1, None), ("a", 1, 4), ("d", 2, 2), ("c", 2, 9)]
    export = write_records(folder / "ses_1.json", [{"info": {"id": "ses_1"}}])
    with_export = in_import_order([*paths, export], [str(here)], FolderHints())
    assert with_export == [*ordered[:3], (export, 0, None), *ordered[3:]]
    # Another tool's data may add to any session.
    with_peer = in_import_order([*paths, Path("/notes")], [str(here)], FolderHints())
    assert with_peer == [(path, 0, None) for path in [*(each.path for each in ordered), Path("/notes")]]
    into_one = in_import_order(paths, [str(here)], FolderHints(), is_one_project=True)
    assert [(each.path.stem, each.group) for each in into_one[3:]] == [("d", 1), ("a", 1), ("c", 1)]


def test_places_that_may_be_of_one_project_are_in_one_group(tmp_path):
    app = repository(tmp_path.resolve() / "app")
    of_app = {Place(str(app)), Place(f"{app}/web"), Place(f"{tmp_path}/.codex/worktrees/1a2b/app")}
    by_remote = {Place(folder, "git@example.com:team/site.git") for folder in ("/gone/one", "/gone/two")}
    nested = {Place("/gone/tools"), Place("/gone/tools/lint")}

    groups = group_by_project([*of_app, *by_remote, *nested], FolderHints((str(app),)), together=())

    assert sorted(map(sorted, groups)) == sorted(map(sorted, [of_app, by_remote, nested]))


def learned(inside):
    """The memories and the turn logs, without what differs from one store to the next."""
    store = inside.store
    project = store.projects()[0].id
    memories = sorted((each.type, each.status, each.title, each.text) for each in store.memories(project))
    return memories, {each.id: store.turn_log(project, each.id) for each in store.sessions(project, limit=9)}


def import_a_week(inside, folder, monkeypatch):
    claude(folder, "a", inside.repo, 1, "From now on, always use tabs.", "I will.")
    claude(
        folder, "b", inside.repo, 2, "Fix the cart's rounding.", "Done.", "No, don't use floats for money.", "Fixed."
    )
    claude(
        folder, "c", inside.repo, 3, "Why is checkout slow?", "The root cause is a missing index on the orders table."
    )
    monkeypatch.setattr(analysis_ahead, "MIN_EVENTS", 0)
    import_all(inside, find_importable(folder, ""), monkeypatch)


@pytest.mark.contract
def test_what_is_learned_with_workers_is_what_the_server_learns_alone(inside, tmp_path, monkeypatch, workers):
    alone = Inside(tmp_path / "alone", repo=inside.repo)
    monkeypatch.setattr(read_ahead, "MIN_BYTES", 10**9)
    for each in (alone, inside):
        import_a_week(each, tmp_path / "history", monkeypatch)
    alone.settle()
    monkeypatch.setattr("afterword.learning.learner.analyse", None)  # The server must need neither.
    monkeypatch.setattr("afterword.sessions.turn_log.TurnLog.extend", None)

    job = page_job(inside)
    while job.is_active:
        job.work()

    assert workers and all(each.returncode is not None for each in workers)
    assert learned(inside) == learned(alone)
    assert {each[0] for each in learned(inside)[0]} >= {"preference", "session"}
    alone.store.close(tidy=False)


def test_a_workers_analysis_is_dropped_if_its_session_has_grown_or_been_purged(inside, tmp_path, monkeypatch, workers):
    monkeypatch.setattr(read_ahead, "MIN_BYTES", 10**9)
    import_a_week(inside, tmp_path / "history", monkeypatch)
    first, second, third = sessions = sorted(inside.store.unconsolidated(), key=lambda each: each.id)
    ahead, generation = analysis_ahead.AnalysisAhead(inside.store), inside.store.generation()
    ahead.start_if_worthwhile(sessions)
    ahead.plan(generation, sessions)

    assert ahead.take(generation, first).turn_log.events == first.events
    assert ahead.take(generation, replace(second, events=second.events + 1)) is None
    inside.store.reindex()  # As a purge does.
    assert ahead.take(inside.store.generation(), third) is None
    ahead.close()


def test_the_backlog_lasts_until_an_imports_last_episode_has_its_page(inside, tmp_path, monkeypatch):
    import_all(inside, [claude(tmp_path / "history", "a", inside.repo, 1, "Fix the cart.", "Fixed.")], monkeypatch)
    episodes, backlogs = inside.services.episode_pages, []
    write = episodes.work_after_import

    def note_the_backlog_and_write():
        inside.rescan()
        backlogs.append(inside.do(status.status).backlog)
        return write()

    monkeypatch.setattr(episodes, "work_after_import", note_the_backlog_and_write)
    page_job(inside).work()

    assert (backlogs, inside.do(status.status).backlog) == ([1], 0)


def test_pages_are_written_during_an_import_only_where_no_later_file_can_change_them(inside, tmp_path, monkeypatch):
    monkeypatch.setattr(many_files, "_SLICE_SECONDS", 0)
    monkeypatch.setattr("afterword.importers.activity._SECONDS_BETWEEN_FILES", 600)
    monkeypatch.setattr("afterword.episodes.episode.Episode.is_slight", False)
    for session, cwd, day in [
        ("a", "/shop", 1),
        ("b", "/shop", 5),
        ("c", "/shop", 6),
        ("d", "/tools", 2),
        ("e", "/x", 3),
    ]:
        claude(tmp_path / "history", session, cwd, day, "Fix the cart.", "Fixed.")
    job, steps = page_job(inside), []

    def call(method, route, body):
        reply = msgspec.to_builtins(inside.do(OPERATIONS[route], **body))
        job.work()
        steps.append(("".join(each.session for each in inside.learned("session")), bool(inside.learned("episode"))))
        return reply

    monkeypatch.setattr(sending, "call", call)
    list(sending.import_each(find_importable(tmp_path / "history", ""), {}, []))

    assert steps == [("", False), ("a", False), ("ab", False), ("abc", True), ("adebc", True)]
    assert not job.is_active


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "tag", ["<private>", "< PRIVATE\n>", "<private\u00a0>", '<private why="x">', "<private a='b'>"]
)
def test_the_scan_finds_each_form_of_a_tag(tmp_path, tag, encoding):
    path = tmp_path / "t.jsonl"
    assert may_have_tags(tag)

    for line in (json.dumps(tag), json.dumps(tag, ensure_ascii=False), json.dumps(tag).replace(">", "\\u003e")):
        path.write_text(line, encoding=encoding)
        assert may_have_private_tags(path)
    path.write_text('"private final int count = 1;"')
    assert not may_have_private_tags(path)


def test_workers_that_keep_dying_are_collected_and_not_started_without_end(workers):
    pool = processes.ProcessPool(1)
    failures = [pool.submit(os._exit, 1).exception() for _ in range(20)]
    left = [each for each in workers if each.returncode is None or not each.stdout.closed]
    pool.close()

    assert all(isinstance(each, processes.WorkerFailed) for each in failures)
    assert not left and len(workers) == processes.MAX_FAILURES


def test_a_worker_says_when_it_has_run_out_of_memory():
    pool = processes.ProcessPool(1)
    failure = pool.submit(bytearray, 2**60).exception()
    pool.close()

    assert str(failure).startswith("ran out of memory")


def test_the_server_reads_a_killed_workers_file_and_says_why(inside, tmp_path, monkeypatch, workers):
    class Killed(subprocess.Popen):
        def __init__(self, line, **options):
            super().__init__(line, **options)
            if processes.__name__ in line:
                self.kill()

    monkeypatch.setattr(subprocess, "Popen", Killed)
    paths, warnings = [claude(tmp_path / "history", name, inside.repo, 1, f"Fix {name}.") for name in "ab"], []

    import_all(inside, paths, monkeypatch, warnings)

    assert [event.text for name in "ab" for event in inside.events(name)] == ["Fix a.", "Fix b."]
    assert len(warnings) == 1 and "was killed, as the system does when memory runs out" in warnings[0]


def test_what_does_not_fit_in_memory_holds_up_nothing_and_is_done_later(inside, tmp_path, monkeypatch):
    paths = [claude(tmp_path / "history", name, inside.repo, 1, f"Fix the {name} cart.", "Fixed.") for name in "abc"]
    read, analyse = import_.read_transcript, learner.analyse
    with monkeypatch.context() as short:
        short.setattr(
            import_, "read_transcript", lambda *given: bytearray(2**60) if given[1] == paths[0] else read(*given)
        )
        short.setattr(
            learner, "analyse", lambda events: bytearray(2**60) if events[0].session == "b" else analyse(events)
        )
        outcomes = import_all(inside, paths, monkeypatch)
        with pytest.raises(Unavailable, match="not enough memory"):
            inside.consolidate()

    assert "not enough memory" in outcomes[paths[0]]["why_skipped"]
    assert [page.session for page in inside.learned("session")] == ["c"]
    import_all(inside, paths, monkeypatch)
    inside.consolidate()
    assert {page.session for page in inside.learned("session")} == {"a", "b", "c"}


def test_a_private_value_that_no_file_holds_is_hidden_in_a_workers_file(inside, tmp_path, monkeypatch, workers):
    private = inside.services.private_values.of(LOCAL_USER)
    private.learn_from(f"<private>{PRIVATE}</private>")
    private.path.unlink()  # As when the disk was full at the time.

    import_all(inside, [claude(tmp_path / "history", "c", inside.repo, 1, f"Deploy to {PRIVATE}.")], monkeypatch)

    assert workers and [event.text for event in inside.events("c")] == ["Deploy to [private]."]


def test_a_password_is_hidden_if_the_file_before_ended_by_asking_for_it(inside, tmp_path, monkeypatch, workers):
    asks = claude(tmp_path / "one", "a", inside.repo, 1, "Log in.", "What is the password?")
    answers = claude(tmp_path / "two", "a", inside.repo, 2, "zebrafinch")
    answers.write_text(answers.read_text().replace('"a0"', '"a2"'))

    import_all(inside, [asks, answers], monkeypatch)

    assert workers and inside.events("a")[-1].text == "[redacted secret]"


def test_a_deleted_worktree_joins_the_project_of_an_earlier_session_in_its_file(inside, tmp_path, workers):
    app = repository(tmp_path / "elsewhere/app")
    first = claude(tmp_path / "parts", "a", app, 1, "Start.")
    second = claude(tmp_path / "parts", "b", tmp_path / ".codex/worktrees/1a2b/app", 2, "Go on.")
    (both := tmp_path / "both.jsonl").write_text(first.read_text() + second.read_text())

    inside.do(many_files.import_files, files=[{"path": str(both)}])

    projects = {inside.store.project_of_session("claude-code", session) for session in "ab"}
    assert workers and len(projects) == 1 and None not in projects
