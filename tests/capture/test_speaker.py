"""Only what a person typed, and did not take back, is theirs."""

import json
from datetime import timedelta

import pytest
from msgspec.structs import replace

from afterword.agents import AGENTS
from afterword.capture.hooked_events import HookedEvents
from afterword.capture.typed_text import read_prompt
from afterword.memories import consent
from afterword.model.event import Kind, now
from afterword.model.memory import LIVE, SERVER
from afterword.model.opt_out import Pause
from afterword.model.speaker import apply_amendments
from afterword.purge.ops import purge
from afterword.text.strings import digest

from tests.helpers.inside import PERSON, section
from tests.helpers.transcripts import take

TASK = "Add paging to the orders list."
RULE = "Never use wildcard imports in this repository."
OTHER = "Sort the orders by date."
PLAN = f"Implement the following plan:\n\n# Paging\n\nFrom now on, keep pages short. {TASK}"
START = now() - timedelta(minutes=30)


def at(second):
    return (START + timedelta(seconds=second)).isoformat()


def written(inside, name, records):
    path = inside.repo.parent / name
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def claude(inside, *steps, session="c1", **shared):
    """A step is a prompt, None for a reply, or the fields in which a record differs from a prompt's."""
    records, parent = [], None
    for number, step in enumerate(steps):
        fields = dict(step) if isinstance(step, dict) else {"text": step} if step else {"type": "assistant"}
        record = {"type": "user", "sessionId": session, "timestamp": at(number), **fields}
        if record["type"] != "queue-operation":
            content = record.pop("text", "Done.")
            record = {"uuid": f"u{number}", "parentUuid": parent, "message": {"content": content}, **shared, **record}
            record["cwd"], parent = str(inside.repo), record["uuid"]
        records.append(record)
    return written(inside, f"{session}.jsonl", records)


def codex(inside, *steps, session="x1", after=0, **meta):
    """A step is a prompt, or how many turns to roll back."""
    records = [{"type": "session_meta", "payload": {"id": session, "cwd": str(inside.repo), **meta}}]
    for step in steps:
        turn = [{"type": "user_message", "message": step}, {"type": "agent_message", "message": "Done."}]
        payloads = turn if isinstance(step, str) else [{"type": "thread_rolled_back", "num_turns": step}]
        records += [{"type": "event_msg", "payload": payload} for payload in payloads]
    timed = [{**record, "timestamp": at(after + number)} for number, record in enumerate(records)]
    return written(inside, f"rollout-1-{session}.jsonl", timed)


def queue(operation, content="", **fields):
    return {"type": "queue-operation", "operation": operation, "content": content, **fields}


def prompts(inside, session):
    events = apply_amendments(inside.events(session))
    return [(event.text, event.by_machine) for event in events if event.kind is Kind.PROMPT]


def rules(inside):
    inside.consolidate()
    return [memory.text for memory in inside.learned("preference") if memory.status in LIVE]


@pytest.mark.parametrize(
    ("sent", "text", "by_machine"),
    [
        (f"<system_instruction>\n{RULE}\n</system_instruction>\n\n{TASK}", TASK, False),
        (f"<system-instruction>{RULE}</system-instruction>{TASK}", TASK, False),
        (f'<skill name="lint" location="/s">\nEnd with </skill>. {RULE}\n</skill>\n{TASK}', TASK, False),
        (f'<skill name="lint" location="/s">\n{RULE}\n</skill>', "/lint", False),
        (f"<heartbeat><instructions>{RULE}</instructions></heartbeat>", "", False),
        (f'<teammate-message teammate_id="lead">{TASK}</teammate-message>', TASK, True),
        ('<teammate-message teammate_id="a">\n{"type":"idle_notification"}\n</teammate-message>', "", True),
        (
            f"<codex_delegation><source_thread_id>1</source_thread_id><input>{TASK}</input></codex_delegation>",
            TASK,
            True,
        ),
        (f'<channel source="ci">{TASK}</channel>', TASK, True),
        (f'Is this right? <cross-session-message from="b">{RULE}</cross-session-message>', "Is this right?", False),
        (f"<teammate-message>{RULE}</teammate-message> Why is this shown?", "Why is this shown?", False),
        ("Why is <system_instruction> shown?", "Why is <system_instruction> shown?", False),
        (PLAN, PLAN, True),
        (
            "<channel><title>News</title></channel> is invalid",
            "<channel><title>News</title></channel> is invalid",
            False,
        ),
        ("/status gives a 404 on staging", "/status gives a 404 on staging", False),
        ("/model small", "", False),
        ("/compact keep the part about paging", "", False),
    ],
)
def test_a_prompt_is_split_from_what_surrounds_it(sent, text, by_machine):
    assert read_prompt(sent) == (text, by_machine)


