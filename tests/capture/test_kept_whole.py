"""Plans, summaries, commit messages, errors, answers and the agent's text in mid-turn, by hook and by import."""

import json
from datetime import timedelta

import pytest

from afterword.agents.copilot_todos import todo_steps
from afterword.agents.payload import TAIL_BYTES
from afterword.capture import gap_filler
from afterword.model.event import Action, Kind, Outcome, Progress, Step, now
from afterword.model.memory import SERVER
from afterword.model.opt_out import Pause
from afterword.model.speaker import apply_amendments
from afterword.purge.ops import purge
from afterword.run.history_text import history_text

from tests.helpers.transcripts import take

TASK = "Add paging to the orders list."
PLAN = "# Paging\n\n## Context\nOffsets skip rows.\n\n1. Add a cursor\n\n## Out of scope\nInvoices."
SUMMARY = "1. Request:\n   Paging, since offsets skip rows."
MESSAGE = f"Page by cursor\n\n{'Offsets skip rows. ' * 150}So they go."
LIMIT = "You've hit your limit"
REFUSED = "The user doesn't want to proceed with this tool use."
NEW_KINDS = (Kind.PLAN, Kind.SUMMARY, Kind.COMMIT, Kind.ERROR)


class Claude:
    """A session of Claude Code that writes its transcript and, unless told otherwise, fires its hooks."""

    def __init__(self, inside, *, hooks=True):
        self.inside, self.hooks, self.count = inside, hooks, 0
        self.path = inside.repo.parent / "c1.jsonl"
        self.path.touch()
        self.player = inside.session("c1")
        self.hook("SessionStart", source="startup")

    def hook(self, name, **fields):
        if self.hooks:
            self.player.send(name, transcript_path=str(self.path), **fields)

    def write(self, type, content, *, stop_reason=None, **fields):
        self.count += 1
        record = {"type": type, "sessionId": "c1", "cwd": str(self.inside.repo), "timestamp": now().isoformat()}
        record |= {"uuid": f"u{self.count}", "parentUuid": f"u{self.count - 1}", **fields}
        with self.path.open("a") as file:
            print(json.dumps({**record, "message": {"content": content, "stop_reason": stop_reason}}), file=file)

    def prompt(self, text, **fields):
        self.hook("UserPromptSubmit", prompt=text)
        self.write("user", text, **fields)

    def say(self, text):
        self.write("assistant", text, stop_reason="tool_use")

    def ask(self, name, **arguments):
        id = f"t{self.count}"
        self.write("assistant", [{"type": "tool_use", "id": id, "name": name, "input": arguments}])
        return id

    def call(self, name, output="", details=None, *, refused=False, **arguments):
        id = self.ask(name, **arguments)
        result = {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": refused}
        self.write("user", [result], toolUseResult=details)
        if not refused:
            response = details or {"stdout": output}
            self.hook("PostToolUse", tool_name=name, tool_input=arguments, tool_response=response, tool_use_id=id)

    def compact(self, summary):
        self.hook("PostCompact", compact_summary=f"<analysis>Hmm.</analysis>\n\n<summary>\n{summary}\n</summary>")
        opening = "This session is being continued from a previous conversation that ran out of context."
        closing = "If you need specific details from before compaction, read the full transcript.\nGo on."
        self.write("user", f"{opening}\n\nAnalysis:\nHmm.\n\nSummary:\n{summary}\n\n{closing}", isCompactSummary=True)

    def work(self, addition=""):
        self.prompt(TASK)
        self.call("ExitPlanMode", "User has approved your plan.", {"plan": PLAN + addition})
        command = f"git commit -m \"$(cat <<'EOF'\n{MESSAGE}{addition}\n\nCo-Authored-By: A <a@example.com>\nEOF\n)\""
        self.call("Bash", "[main 1a2b3c4] Page by cursor", command=command)
        self.compact(SUMMARY + addition)
        self.hook("StopFailure", error="rate_limit", last_assistant_message=LIMIT + addition)
        self.write("assistant", LIMIT + addition, isApiErrorMessage=True, error="rate_limit")
        return self

    def fill(self):
        return self.inside.services.turn_logs.refresh(self.stored())

    def stored(self):
        return self.inside.store.session(self.inside.events("c1")[0].project, "c1")


def kept(inside, *kinds, session="c1"):
    events = [each for each in apply_amendments(inside.events(session)) if each.kind in (kinds or NEW_KINDS)]
    return [(each.kind, each.title or each.commit or each.outcome, each.text) for each in events]


ALL = [
    (Kind.PLAN, Outcome.OK, PLAN),
    (Kind.COMMIT, "1a2b3c4 Page by cursor", MESSAGE),
    (Kind.SUMMARY, Outcome.OK, SUMMARY),
    (Kind.ERROR, "rate limit", LIMIT),
]


@pytest.mark.parametrize("hooks", [True, False])
def test_hooks_and_import_keep_the_same_and_double_nothing(inside, hooks):
    claude = Claude(inside, hooks=hooks).work()
    assert kept(inside) == (ALL if hooks else [])
    take(inside, claude.path)
    claude.prompt("Go on.")
    claude.fill()
    take(inside, claude.path)
    assert kept(inside) == ALL
    assert len(inside.store.commit_events("1a2b3c4")) == 1
    assert [result.type for result in inside.search("invoices", type="plan,summary,commit,error")] == ["plan"]


@pytest.mark.parametrize(
    ("kind", "record", "hook"),
    [
        (Kind.REPLY, {"type": "assistant"}, "Stop"),
        (Kind.ERROR, {"type": "assistant", "isApiErrorMessage": True}, "StopFailure"),
    ],
)
def test_a_hook_that_comes_after_the_transcript_was_read_doubles_nothing(inside, kind, record, hook):
    claude = Claude(inside)
    for turn in ("p1", "p2"):
        claude.prompt(f"{TASK} {turn}")
        claude.write(content="Offsets skip rows.", **record)
        claude.fill()
        claude.hook(hook, prompt_id=turn, last_assistant_message="Offsets skip rows.")
    take(inside, claude.path)
    assert [text for _, _, text in kept(inside, kind)] == ["Offsets skip rows."] * 2


def test_importing_adds_them_to_a_session_that_was_stored_without(inside, monkeypatch):
    with monkeypatch.context() as earlier_version:
        earlier_version.setattr("afterword.capture.events._written_event", lambda *_: None)
        claude = Claude(inside).work()
    calls = kept(inside, Kind.TOOL)
    assert not kept(inside)
    take(inside, claude.path)
    assert (sorted(kept(inside)), kept(inside, Kind.TOOL)) == (sorted(ALL), calls)


@pytest.mark.parametrize("hooks", [True, False])
def test_they_are_redacted_and_purged(inside, hooks):
    token, name, word = "ghp_" + "a1B2c3D4e5F6" * 3, "Quillon-Vantablack-77", "zanzibar-wombat-19"
    claude = Claude(inside, hooks=hooks)
    claude.prompt(f"The customer is <private>{name}</private>.")
    take(inside, claude.work(f" {token} {name} {word}").path)
    assert [word in text for _, _, text in kept(inside)] == [True] * 4
    inside.do(purge, what="secret", secrets=[word])
    assert not [each for each in (token, name, word) if each.encode() in inside.stored()]


def test_a_summary_of_a_session_with_capture_off_for_a_turn_is_not_stored(inside):
    claude = Claude(inside)
    claude.player.options = {"capture": False}
    claude.prompt("Look into the layoffs.")
    claude.player.options = {}
    claude.work().fill()
    take(inside, claude.path)
    assert [kind for kind, _, _ in kept(inside)] == [Kind.PLAN, Kind.COMMIT, Kind.ERROR]


def test_a_summary_that_covers_a_pause_is_not_imported(inside):
    claude, start = Claude(inside, hooks=False), now()
    claude.prompt("Look into the layoffs.")
    inside.store.commit([Pause(id="p", start=start, end=now())], SERVER)
    take(inside, claude.work().path)
    assert [kind for kind, _, _ in kept(inside)] == [Kind.PLAN, Kind.COMMIT, Kind.ERROR]


def test_a_summary_of_what_may_be_a_fork_of_such_a_session_is_not_stored(inside):
    inside.session("parent", capture=False).prompt("Look into the layoffs.")
    for id, source in (("fork", "resume"), ("other", "startup")):
        session = inside.session(id)
        session.start(source)
        session.prompt(TASK)
        session.send("PostCompact", compact_summary=SUMMARY)
    assert (kept(inside, session="fork"), len(kept(inside, session="other"))) == ([], 1)


def test_a_plan_is_declined_only_if_the_user_said_so(inside):
    claude = Claude(inside, hooks=False)
    claude.prompt(TASK)
    reason = "Keep offsets.\n" * 300 + "Really."
    claude.call(
        "ExitPlanMode", f"{REFUSED} To tell you how to proceed, the user said:\n{reason}", refused=True, plan="A"
    )
    claude.call("ExitPlanMode", REFUSED, refused=True, plan="B")
    claude.ask("ExitPlanMode", plan="C")
    take(inside, claude.path)
    assert [plan[1:] for plan in kept(inside)] == [("declined", "A"), ("unknown", "B"), ("unknown", "C")]
    calls = [(each.outcome, each.text) for each in inside.events("c1") if each.kind is Kind.TOOL]
    assert calls == [("declined", reason), ("unknown", "")]


def test_of_a_rewound_turn_only_the_commit_stays(inside):
    claude = Claude(inside, hooks=False).work()
    claude.prompt("Sort the orders by date.", parentUuid="u0")
    take(inside, claude.path)
    assert kept(inside) == ALL[1:2]


def test_the_history_file_says_what_each_is(inside):
    claude = Claude(inside).work()
    private = inside.services.private_values.of(claude.stored().owner)
    history = history_text([(claude.stored(), inside.events("c1"))], private)
    for shown in ("## Plan (approved)\n    # Paging", "## Commit message\n    Page by", "go on\n    rate limit"):
        assert shown in history


QUESTIONS = [{"question": f"{word} {'really ' * 60}so?", "header": word} for word in ("Which", "When", "Why")]
ASKED = "\n".join(f"{number}. {each['question']}" for number, each in enumerate(QUESTIONS, 1))
TYPED = "Because " + "rows get skipped, " * 60 + "badly."
ANSWERS = f"1. Cursor\n   for now\n3. {TYPED}"


@pytest.mark.parametrize(
    ("agent", "hook", "fields"),
    [
        (
            "claude-code",
            "PostToolUse",
            {
                "tool_name": "AskUserQuestion",
                "tool_response": {
                    "answers": {QUESTIONS[2]["question"]: TYPED, QUESTIONS[0]["question"]: "Cursor"},
                    "annotations": {QUESTIONS[0]["question"]: {"notes": "for now"}},
                },
            },
        ),
        (
            "gemini",
            "AfterTool",
            {
                "tool_name": "ask_user",
                "tool_response": {"llmContent": json.dumps({"answers": {"0": "Cursor\nfor now", "2": TYPED}})},
            },
        ),
        (
            "qwen",
            "PostToolUse",
            {
                "tool_name": "ask_user_question",
                "tool_response": {
                    "llmContent": "User has provided the following answers:\n\n"
                    f"**Which**: Cursor\nfor now\n**Why**: {TYPED}"
                },
            },
        ),
        ("opencode", "tool", {"tool": "question", "answers": [["Cursor\nfor now"], [], [TYPED]]}),
    ],
)
def test_each_answer_stays_whole_and_with_its_question(inside, agent, hook, fields):
    arguments = {"questions": QUESTIONS}
    shared = {"session_id": "s", "session": "s", "cwd": str(inside.repo), "tool_input": arguments, "args": arguments}
    inside.hook(agent, hook, shared | fields)
    assert kept(inside, Kind.TOOL, session="s") == [(Kind.TOOL, ASKED, ANSWERS)]


def test_a_password_among_several_answers_is_redacted(inside):
    answers = {QUESTIONS[0]["question"]: "xK9#mQ2vL8pw", QUESTIONS[2]["question"]: TYPED}
    inside.session("s").tool("AskUserQuestion", {"answers": answers}, questions=QUESTIONS)
    assert inside.events("s")[0].text == f"1. [redacted secret]\n3. {TYPED}"


def test_text_in_mid_turn_is_stored_from_all_of_a_long_session_which_is_read_once(inside, monkeypatch):
    claude = Claude(inside)
    claude.prompt(TASK)
    said = []
    for round in range(2):
        for step in range(3):
            said.append(f"Finding {round}.{step}")
            claude.say(said[-1])
            claude.write("progress", "x" * TAIL_BYTES)
        claude.fill()
    inside.reopen()
    read, parse = [], gap_filler.parse_record
    monkeypatch.setattr(gap_filler, "parse_record", lambda line: read.append(len(line)) or parse(line))
    claude.say("The last one")
    claude.fill()
    replies = [each for each in inside.events("c1") if each.kind is Kind.REPLY]
    assert [each.text for each in replies if each.is_mid_turn] == [*said, "The last one"]
    assert 0 < sum(read) < 2 * TAIL_BYTES


def test_catching_up_reads_only_the_last_of_the_stored_events(inside, monkeypatch):
    monkeypatch.setattr(gap_filler, "_FIRST_PAGE", 4)
    monkeypatch.setattr(gap_filler, "_CLOCK_MARGIN", timedelta())
    claude = Claude(inside)
    claude.prompt(TASK)
    for step in range(30):
        claude.say(f"Finding {step}")
    claude.write("progress", "x" * TAIL_BYTES)
    claude.fill()
    claude.say("The last one")
    counts, events = [], type(inside.store.unrestricted).events

    def counted(*arguments, **options):
        counts.append(len(found := events(*arguments, **options)))
        return found

    session = claude.stored()
    monkeypatch.setattr(type(inside.store.unrestricted), "events", counted)
    inside.services.turn_logs.refresh(session)
    assert counts == [4]
    assert inside.events("c1")[-1].text == "The last one"


def test_a_long_turn_with_capture_off_stays_out_when_its_prompt_is_far_behind(inside):
    claude = Claude(inside)
    claude.prompt(TASK)
    claude.player.options = {"capture": False}
    claude.prompt("Look into the layoffs.")
    for _ in range(2):
        claude.write("progress", "x" * 2 * TAIL_BYTES)
        claude.say("Ten people go.")
        claude.fill()
    assert not kept(inside, Kind.REPLY)


def lines(path, *records):
    path.write_text("".join(json.dumps({"timestamp": now().isoformat(), **each}) + "\n" for each in records))


def test_gemini_keeps_an_unfinished_turns_text_once_and_its_summary_and_error(inside):
    path = inside.repo.parent / "session.jsonl"
    shared = {"session_id": "g", "cwd": str(inside.repo), "transcript_path": str(path)}
    inside.hook("gemini", "SessionStart", {**shared, "source": "startup"})
    inside.hook("gemini", "BeforeAgent", {**shared, "prompt": TASK})
    lines(
        path,
        {"sessionId": "g", "projectHash": "h"},
        {"id": "1", "type": "user", "content": TASK},
        {"id": "2", "type": "gemini", "content": "Offsets skip rows."},
        {"id": "3", "type": "user", "content": [{"text": f"<state_snapshot>{SUMMARY}</state_snapshot>"}]},
        {"id": "4", "type": "error", "content": "Unknown command: /x"},
        {"id": "5", "type": "error", "content": "[API Error: 429]"},
    )
    inside.services.turn_logs.refresh(inside.store.session(inside.events("g")[0].project, "g"))
    inside.hook("gemini", "AfterAgent", {**shared, "prompt_response": "Offsets skip rows. Fixed."})
    inside.hook("gemini", "BeforeAgent", {**shared, "prompt": "Go on."})
    assert [text for _, _, text in kept(inside, Kind.REPLY, session="g")] == ["Offsets skip rows.", "Fixed."]
    assert kept(inside, session="g") == [ALL[2], (Kind.ERROR, "rate limit", "[API Error: 429]")]


@pytest.mark.parametrize(
    ("verdict", "outcome", "reason"),
    [
        ("Plan approved.\n\nThe approved implementation plan", Outcome.OK, None),
        ("Plan rejected. User feedback: Keep offsets.\n\nThe plan", Outcome.DECLINED, "Keep offsets."),
    ],
)
def test_gemini_has_its_plan_in_a_file(inside, verdict, outcome, reason):
    file = inside.repo.parent / "plans/paging.md"
    file.parent.mkdir()
    file.write_text(PLAN)
    response = {"llmContent": f"{verdict} is stored at: {file}\nGo on."}
    payload = {"session_id": "g", "cwd": str(inside.repo), "tool_name": "exit_plan_mode", "tool_response": response}
    inside.hook("gemini", "AfterTool", payload)
    assert kept(inside, session="g") == [(Kind.PLAN, outcome, PLAN)]
    assert reason is None or inside.events("g")[0].text == reason


@pytest.mark.parametrize(
    ("agent", "hook", "name", "output", "outcome"),
    [
        ("qwen", "PostToolUse", "exit_plan_mode", "User has approved your plan.", Outcome.OK),
        ("qwen", "PostToolUse", "exit_plan_mode", "Plan execution was not approved.", Outcome.DECLINED),
        ("droid", "PostToolUse", "ExitSpecMode", "", Outcome.OK),
        ("cursor", "postToolUse", "CreatePlan", "", Outcome.UNKNOWN),
    ],
)
def test_other_agents_plans_are_kept(inside, agent, hook, name, output, outcome):
    call = {"tool_name": name, "tool_input": {"plan": PLAN}, "tool_response": {"llmContent": output}}
    inside.hook(agent, hook, {"session_id": "s", "cwd": str(inside.repo), **call})
    assert kept(inside, session="s") == [(Kind.PLAN, outcome, PLAN)]


def test_copilots_transcript_has_its_plan_answer_summary_and_error(inside, monkeypatch):
    monkeypatch.setenv("COPILOT_HOME", str(inside.repo.parent))
    folder = inside.repo.parent / "session-state/p"
    folder.mkdir(parents=True)
    (folder / "plan.md").write_text(PLAN)
    records = [("session.start", {"sessionId": "p", "context": {"cwd": str(inside.repo)}})]
    for name, arguments, output in (
        ("ask_user", {"question": "Which?"}, "User responded: Cursors"),
        ("exit_plan_mode", {"summary": "Paging"}, "Plan approved! Exited plan mode."),
        ("sql", {"query": "INSERT INTO todos (id, title) VALUES ('a', 'Add a cursor')"}, "1 row"),
    ):
        records.append(("tool.execution_start", {"toolCallId": name, "toolName": name, "arguments": arguments}))
        records.append(("tool.execution_complete", {"toolCallId": name, "result": {"content": output}}))
    records.append(("session.compaction_complete", {"summaryContent": SUMMARY}))
    records.append(("session.error", {"errorType": "rate_limit", "message": LIMIT}))
    lines(folder / "events.jsonl", *({"id": str(n), "type": t, "data": d} for n, (t, d) in enumerate(records)))
    take(inside, folder / "events.jsonl")
    assert kept(inside, session="p") == [ALL[0], *ALL[2:]]
    question, _, todos = (each for each in inside.events("p") if each.kind is Kind.TOOL)
    assert (question.title, question.text) == ("Which?", "Cursors")
    assert (todos.action, todos.plan) == (Action.PLAN_STEP, (Step("Add a cursor", key="a"),))


def test_copilots_todos_are_read_from_its_sql():
    query = """-- The user's todos
        INSERT INTO todos (id, title, description, status) VALUES
          ('a', 'Fix the user''s list; (all, of it)', lower('X'), 'in_progress'), ('b', 'Test', '', 'pending');
        INSERT INTO todo_deps (todo_id, depends_on) VALUES ('b', 'a');
        UPDATE todos SET updated_at = datetime('now'), status = 'done' WHERE id IN ('a', 'b');
        UPDATE todos SET title = 'status = ''done''' WHERE id = 'b';
        SELECT * FROM todos WHERE status = 'pending'"""
    assert list(todo_steps(query)) == [
        Step("Fix the user's list; (all, of it)", Progress.ACTIVE, "a"),
        Step("Test", Progress.PENDING, "b"),
        Step("", Progress.DONE, "a"),
        Step("", Progress.DONE, "b"),
    ]


def test_opencodes_summary_and_error_are_the_same_by_hook_and_by_import(inside):
    error = {"name": "APIError", "data": {"message": LIMIT, "statusCode": 429}}
    shared = {"session": "ses_1", "cwd": str(inside.repo)}
    inside.hook("opencode", "summary", {**shared, "id": "prt_1", "text": SUMMARY})
    inside.hook("opencode", "error", {**shared, "id": "msg_2", "error": error})
    inside.hook("opencode", "error", {**shared, "id": "msg_3", "error": {"name": "MessageAbortedError"}})
    assert kept(inside, session="ses_1") == ALL[2:]
    messages = [
        {"info": {"id": "msg_1", "role": "assistant", "summary": True}, "parts": [{"type": "text", "text": SUMMARY}]},
        {"info": {"id": "msg_2", "role": "assistant", "error": error}},
    ]
    path = inside.repo.parent / "export.json"
    path.write_text(json.dumps({"info": {"id": "ses_1", "directory": str(inside.repo)}, "messages": messages}))
    assert (take(inside, path).known, kept(inside, session="ses_1")) == (2, ALL[2:])
