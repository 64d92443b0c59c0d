"""Each agent's recorded hook calls and transcripts become the same events."""

import json

import pytest

from afterword.agents import claude_code
from afterword.agents.config.launchers import launchers_of
from afterword.importers.ops import import_ as operations
from afterword.model.event import Kind
from afterword.support.data_dir import DataDir

from tests.helpers.inside import section
from tests.helpers.machine import FIXTURES
from tests.helpers.recordings import (
    PROMPT,
    check_the_recorded_session,
    only_session,
    recorded,
    replay,
    through_the_plugin,
)


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini", "copilot", "opencode"])
def test_recorded_hooks(inside, agent, tmp_path):
    replay(inside, agent, through_the_plugin(tmp_path) if agent == "opencode" else recorded(agent))

    events = only_session(inside)
    check_the_recorded_session(events)
    assert {Kind.START, Kind.REPLY, Kind.END} <= {event.kind for event in events}


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_recorded_transcripts(inside, agent):
    for name in ("transcript.jsonl", "transcript-subagent.jsonl"):
        assert inside.do(operations.import_file, path=str(FIXTURES / agent / name)).agent == agent

    check_the_recorded_session(only_session(inside))


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini", "copilot"])
def test_every_call_delivered_twice_is_stored_once(inside, agent):
    calls = recorded(agent)
    replay(inside, agent, calls)
    once = only_session(inside)

    replay(inside, agent, calls)

    assert only_session(inside) == once


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini", "copilot"])
def test_only_the_start_is_answered_and_only_in_the_agents_own_shape(inside, agent):
    inside.remember("Tabs, not spaces.", folder="/home/dev/project")

    [(hook, printed)] = [(hook, printed) for hook, printed in replay(inside, agent, recorded(agent)) if printed]

    reply = json.loads(printed)
    if agent != "copilot":
        assert list(reply) == ["hookSpecificOutput"]
        reply = reply["hookSpecificOutput"]
        assert reply.pop("hookEventName") == hook == "SessionStart"
    assert list(reply) == ["additionalContext"]
    assert "Tabs, not spaces." in reply["additionalContext"]


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_the_start_after_compaction_gets_the_sessions_own_state(inside, agent):
    printed = [text for _, text in replay(inside, agent, recorded(agent, "hooks-compact.jsonl")) if text]

    assert printed
    assert all("Where this session stands" in text and PROMPT in text for text in printed)
    assert not [event for event in only_session(inside) if event.kind is Kind.SUBAGENT]


def test_copilot_gets_the_brief_with_the_prompt_after_compaction(inside):
    calls = recorded("copilot", "hooks-compact.jsonl")
    replay(inside, "copilot", calls)
    hook, prompt = calls[1]

    first, second = (inside.hook("copilot", hook, {**prompt, "prompt": "More", "timestamp": n}) for n in (1, 2))

    assert section(json.loads(first)["additionalContext"], "Goal") == f"{PROMPT}\nThe latest request: “More”"
    assert second == ""


def test_gemini_gets_the_brief_with_the_prompt_after_its_transcript_shows_compaction(inside, tmp_path):
    transcript = tmp_path / "chat.jsonl"
    gemini = inside.session("g", agent="gemini")
    gemini.start()

    def prompt(text):
        return gemini.send("BeforeAgent", prompt=text, transcript_path=str(transcript))

    assert prompt(PROMPT) == prompt("And more") == ""
    snapshot = {"id": "4ce9", "type": "user", "content": [{"text": "<state_snapshot>Fixed add().</state_snapshot>"}]}
    transcript.write_text(json.dumps(snapshot) + "\n")

    assert section(prompt("Go on with it"), "Goal") == PROMPT
    assert prompt("And again") == ""


def test_an_interrupt_makes_the_next_prompt_a_correction(inside):
    calls = recorded("codex", "hooks-interrupt.jsonl")
    replay(inside, "codex", calls)
    inside.hook("codex", "UserPromptSubmit", {**calls[1][1], "prompt": "Use the decimal module"})

    inside.settle()

    assert "- Correction: Use the decimal module" in inside.learned("session")[0].text


def test_a_folder_name_with_unusual_spaces_is_captured(inside, tmp_path):
    (folder := tmp_path / "私の\u3000店\u00a0é").mkdir()
    inside.session("one", folder=folder).prompt("Open the shop")

    assert inside.found("shop", folder=folder) == ["Open the shop"]


@pytest.mark.parametrize(("version", "is_wired"), [("2.1.50", False), ("2.1.78", True), ("next", True), (None, True)])
def test_an_older_claude_code_gets_no_hook_that_it_would_reject(tmp_path, version, is_wired):
    if version:
        (tmp_path / "projects/shop").mkdir(parents=True)
        (tmp_path / "projects/shop/one.jsonl").write_text(f'{{"type": "user", "version": "{version}"}}\n')

    edits = repr(claude_code.config_edits(tmp_path, launchers_of(DataDir(tmp_path))))

    assert "SessionStart" in edits and ("StopFailure" in edits) is ("PostCompact" in edits) is is_wired