def test_a_machines_prompt_is_the_goal_and_is_found_but_teaches_nothing(inside):
    session = inside.session("s1")
    session.prompt(PLAN)
    session.edit("orders.py")
    session.prompt(f'<cross-session-message from="b">No, that is wrong. {RULE}</cross-session-message>')
    session.reply("Done.")

    assert rules(inside) == []
    brief = inside.brief()
    assert TASK in section(brief, "Goal")
    assert "Correction" not in brief
    assert "The user then said" not in brief
    assert [result.origin for result in inside.search("wildcard") if result.type == "prompt"] == ["agent"]


@pytest.mark.parametrize(("sent", "counts"), [(RULE, True), (f"<agent-message>{RULE}</agent-message>", False)])
def test_only_the_persons_prompt_is_consent(inside, sent, counts):
    inside.session("s1").prompt(sent)
    project = inside.events("s1")[0].project
    assert bool(consent.prompt_that_says(inside.services.context(PERSON), project, RULE, START)) is counts


@pytest.mark.parametrize(
    ("fields", "by_machine"),
    [
        ({"text": RULE, "origin": {"kind": "peer"}, "isMeta": True}, True),
        ({"text": RULE, "planContent": RULE}, True),
        ({"text": f"You are a linter. {RULE}", "entrypoint": "sdk-py"}, True),
        ({"text": f"You are a linter. {RULE}", "entrypoint": "cli"}, False),
        ({"text": f"You are a linter. {RULE}", "entrypoint": "sdk-cli"}, False),
        ({"text": f"Stop hook feedback: is too long. {RULE}", "promptSource": "typed"}, False),
        ({"text": RULE, "entrypoint": "sdk-cli", "promptSource": "sdk"}, False),
        (
            {"text": RULE, "origin": {"kind": "human"}, "promptSource": "typed"},
            False,
        ),
    ],
)
def test_the_record_says_who_sent_a_prompt(inside, fields, by_machine):
    take(inside, claude(inside, fields, None))
    assert prompts(inside, "c1") == [(fields["text"], by_machine)]
    # What a person writes for a model, or pastes from a hook, is theirs but no rule.
    assert bool(rules(inside)) is (fields["text"] == RULE and not by_machine)


def test_a_plan_that_was_typed_is_the_persons(inside):
    take(inside, claude(inside, {"text": PLAN, "origin": {"kind": "human"}, "promptSource": "typed"}))
    assert prompts(inside, "c1") == [(PLAN, False)]


def test_an_observers_session_is_left_out(inside):
    take(inside, claude(inside, "Hello memory agent, go on watching.", None, entrypoint="sdk-ts"))
    assert inside.events("c1") == []


@pytest.mark.parametrize(
    ("rows", "is_kept"),
    [
        ([queue("remove")], True),
        ([queue("remove", OTHER, reason="absorbed_mid_turn")], True),
        ([queue("remove"), {"type": "attachment", "attachment": {"type": "queued_command", "prompt": OTHER}}], True),
        ([queue("remove"), None, OTHER], True),
        ([queue("dequeue"), OTHER], True),
        ([queue("popAll", OTHER)], False),
        ([queue("remove", OTHER, reason="cancelled")], False),
    ],
)
def test_a_queued_prompt_is_stored_once_if_it_reached_the_agent(inside, rows, is_kept):
    path = claude(inside, TASK, queue("enqueue", OTHER), *rows, None)
    take(inside, path)
    assert [text for text, _ in prompts(inside, "c1")] == [TASK, OTHER][: 2 if is_kept else 1]
    assert take(inside, path, again=True).added == 0


