"""An agent's program as the LLM, when it misbehaves. A script stands in for it; tests/e2e has the real ones."""

import os
import threading
from pathlib import Path
from unittest import mock

import pytest
from msgspec.structs import replace

from afterword.admin.llm_offer import describe_unused_llm
from afterword.model.memory import Actor, Origin
from afterword.providers.errors import ProviderFailed
from afterword.providers.llm import Question
from afterword.providers.programs import PROGRAMS, model

from tests.helpers.machine import eventually
from tests.helpers.mock_llm import install_stand_in

TOKEN = "ghp_" + "aBcD" * 9


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:/usr/bin:/bin")
    return lambda script: install_stand_in(tmp_path / "bin", script)


def ask(tmp_path, cancel=None):
    claude = model.ProgramModel(PROGRAMS["claude-code"], "", tmp_path / "scratch", cancel or threading.Event())
    return claude.ask(Question("Answer.", "Why?", {}, 100))


@pytest.mark.parametrize(
    ("script", "message", "is_charged"),
    [
        ("echo 'Error: No authentication information found.' >&2; exit 1", "not signed in", False),
        ("echo 'Authentication token found, but network fetch failed' >&2; exit 1", "cannot reach", False),
        ("echo 'You’ve hit your usage limit. Try again later.' >&2; exit 1", "rate or usage limit", False),
        (f"echo 'unknown option --safe-mode {TOKEN}' >&2; exit 2", "failed: “unknown option --safe-mode", False),
        ("""echo '{"is_error": true, "result": "Overloaded"}'; exit 1""", "failed: “Overloaded”", True),
        ("echo Welcome!", "cannot read what Claude Code printed", True),
    ],
)
def test_a_failure_says_what_is_wrong_and_is_tried_again(tmp_path, install, script, message, is_charged):
    install(script)

    with pytest.raises(ProviderFailed, match=message) as failure:
        ask(tmp_path)

    assert (failure.value.may_be_charged, failure.value.pause <= 3600) == (is_charged, True)
    assert TOKEN not in str(failure.value) and not (tmp_path / "scratch").exists()


def test_a_missing_program_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(ProviderFailed, match="`claude` is not installed, or not on the server's PATH"):
        ask(tmp_path)


def test_a_program_that_takes_too_long_is_ended(tmp_path, install, monkeypatch):
    install("exec sleep 600")
    monkeypatch.setattr(model, "TIMEOUT", 0)

    with pytest.raises(ProviderFailed, match="no answer within 0 seconds"):
        ask(tmp_path)


def test_ending_a_program_ends_what_it_started(tmp_path, install):
    os.mkfifo(pipe := tmp_path / "pipe")
    install(f"(trap '' TERM; exec sleep 600 > {pipe}) & wait")
    cancel, read = threading.Event(), []

    def cancel_once_the_child_runs():
        with pipe.open() as held:
            cancel.set()
            read.append(held.read())

    threading.Thread(target=cancel_once_the_child_runs, daemon=True).start()
    with pytest.raises(ProviderFailed, match="before the server stopped"):
        ask(tmp_path, cancel)

    # The pipe ends when the child does.
    assert eventually(lambda: read) == [""]


def test_a_program_gets_none_of_the_servers_secrets_and_has_its_hooks_off(tmp_path, install, monkeypatch):
    install(f"env > {tmp_path}/env; echo '{{}}'")
    for name in ("AFTERWORD_DATABASE_URL", "CLAUDECODE", "HTTPS_PROXY"):
        monkeypatch.setenv(name, "inherited")

    ask(tmp_path)

    variables = (tmp_path / "env").read_text().splitlines()
    assert [each for each in variables if each.endswith("=inherited")] == ["HTTPS_PROXY=inherited"]
    assert {"AFTERWORD_CAPTURE=off", "AFTERWORD_BRIEF=off"} <= set(variables)


def test_a_program_that_could_not_save_its_sign_in_is_not_run(tmp_path, install, monkeypatch):
    install(f"touch {tmp_path}/ran")
    (Path.home() / ".claude").mkdir()
    # As on a read-only mount. Permissions would not hold back root.
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)

    with pytest.raises(ProviderFailed, match="cannot write to"):
        ask(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_an_installed_program_is_offered_and_runs_only_when_named_and_within_the_cap(inside, tmp_path, install):
    install(f"touch {tmp_path}/ran")
    inside.session("one").leave_a_task()

    assert inside.upkeep().llm is None
    inside.reopen(llm="claude-code", llm_daily_tokens=1500)
    assert "cap of 1,500 tokens is reached" in inside.upkeep().warnings[0]
    inside.reopen(llm="claude-code", llm_url="http://127.0.0.1:1")
    assert "`llm_url` has no effect" in inside.upkeep().warnings[0]

    assert not (tmp_path / "ran").exists()
    with mock.patch.dict(os.environ, {"PATH": os.environ["PATH"]}, clear=True):
        assert 'put `llm = "claude-code"`' in describe_unused_llm(inside.home)


def test_a_teammates_sessions_do_not_wait_for_the_owners_program(inside):
    inside.reopen(llm="claude-code")
    inside.session("mine").prompt("Finish the CSV export")
    theirs = replace(inside.events("mine")[0], id="theirs", session="theirs", fingerprint="")
    inside.store.unrestricted.commit([theirs], Actor("alice", Origin.PERSON))

    assert inside.store.unrestricted.session(theirs.project, "theirs").owner == "alice"
    assert inside.services.llm_jobs.status().waiting == 1
    inside.reopen(llm="openai", llm_url="http://127.0.0.1:1", llm_model="small")
    assert inside.services.llm_jobs.status().waiting == 2
