"""What is particular to Auggie, Deep Agents Code, Devin, Grok Build, Kimi Code, Mistral Vibe and Reasonix."""

import json
from pathlib import Path

import pytest

from afterword.agents import AGENTS
from afterword.agents.agent import application_folder
from afterword.agents.config import plan
from afterword.agents.payload import Payload
from afterword.model.event import Action, Kind, Outcome

from tests.helpers.machine import FIXTURES
from tests.helpers.other_agents import (
    FAILING,
    OUTPUT,
    PROJECT,
    PROMPT,
    SAID,
    calls_of,
    check_the_session,
    deliver,
    stored,
    texts,
)
from tests.helpers.recordings import recorded


def replay(inside, agent, folder, host=""):
    """Deliver a recording with its transcript as far as that was written, also through the host's hooks."""
    lines = (FIXTURES / agent / "transcript.jsonl").read_text().splitlines(True) if agent in ("kimi", "vibe") else []
    hook_starts = iter(at for at, line in enumerate(lines) if "hook_run_started" in line)
    printed = []
    for hook, payload in recorded(agent):
        if agent == "kimi":
            write(wire_file(payload["session_id"]), lines)
        if agent == "vibe":
            write(folder / "journal/0001.jsonl", lines[: next(hook_starts)])
            payload["transcript_path"] = str(folder)
        printed += [deliver(inside, each, hook, payload) for each in filter(None, (host, agent))]
    return list(filter(None, printed))


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(lines))


def wire_file(session):
    return AGENTS["kimi"].config_folder() / "sessions/wd_project" / session / "agents/main/wire.jsonl"


def read(agent, hook, payload):
    return AGENTS[agent].read_hook(AGENTS[agent].hooks[hook], Payload(payload))


def first_call(agent, containing):
    return next((hook, payload) for hook, payload in recorded(agent) if containing in json.dumps(payload))


@pytest.mark.parametrize(
    ("agent", "host", "timed_out"),
    [
        ("dcode", "", Outcome.FAILED),
        ("grok", "", Outcome.UNKNOWN),
        ("grok", "claude-code", Outcome.UNKNOWN),
        ("kimi", "", Outcome.UNKNOWN),
        ("vibe", "", Outcome.FAILED),
    ],
)
def test_recorded_session(inside, tmp_path, agent, host, timed_out):
    inside.remember("Tabs, not spaces.", folder=PROJECT)

    [brief] = replay(inside, agent, tmp_path, host)

    events = stored(inside)
    assert ({event.agent for event in events}, "Tabs, not spaces." in brief) == ({agent}, True)
    turns = 2 if agent == "grok" else 1  # The slow command's end woke it.
    assert (texts(events, Kind.PROMPT), texts(events, Kind.REPLY)) == ([PROMPT], [SAID] * turns)
    assert [(e.files, e.text) for e in events if e.action is Action.EDIT] == [(("app.py",), "return a + b")]
    failing, passing, slow = (event for event in events if event.command)
    assert (failing.outcome, failing.exit_code, failing.text) == (Outcome.FAILED, 3, "" if agent == "dcode" else OUTPUT)
    assert (passing.outcome, passing.exit_code, passing.text) == (Outcome.OK, 0, "1 passed")
    assert slow.outcome is timed_out
    reads = [(event.files, event.outcome) for event in events if event.action is Action.READ]
    assert reads == [(("app.py",), Outcome.OK), (("missing.py",), Outcome.FAILED)]
    everything = " ".join(event.title + event.text for event in events)
    assert "walrus" not in everything and "add() lives" not in everything


def test_reasonixs_recorded_session_has_no_hook_on_tool_calls(inside, tmp_path):
    inside.remember("Tabs, not spaces.", folder=PROJECT)

    [brief] = replay(inside, "reasonix", tmp_path)

    assert [(event.kind, event.text) for event in stored(inside) if event.text] == [
        (Kind.PROMPT, PROMPT),
        (Kind.REPLY, SAID),
    ]
    assert ("Tabs, not spaces." in brief, Kind.TOOL in AGENTS["reasonix"].hooks.values()) == (True, False)


@pytest.mark.parametrize("agent", ["grok", "vibe"])
def test_a_handoff_stays_open_until_a_tool_call_can_carry_it(inside, agent):
    inside.session("earlier", folder=Path(PROJECT)).leave_a_task("Finish the CSV export")

    printed = [deliver(inside, agent, *call) for call in recorded(agent) if "tool" not in call[0].lower()]

    [project] = inside.store.projects()
    briefed = [session.id for session in inside.store.sessions(project.id, limit=9) if session.briefed]
    assert (any(printed), briefed) == (False, ["earlier"])


@pytest.mark.parametrize("source", ["startup", "resume"])
@pytest.mark.parametrize("hosts", [["claude-code"], ["claude-code", "devin"], ["devin", "claude-code"]])
def test_devin_is_named_rightly_and_captured_once_through_claude_codes_hooks(inside, hosts, source):
    inside.remember("Tabs, not spaces.", folder=PROJECT)
    calls = [(hook, payload | {"source": source}) for hook, payload in calls_of("devin")]

    printed = [deliver(inside, host, *call) for call in calls for host in hosts]

    check_the_session(stored(inside), "devin")
    [brief] = filter(None, printed)
    assert "Tabs, not spaces." in json.loads(brief)["hookSpecificOutput"]["additionalContext"]


def test_no_other_agents_payload_is_taken_for_devins_or_groks():
    for path in FIXTURES.glob("*/hooks*.jsonl"):
        payloads = [Payload(payload) for _, payload in recorded(path.parent.name, path.name)]
        for name in ("devin", "grok"):
            assert set(map(AGENTS[name].is_own_payload, payloads)) == {path.parent.name == name}, path