def test_a_queued_prompt_keeps_its_records_id_when_a_reply_is_written_late(inside):
    late = {"type": "assistant", "timestamp": at(1)}
    attachment = {"type": "attachment", "attachment": {"type": "queued_command", "prompt": OTHER}}
    take(inside, claude(inside, TASK, queue("enqueue", OTHER), queue("remove"), late, attachment, None))
    ids = [event.id for event in inside.events("c1") if event.text == OTHER]
    assert ids == [digest("claude-code", "c1", Kind.PROMPT, "u4")]


def test_a_queued_prompt_that_fired_no_hook_is_filled_in(inside):
    path = claude(inside, TASK, queue("enqueue", RULE), queue("remove"), None)
    inside.session("c1").send("UserPromptSubmit", prompt=TASK, transcript_path=str(path))
    assert rules(inside) == [RULE]


def rewound(inside, agent):
    """A transcript in which the rule and the turn after it were taken back."""
    if agent == "claude-code":
        return claude(inside, TASK, None, RULE, None, "Go on.", None, {"text": OTHER, "parentUuid": "u1"}, None)
    if agent == "codex":
        return codex(inside, TASK, RULE, "Go on.", 2, OTHER, session="c1")
    said = [("user", TASK), ("assistant", "Done."), ("user", RULE), ("user", "Go on."), ("user", OTHER)]
    if agent == "pi":
        records = [{"type": "session", "id": "c1", "cwd": str(inside.repo)}]
        for number, (parent, (role, text)) in enumerate(zip([None, "m0", "m1", "m2", "m1"], said, strict=True)):
            message = {"role": role, "content": text}
            records.append({"id": f"m{number}", "parentId": parent, "timestamp": at(number), "message": message})
    else:
        records = [{"sessionId": "c1", "projectHash": "0"}]
        for number, (role, text) in enumerate(said):
            kind = role.replace("assistant", "gemini")
            records.append({"id": f"m{number}", "timestamp": at(number), "type": kind, "content": text})
        records.insert(-1, {"$rewindTo": "m2"})
    return written(inside, "c1.jsonl", records)


@pytest.mark.parametrize("agent", ["claude-code", "codex", "pi", "gemini"])
def test_turns_that_were_taken_back_are_not_the_persons(inside, agent):
    path = rewound(inside, agent)
    take(inside, path)

    assert prompts(inside, "c1") == [(TASK, False), (OTHER, False)]
    assert rules(inside) == []
    assert "wildcard" not in inside.learned("session")[0].text
    assert take(inside, path, again=True).added == 0


def test_what_an_earlier_import_learned_from_a_turn_ends_with_it(inside):
    take(inside, codex(inside, "Always use pnpm.", "Always use yarn."))
    assert rules(inside) == ["Always use yarn."]

    take(inside, codex(inside, "Always use pnpm.", "Always use yarn.", 1))
    assert rules(inside) == ["Always use pnpm."]
    assert [result.origin for result in inside.search("yarn") if result.type == "prompt"] == ["tool"]

    take(inside, codex(inside, "Always use yarn.", session="x2", after=60))
    assert rules(inside) == ["Always use yarn."]


@pytest.mark.parametrize("again_in", ["x1", "x2"])
def test_a_rule_that_was_also_said_in_another_turn_stays(inside, again_in):
    take(inside, codex(inside, RULE))
    assert rules(inside) == [RULE]
    if again_in == "x2":
        take(inside, codex(inside, RULE, session="x2", after=60))
        inside.consolidate()
    take(inside, codex(inside, RULE, 1, RULE if again_in == "x1" else OTHER))
    assert rules(inside) == [RULE]


@pytest.mark.parametrize(
    "steps",
    [
        ({"text": RULE}, None, {"text": OTHER, "parentUuid": "u1"}),
        ({"text": RULE, "promptSource": "system"}, None, OTHER),
    ],
)
def test_a_live_transcript_corrects_what_a_hook_stored(inside, steps):
    session, path = inside.session("c1"), claude(inside)
    for text in (TASK, RULE):
        session.send("UserPromptSubmit", prompt=text, transcript_path=str(path))
    assert rules(inside) == [RULE]

    sent = [event.time.isoformat() for event in inside.events("c1") if event.kind is Kind.PROMPT]
    claude(inside, {"text": TASK, "timestamp": sent[0]}, None, {**steps[0], "timestamp": sent[1]}, *steps[1:])
    session.send("UserPromptSubmit", prompt=OTHER, transcript_path=str(path))
    assert rules(inside) == []
    assert [text for text, by_machine in prompts(inside, "c1") if not by_machine] == [TASK, OTHER]


def test_a_fork_of_a_fork_adds_only_its_own_turns(inside):
    def copies(parent, *texts):
        return [{"text": text, "forkedFrom": {"sessionId": parent}} for text in texts]

    paths = [
        claude(inside, *copies("c2", TASK, RULE), OTHER, session="c3"),
        claude(inside, *copies("c1", TASK), RULE, session="c2"),
        claude(inside, TASK),
    ]
    for path in paths:
        take(inside, path)
    assert [prompts(inside, id) for id in ("c1", "c2", "c3")] == [[(text, False)] for text in (TASK, RULE, OTHER)]


@pytest.mark.parametrize("has_parent", [True, False])
def test_a_codex_fork_keeps_its_copies_only_without_its_parent(inside, has_parent):
    if has_parent:
        codex(inside, TASK)
    take(inside, codex(inside, TASK, OTHER, session="x2", after=60, forked_from_id="x1"))
    assert [text for text, _ in prompts(inside, "x2")] == ([OTHER] if has_parent else [TASK, OTHER])


def test_an_answer_or_a_reason_for_declining_is_no_standing_rule(inside):
    session = inside.session("s1")
    session.tool("AskUserQuestion", {"answers": {"Shall I?": RULE}}, questions=[{"question": "Shall I?"}])
    error = f"The user doesn't want to proceed. To tell you how to proceed, the user said:\n{RULE}"
    session.send("PostToolUseFailure", tool_name="Edit", tool_input={"file_path": "a.py"}, error=error)
    assert [event.text for event in inside.events("s1") if event.kind is Kind.TOOL] == [RULE, RULE]
    assert rules(inside) == []


@pytest.mark.parametrize("heading", ["", "Exit code 2\n"])
def test_the_wrapper_of_a_large_output_is_not_stored(inside, heading):
    wrapped = "Output too large (90KB). Full output saved to: /gone.txt\n\nPreview (first 2KB):\nlinking\n...\n"
    output = f"{heading}<persisted-output>\n{wrapped}</persisted-output>"
    call = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "make"}}
    result = {"type": "tool_result", "tool_use_id": "t1", "is_error": bool(heading), "content": output}
    take(inside, claude(inside, TASK, {"type": "assistant", "text": [call]}, {"text": [result]}))
    assert inside.events("c1")[-1].text == "linking"


@pytest.mark.parametrize("has_parent", [True, False])
def test_an_opencode_fork_leaves_out_the_copies_whose_originals_are_there(inside, has_parent):
    def message(id, second, text):
        info = {"id": id, "role": "user", "time": {"created": 1_780_000_000_000 + second * 1000}}
        return {"info": info, "parts": [{"type": "text", "text": text}]}

    header = {"info": {"id": "ses_2", "directory": str(inside.repo), "time": {"created": 1_780_000_060_000}}}
    parent = [{"info": {"id": "ses_1", "directory": str(inside.repo)}}, message("m0", 0, TASK)] if has_parent else []
    take(inside, written(inside, "fork.jsonl", [*parent, header, message("m1", 0, TASK), message("m2", 70, OTHER)]))
    assert [text for text, _ in prompts(inside, "ses_2")] == ([OTHER] if has_parent else [TASK, OTHER])