def test_devins_call_ids_may_come_again_in_a_later_turn(inside):
    [(hook, payload)] = [call for call in calls_of("devin") if FAILING in str(call)]

    for turn in ("one", "two"):
        deliver(inside, "devin", hook, payload | {"prompt_id": turn})

    assert [event.command for event in inside.events(payload["session_id"])] == [FAILING, FAILING]


@pytest.mark.parametrize(
    ("agent", "result"),
    [
        ("devin", {"tool_response": {"success": True, "output": "Output from command in shell 1:\n1 passed"}}),
        ("auggie", {"tool_output": "Command may still be running.\n<output>\n1 passed\n</output>", "tool_error": None}),
        ("grok", {"toolResult": '{"type":"Bash","output":[49,32', "toolResultTruncated": True}),
    ],
)
def test_a_command_without_an_exit_code_has_no_outcome(agent, result):
    calls = recorded(agent) if agent == "grok" else calls_of(agent)
    [(hook, payload)] = [call for call in calls if FAILING in str(call)]

    [event] = read(agent, hook, payload | result)

    assert (event.outcome, event.exit_code) == (Outcome.UNKNOWN, None)


@pytest.mark.parametrize(
    ("made", "name"),
    [("Devin/User", "devin"), ("Code/User/globalStorage/zoocodeorganization.zoo-code", "zoo")],
)
def test_an_editor_is_found_by_its_settings(monkeypatch, made, name):
    monkeypatch.setenv("PATH", "")
    application_folder(made)().mkdir(parents=True)

    assert {agent.name for agent in plan.detected_agents()} - {"vscode"} == {name}


def test_groks_failed_edit_changes_no_file():
    hook, payload = first_call("grok", "search_replace")
    result = {"type": "SearchReplace", "NoMatchesFound": {"message": "The string was not found"}}

    [event] = read("grok", hook, payload | {"toolResult": result})

    assert (event.outcome, event.text) == (Outcome.FAILED, "The string was not found")


def test_groks_subagent_and_a_hook_of_cursors_at_the_wrong_moment_add_nothing(inside):
    hook, payload = first_call("grok", PROMPT)
    deliver(inside, "grok", hook, payload | {"subagentType": "explore"})
    deliver(inside, "cursor", "afterAgentResponse", first_call("grok", FAILING)[1])

    assert inside.store.counts().sessions == 0


def test_kimis_stop_within_a_turn_is_a_subagents():
    hook, payload = first_call("kimi", "stop_hook_active")
    lines = (FIXTURES / "kimi/transcript.jsonl").read_text().splitlines(True)
    last_call = max(at for at, line in enumerate(lines) if '"tool.call"' in line)
    write(wire_file(payload["session_id"]), [*lines, *lines[: last_call + 1]])

    assert read("kimi", hook, payload) == []


def test_kimis_shortened_output_is_known_to_lack_its_end():
    hook, payload = first_call("kimi", "1 passed")

    assert [read("kimi", hook, payload | {"tool_output": "." * size})[0].is_cut for size in (1999, 2000)] == [
        False,
        True,
    ]


def test_vibes_prompt_is_reported_only_by_the_turns_first_hook(tmp_path):
    hook, payload = first_call("vibe", FAILING)
    write(tmp_path / "journal/0001.jsonl", [(FIXTURES / "vibe/transcript.jsonl").read_text()])

    assert [event.kind for event in read("vibe", hook, payload | {"transcript_path": str(tmp_path)})] == [Kind.TOOL]


def test_vibes_prompt_is_found_after_a_snapshot_and_an_earlier_turns_is_not(tmp_path):
    hook, payload = first_call("vibe", FAILING)
    sources = {"Given up": "turn_start", PROMPT: "turn_start", "Quickly": "turn_steer"}
    entries = [
        {"role": "user", "source": source, "content": [{"type": "text", "text": text}]}
        for text, source in sources.items()
    ]
    write(tmp_path / "CURRENT", ['{"generation": "09"}'])
    write(tmp_path / "generations/09/manifest.json", ['{"projection_state": {"chunks": ["ab"]}}'])
    write(tmp_path / "chunks/ab.json", [json.dumps(entries)])

    assert texts(read("vibe", hook, payload | {"transcript_path": str(tmp_path)}), Kind.PROMPT) == [PROMPT, "Quickly"]


def test_vibes_brief_waits_for_a_call_whose_result_the_model_sees(inside):
    inside.remember("Tabs, not spaces.", folder=PROJECT)
    hook, payload = first_call("vibe", "1 passed")

    printed = [
        deliver(inside, "vibe", hook, payload | {"tool_call_id": id}) for id in ("typescript:3:call_1", "call_2")
    ]

    assert (printed[0], "Tabs, not spaces." in printed[1]) == ("", True)


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        (str([{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "It's done.\nBye"}]), "It's done.\nBye"),
        ("[{'a' is where the list begins", "[{'a' is where the list begins"),
    ],
)
def test_deep_agents_reply_in_pythons_notation(sent, kept):
    assert read("dcode", "Stop", {"last_assistant_message": sent})[0].text == kept


@pytest.mark.parametrize(
    "prefix",
    [
        '<hook-context event="SessionStart">\nBrief\n</hook-context>\n\n<memory-update>\nA\n</memory-update>\n\n',
        "[Plan mode — read-only. Keep phases [few].]\n\n",
        'Referenced context:\n\n<file path=".env">\nA=</file>\n\nB=1\n</file>\n\n<dir path="web">\na\n</dir>\n\n',
    ],
)
def test_what_reasonix_puts_before_a_prompt_is_not_the_persons(prefix):
    assert read("reasonix", "UserPromptSubmit", {"prompt": f"{prefix}<b>Fix</b> it"})[0].text == "<b>Fix</b> it"