def test_a_tools_result_in_cursor_is_no_prompt(inside):
    blocks = [{"type": "tool_result", "content": RULE}, {"type": "text", "text": TASK}]
    take(inside, written(inside, "k1.jsonl", [{"role": "user", "message": {"content": blocks}}]))
    assert prompts(inside, "k1") == [(TASK, False)]


@pytest.mark.parametrize(
    "steps",
    [
        # A second terminal branches off, and the first goes on.
        (None, RULE, None, {"text": OTHER, "parentUuid": "u1"}, None, {"text": "Go on.", "parentUuid": "u3"}),
        # A resumed session has lost its link.
        (None, RULE, None, {"text": OTHER, "parentUuid": None}, None, "Go on."),
        # Parallel calls branch, and one is interrupted.
        (None, RULE, None, {"text": "[Request interrupted by user]", "parentUuid": "u2"}, OTHER, None, "Go on."),
        (None, RULE, {"type": "system", "subtype": "compact_boundary", "parentUuid": None}, OTHER, None, "Go on."),
    ],
)
def test_a_branch_that_is_no_rewind_takes_nothing_back(inside, steps):
    take(inside, claude(inside, TASK, *steps))
    assert [text for text, _ in prompts(inside, "c1")] == [TASK, RULE, OTHER, "Go on."]


def test_a_role_in_a_later_prompt_is_the_persons(inside):
    take(inside, claude(inside, TASK, None, "Your task is to sort them.", entrypoint="sdk-ts"))
    assert prompts(inside, "c1") == [(TASK, False), ("Your task is to sort them.", False)]


@pytest.mark.parametrize("seconds_before", [5, 600])
def test_the_same_words_sent_again_are_not_taken_back(inside, seconds_before):
    inside.session("c1").prompt(RULE)
    sent = inside.events("c1")[-1].time
    first = {"text": RULE, "timestamp": (sent - timedelta(seconds=seconds_before)).isoformat()}
    again = {"text": RULE, "timestamp": sent.isoformat(), "parentUuid": "u1"}
    take(inside, claude(inside, TASK, None, first, again))
    assert rules(inside) == [RULE]


def test_a_prompt_that_a_hook_stored_with_its_wrapper_is_not_imported_again(inside):
    sent = f"<system_instruction>Be brief.</system_instruction>{TASK}"
    inside.session("c1").prompt(TASK)
    hooked = inside.events("c1")[-1]
    assert HookedEvents(AGENTS["claude-code"], [replace(hooked, text=sent)]).match(hooked)


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_a_fork_hides_what_was_private_in_its_copied_turns(inside, agent):
    private, own = "The door code is <private>4821</private>.", "Try 4821 again."
    if agent == "codex":
        codex(inside, private)
        take(inside, codex(inside, private, own, session="c2", after=60, forked_from_id="x1"))
    else:
        take(inside, claude(inside, {"text": private, "forkedFrom": {"sessionId": "c1"}}, own, session="c2"))
    assert prompts(inside, "c2") == [("Try [private] again.", False)]


def test_a_fork_does_not_bring_back_a_purged_session(inside):
    take(inside, claude(inside, RULE))
    inside.do(purge, what="session", session="c1")
    claude(inside, RULE).unlink()
    take(inside, claude(inside, {"text": RULE, "forkedFrom": {"sessionId": "c1"}}, OTHER, session="c2"))
    assert [prompts(inside, id) for id in ("c1", "c2")] == [[], [(OTHER, False)]]


def test_a_rewind_in_a_paused_session_stores_nothing(inside):
    store = inside.services.context(PERSON).store
    store.commit([Pause(id="p1", start=START - timedelta(seconds=1), end=now())], SERVER)
    projects = list(store.projects())
    assert take(inside, rewound(inside, "claude-code")).added == 0
    assert list(store.projects()) == projects
