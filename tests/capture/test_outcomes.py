"""A command has passed only on evidence. The agents' wordings are those of the versions in rig/."""

import json
from datetime import timedelta

import pytest

from afterword.agents import AGENTS
from afterword.agents.payload import Payload
from afterword.capture.outcomes import command_outcome
from afterword.model.event import Action, Kind, RawEvent, now

from tests.helpers.inside import section

PASSED, FAILED = "3 passed in 0.12s", "FAILED test_a.py::test_half - assert 1 == 2\n1 failed, 2 passed in 0.12s"
DOTS = "collected 3 items\n\ntest_a.py .."
GO_OK = "ok  \tshop/cart\t0.01s\n"


@pytest.mark.parametrize(
    ("command", "output", "outcome"),
    [
        ("pytest", DOTS, "ok"),
        pytest.param("cp a b && " * 63 + "pytest", DOTS, "ok", id="the most steps"),
        pytest.param("cp a b && " * 64 + "pytest", DOTS, "unknown", id="too many steps"),
        pytest.param("pytest && " * 9 + "pytest", PASSED, "ok", id="the most checks"),
        pytest.param("pytest && " * 10 + "pytest", PASSED, "unknown", id="too many checks"),
        pytest.param("pytest | head -1; " * 300, FAILED, "failed", id="too many checks, and a failure"),
        ("cd api && pytest && echo done", "done", "ok"),
        ("pytest $(git ls-files '*_test.py')", DOTS, "ok"),
        ("set -o pipefail; pytest | tail -1", "", "ok"),
        ("set -e\npytest\necho done", "done", "ok"),
        ("pytest | tail -1", f"\x1b[32m{PASSED}\x1b[0m", "ok"),
        ("pytest > log; tail log", PASSED, "ok"),
        ('pytest > log; echo "exit $?"', "exit 0", "ok"),
        ("timeout 60 pytest | tail", PASSED, "ok"),
        ("go test ./... | head -20", GO_OK + "?   \tshop/cmd\t[no test files]", "ok"),
        ("npm run lint 2>&1 | head -20", "> shop@1 lint\n> eslint .\n", "ok"),
        ("npm start & sleep 2; pytest", DOTS, "ok"),
        ("pytest || true", FAILED, "failed"),
        ("pytest; ruff check", f"{FAILED}\nAll checks passed!", "failed"),
        ("bash -c 'pytest || true'", FAILED, "failed"),
        ('pytest > log; echo "exit $?"', "exit 1", "failed"),
        ("bun test | tail -3", " 2 pass\n 1 fail\nRan 3 tests", "failed"),
        (f"cat > a.py <<EOF\n{'x = 1' * 2000}\nEOF\npytest | tail", FAILED, "failed"),
        ("pytest &", "", "unknown"),
        ("nohup pytest > log 2>&1 &", "", "unknown"),
        ("npm start &", "", "unknown"),
        ("pytest || true", DOTS, "unknown"),
        ("pytest >/dev/null; echo done", "done", "unknown"),
        ("mypy . >/dev/null 2>&1 || true", "", "unknown"),
        ("(pytest && echo fine) | cat", DOTS, "unknown"),
        ("echo $(pytest)", "", "unknown"),
        ('pytest | tail -1; echo "exit $?"', "exit 0", "unknown"),
        ("timeout 5 pytest | tail", DOTS, "unknown"),
        ("timeout -s INT -k 1 5 pytest | tail", "!!! KeyboardInterrupt !!!\n2 passed in 5.01s", "unknown"),
        ("timeout 5 go test ./... | tail", GO_OK, "unknown"),
        ("timeout 5 tsc | head", "", "unknown"),
        ("pytest -v | head -2", "a.py::one PASSED\na.py::two PASSED", "unknown"),
        ("go test ./... | head -2", GO_OK * 2, "unknown"),
        ("go test ./... | grep ok", GO_OK, "unknown"),
        ("pytest > log; ruff check", "All checks passed!", "unknown"),
        ("mypy . > log; pytest", PASSED, "unknown"),
        ("npm test", "Tests: 1 failed, 2 passed, 3 total", "unknown"),
        ("pytest | tail", "no tests ran in 0.01s", "unknown"),
        ("pytest", "=== 3 skipped in 0.01s ===", "unknown"),
        ("python -m unittest", "Ran 0 tests in 0.000s\n\nOK", "unknown"),
        ("go test -run Nothing ./...", "ok  \tshop/cart\t0.01s [no tests to run]", "unknown"),
        ("cargo test nothing", "running 0 tests\ntest result: ok. 0 passed; 0 failed; 3 filtered out", "unknown"),
        ("jest --passWithNoTests", "No tests found, exiting with code 0", "unknown"),
    ],
    ids=lambda value: value[:40],
)
def test_a_line_that_exits_0(command, output, outcome):
    raw = RawEvent(kind=Kind.TOOL, action=Action.COMMAND, subject=command, text=output, exit_code=0)

    assert command_outcome(raw) == outcome


def claude(response, **arguments):
    return (
        "claude-code",
        "PostToolUse",
        {"tool_name": "Bash", "tool_input": TEST | arguments, "tool_response": response},
    )


def gemini(text, tool="run_shell_command", agent="gemini", hook="AfterTool"):
    return agent, hook, {"tool_name": tool, "tool_input": TEST, "tool_response": {"llmContent": text}}


def copilot(text, tool="bash", **arguments):
    result = {"resultType": "success", "textResultForLlm": text}
    return "copilot", "postToolUse", {"toolName": tool, "toolArgs": arguments or TEST, "toolResult": result}


def plugin(agent, tool, output, **fields):
    return agent, "tool", {"tool": tool, "args": TEST, "output": output, **fields}


def hermes(tool, arguments, **result):
    extra = {"result": json.dumps(result), "status": "ok"}
    return "hermes", "post_tool_call", {"tool_name": tool, "tool_input": arguments, "extra": extra}


def other(agent, tool, response, hook="PostToolUse"):
    return agent, hook, {"tool_name": tool, "tool_input": TEST, "tool_response": response}


TEST = {"command": "pytest"}
COPILOT_WAITS = f"{DOTS}\n<command with shellId: 2 is still running after 30 seconds. Use stop_bash to stop it.>"
UNFINISHED = [
    claude({"stdout": "", "backgroundTaskId": "b1", "timedOutAfterMs": 2000}),
    claude({"stdout": DOTS, "interrupted": True}),
    claude({"stdout": "2 passed", "persistedOutputPath": "/gone/tool-results/a.txt"}, command="pytest | cat"),
    claude({"stdout": PASSED, "hiddenRunFailure": "tests"}, command="pytest | cat"),
    ("claude-code", "PostToolUseFailure", {"tool_name": "Bash", "tool_input": TEST, "error": "Exit code 137\nKilled"}),
    gemini(f"Command was automatically cancelled because it exceeded the timeout of 5.0 minutes.\n{DOTS}"),
    gemini("Command was cancelled by user before it could complete. There was no output before it was cancelled."),
    gemini("Command moved to background (PID: 7). Output hidden. Press Ctrl+B to view."),
    gemini(f"Output: {DOTS}\nSignal: 9\nProcess Group PGID: 7"),
    gemini("Background shell started.\nid: bg_1", agent="qwen", hook="PostToolUse"),
    copilot(COPILOT_WAITS),
    copilot("<command started in detached background with shellId: 1>"),
    copilot(
        "Output too large to read at once (148 KB).\n2 passed\n<shellId: 3 completed with exit code 0>",
        command="pytest | cat",
    ),
    plugin("opencode", "bash", "<shell_metadata>\nshell tool terminated command after exceeding timeout 2000 ms."),
    plugin("kilo", "bash", f"{DOTS}\n\n<shell_metadata>\nUser aborted the command\n</shell_metadata>"),
    plugin("pi", "bash", f"{DOTS}\n\nCommand timed out after 1 seconds", failed=True),
    plugin("amp", "Bash", {"output": DOTS}),
    plugin("openclaw", "exec", {"content": "Command still running (session a).", "details": {"status": "running"}}),
    plugin("cline", "run_commands", [{"query": "pytest", "error": "Command failed: Command timed out after 30000ms"}]),
    hermes("terminal", TEST, output="Background process started", session_id="proc_1", exit_code=0),
    hermes("terminal", TEST, output="[Command timed out after 1s]", exit_code=124),
    other("codex", "Bash", DOTS),
    other("droid", "Execute", f"Command timed out after 1 seconds.\n\nPartial output before timeout:\n{DOTS}"),
    other("droid", "Execute", "Background process started (PID: 7)\nStatus: Running in background"),
    other("vscode", "run_in_terminal", "Command is running in terminal with ID=1"),
    other("kiro", "shell", DOTS),
    ("cursor", "postToolUse", {"tool_name": "Shell", "tool_input": TEST, "tool_output": DOTS}),
]


def deliver(inside, agent, hook, payload, **fields):
    ids = dict.fromkeys(("session_id", "sessionId", "session"), "one")
    stamp = next(inside.numbers)
    inside.hook(agent, hook, {**ids, "cwd": str(inside.repo), "timestamp": stamp, **payload, **fields})


def leave_a_task(inside):
    session = inside.session("one")
    session.leave_a_task()
    session.edit("export.py")
    return session


def failing(inside):
    return section(inside.brief(), "Still failing")


@pytest.mark.parametrize("call", UNFINISHED, ids=lambda call: call[0])
def test_a_run_that_did_not_finish_leaves_the_earlier_failure(inside, call):
    leave_a_task(inside)

    deliver(inside, *call)

    assert inside.events("one")[-1].command.startswith("pytest")
    assert "test_quotes" in failing(inside)
    assert "Passing" not in inside.brief()


@pytest.mark.contract
def test_nothing_is_learned_from_a_run_without_a_result(inside):
    agent = inside.session("one")
    agent.prompt("Run the tests")
    agent.send("PostToolUseFailure", tool_name="Bash", tool_input=TEST, error="Exit code 143\nCommand timed out")
    agent.passes("pytest -n 4", PASSED)
    agent.fails("npm test", "sh: npm: command not found")
    agent.tool("Bash", {"backgroundTaskId": "b1"}, command="pnpm test")
    agent.passes("yarn test | head -1", "RUNS a.test.js")
    inside.consolidate()

    assert inside.learned("lesson") == []
    [page] = inside.learned("session")
    assert section(page.text, "Passing since the last edit") == f"- `pytest -n 4` ({PASSED})"


def test_an_edit_and_a_commit_count_though_the_tests_beside_them_have_no_result(inside):
    agent = inside.session("one")
    agent.prompt("Fix the export")
    agent.passes("pytest", PASSED)
    agent.passes("sed -i s/a/b/ app.py; pytest | head -1; git commit -am Fix", "collected 3\n[main abc1234] Fix")

    assert "Passing" not in inside.brief()
    assert "abc1234" in section(inside.brief(), "Commits")


@pytest.mark.parametrize(
    ("command", "output", "is_settled"),
    [
        ("python repro.py | tail", "Saved", True),
        ("python repro.py || true", "KeyError: 'walrus'", False),
        ("timeout 5 python repro.py | tail", "", False),
        ("python repro.py > log; echo done", "done", False),
    ],
)
def test_a_script_whose_exit_code_is_hidden(inside, command, output, is_settled):
    agent = inside.session("one")
    agent.prompt("Fix the export")
    agent.fails("python repro.py", "KeyError: 'walrus'")
    agent.passes(command, output)

    assert (failing(inside) == "") is is_settled


@pytest.mark.parametrize(
    ("folder", "end", "outcome"),
    [("tool-results", FAILED, "failed"), ("tool-results", PASSED, "ok"), ("elsewhere", PASSED, "unknown")],
)
def test_the_end_of_a_long_output_is_read_from_claude_codes_file(inside, tmp_path, folder, end, outcome):
    (tmp_path / folder).mkdir()
    (saved := tmp_path / folder / "out.txt").write_text(f"{DOTS}\n" * 2000 + end)

    deliver(inside, *claude({"stdout": DOTS, "persistedOutputPath": str(saved)}, command="pytest -v | cat"))

    [event] = inside.events("one")
    assert (event.outcome, event.text.endswith(end)) == (outcome, folder == "tool-results")


def jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(path)


def claude_call(id, name, arguments, result):
    call = {"type": "tool_use", "id": id, "name": name, "input": arguments}
    return [
        {"type": "assistant", "message": {"content": [call]}},
        {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": id, "content": result}]}},
    ]


def notification(code, file=""):
    return (
        f"<task-notification>\n<task-id>b1</task-id>\n<tool-use-id>t1</tool-use-id>\n<output-file>{file}</output-file>\n"
        f'<summary>Background command "Test" completed (exit code {code})</summary>\n</task-notification>\n'
        f"Read the output file to retrieve the result: {file}"
    )


STARTED = claude_call("t1", "Bash", TEST, "Command running in background with ID: b1. Output is being written to: x")


@pytest.mark.contract
@pytest.mark.parametrize(
    ("code", "is_edited_meanwhile", "expected"), [(0, False, ""), (0, True, "test_quotes"), (1, False, "test_half")]
)
def test_claude_codes_notification_gives_the_result(inside, tmp_path, code, is_edited_meanwhile, expected):
    (tmp_path / "tasks").mkdir()
    (output := tmp_path / "tasks/b1.output").write_text(FAILED if code else PASSED)
    place = {"sessionId": "one", "cwd": str(inside.repo), "timestamp": (now() - timedelta(hours=1)).isoformat()}
    transcript = jsonl(tmp_path / "one.jsonl", [record | place for record in STARTED])
    agent = leave_a_task(inside)
    deliver(inside, *claude({"backgroundTaskId": "b1"}), tool_use_id="t1")
    if is_edited_meanwhile:
        agent.edit("export.py")

    agent.send("UserPromptSubmit", prompt=notification(code, output), transcript_path=transcript)

    assert expected in failing(inside) if expected else not failing(inside)
    assert ("Passing" in inside.brief()) is (not expected)
    assert "output file" not in inside.brief()


def test_a_notification_of_a_command_that_ended_within_its_call_is_no_second_run(inside, tmp_path):
    records = claude_call("t1", "Bash", TEST, f"Exit code 1\n{FAILED}")
    records[1]["message"]["content"][0]["is_error"] = True
    transcript = jsonl(
        tmp_path / "one.jsonl", [each | {"sessionId": "one", "cwd": str(inside.repo)} for each in records]
    )
    failure = {"tool_name": "Bash", "tool_input": TEST, "error": f"Exit code 1\n{FAILED}", "tool_use_id": "t1"}
    deliver(inside, "claude-code", "PostToolUseFailure", failure)

    deliver(inside, "claude-code", "UserPromptSubmit", {"prompt": notification(1), "transcript_path": transcript})

    assert [(each.command, each.outcome) for each in inside.events("one")] == [("pytest", "failed")]


@pytest.mark.parametrize("python", ["python3 -B", ".venv/bin/python3.12", "python -X dev -Werror -u"])
def test_a_module_is_the_same_check_whatever_pythons_options(inside, python):
    agent = leave_a_task(inside)

    agent.passes(f"{python} -m pytest", PASSED)

    assert not failing(inside)


def test_a_late_pass_does_not_undo_a_newer_failure(inside):
    deliver(inside, *hermes("terminal", TEST, session_id="p1", exit_code=0))
    leave_a_task(inside)

    deliver(inside, *hermes("process", {"session_id": "p1"}, status="exited", command="pytest", exit_code=0))

    assert "test_quotes" in failing(inside)


def commands(agent, records):
    events = AGENTS[agent].read_transcript(map(Payload, records))
    return [(each.subject, command_outcome(each)) for each in events if each.action is Action.COMMAND]


@pytest.mark.parametrize(
    "ending",
    [
        [{"type": "user", "message": {"content": notification(1)}}],
        [{"type": "attachment", "attachment": {"type": "queued_command", "prompt": notification(1)}}],
        [
            *claude_call("t2", "TaskOutput", {"task_id": "b1"}, f"<exit_code>1</exit_code><output>{FAILED}</output>"),
            {"type": "user", "message": {"content": notification(1)}},
        ],
    ],
)
def test_claude_codes_transcript_gives_the_result_once(ending):
    assert commands("claude-code", STARTED + ending) == [("pytest", "unknown"), ("pytest", "failed")]


COPILOT_STARTED = [
    {"type": "tool.execution_start", "data": {"toolCallId": "c1", "toolName": "bash", "arguments": TEST}},
    {"id": "e1", "type": "tool.execution_complete", "data": {"toolCallId": "c1", "result": {"content": COPILOT_WAITS}}},
]
COPILOT_NOTICE = {"type": "system.notification", "data": {"kind": {"shellId": "2", "exitCode": 1}}}


@pytest.mark.parametrize("is_read", [True, False])
def test_copilots_later_result_is_taken_once(inside, tmp_path, is_read):
    transcript = jsonl(tmp_path / "events.jsonl", [*COPILOT_STARTED, COPILOT_NOTICE])
    deliver(inside, *copilot(COPILOT_WAITS))
    if is_read:
        ended = copilot(f"{FAILED}\n<shellId: 2 completed with exit code 1>", "read_bash", shellId="2")
        deliver(inside, *ended, transcriptPath=transcript)
    deliver(inside, "copilot", "agentStop", {}, transcriptPath=transcript)

    _, ended = (event for event in inside.events("one") if event.command)
    assert (ended.outcome, ended.text) == ("failed", FAILED if is_read else "")
    assert commands("copilot", [*COPILOT_STARTED, COPILOT_NOTICE]) == [("pytest", "unknown"), ("pytest", "failed")]


QWEN_NOTICE = "<task-notification><task-id>bg_1</task-id><kind>shell</kind><command>pytest</command>"


@pytest.mark.parametrize(
    "call",
    [
        gemini("- [PID 7] EXITED: `pytest` (Exit Code: 1)", "list_background_processes"),
        hermes("process", {"session_id": "p1"}, status="exited", command="pytest", exit_code=1, output=FAILED),
        plugin("openclaw", "process", {"details": {"aggregated": FAILED}}, exit=1, started={"id": "c1", "args": TEST}),
        ("qwen", "UserPromptSubmit", {"prompt": f"{QWEN_NOTICE}<exit-code>1</exit-code></task-notification>"}),
    ],
    ids=lambda call: call[0],
)
def test_other_agents_later_results(inside, call):
    deliver(inside, *call)

    assert [(each.command, each.outcome) for each in inside.events("one") if each.command] == [("pytest", "failed")]


def test_codexs_long_run_proves_nothing_about_an_edit_made_meanwhile():
    def completed(item, started, ended):
        times = {"started_at_ms": started, "completed_at_ms": ended}
        return {"type": "event_msg", "payload": {"type": "item_completed", "item": item, **times}}

    run = {"type": "CommandExecution", "command": "pytest", "exit_code": 0}
    edit = completed({"type": "FileChange", "changes": {"a.py": {}}}, 2, 2)

    records = [edit, completed(run, 1, 3), completed(run, 4, 5)]
    assert commands("codex", records) == [("pytest", "unknown"), ("pytest", "ok")]


CARGO_OK = "test result: ok. 5 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.01s\n"
MAVEN_OK = "[INFO] Tests run: 12, Failures: 0, Errors: 0, Skipped: 0"
JEST_OK = "Tests:       5 passed, 5 total"


def after_a_failure(inside, failed, command, output):
    agent = inside.session("one")
    agent.prompt("Fix the export")
    agent.fails(failed, FAILED)
    agent.edit("export.py")
    agent.passes(command, output)


@pytest.mark.parametrize(
    ("failed", "command", "output"),
    [
        ("tox", "timeout 60 tox 2>&1 | tail -5", f"{PASSED}\npy312: commands[0]> pytest"),
        ("make test", "timeout 60 bash -c 'make test' | tail", PASSED),
        ("make check", "timeout 60 make check | tail", "All checks passed!\nmypy ."),
        ("pnpm -r test", "pnpm -r test 2>&1 | head -4", f"Scope: 3\na test$ jest\n{JEST_OK}\na test: Done"),
        ("npm test", "npm test > log; head -2 log", f"> jest\n{JEST_OK}"),
        ("pytest b", "pytest a | tail -1; timeout 5 pytest b | tail", PASSED),
        ("go test ./...", "go test ./... 2>&1 | tail -2", GO_OK * 2),
        ("cargo test", "cargo test --no-run", "Finished test profile"),
        ("mvn verify", "mvn verify -DskipTests", "[INFO] BUILD SUCCESS"),
        ("mvn package", "mvn package -Dmaven.test.skip=true", "[INFO] BUILD SUCCESS"),
        ("./gradlew build", "./gradlew build -x test", "BUILD SUCCESSFUL in 1s"),
        ("go test ./cart", "go test -c ./cart", ""),
        ("tox", "tox --notest", "congratulations :)"),
        ("make test", "make -n test", "pytest"),
        ("make test", "bash -c 'make test --dry-run'", "pytest"),
        ("ctest", "ctest -N", "Total Tests: 3"),
        ("pytest", "setsid -f pytest", ""),
        ("pytest", "screen -dm pytest", ""),
        ("cargo test", "cargo test | grep 'test result: ok'", CARGO_OK),
        ("cargo test", "cargo test | grep -m1 'test result'", CARGO_OK),
        ("cargo test", "cargo test | head -20 | grep 'test result'", CARGO_OK),
        ("go test ./...", "go test ./... | grep -v FAIL", GO_OK),
        ("go test ./...", "go test ./... | grep 'ok|FAIL'", GO_OK),
        ("mocha", "mocha | grep passing", "  5 passing (9ms)"),
        ("jest", "jest | grep Tests:", JEST_OK),
        ("pytest", "pytest | grep -oE '[0-9]+ passed.*'", PASSED),
        ("pytest", "pytest | grep -E '('", PASSED),
        ("mvn test", "mvn test | grep 'Tests run'", f"{MAVEN_OK}\n[ERROR] Tests run: 2, Failures: 0, Errors: 1"),
        ("dotnet test", "dotnet test | tail", "Passed!  - Failed: 0, Passed: 2\nFailed!  - Failed: 1, Passed: 2"),
        ("swift test", "swift test", "Executed 0 tests, with 0 failures (0 unexpected)"),
    ],
    ids=lambda value: value[:40],
)
def test_a_run_that_proves_nothing_leaves_the_failure(inside, failed, command, output):
    after_a_failure(inside, failed, command, output)

    assert failing(inside)
    assert "Passing" not in inside.brief()


@pytest.mark.parametrize(
    ("failed", "command", "output"),
    [
        ("cargo test", "cargo test 2>&1 | grep 'test result'", CARGO_OK + CARGO_OK.replace("5 passed", "0 passed")),
        ("go test ./...", "go test ./... | grep -v 'no test files'", GO_OK),
        ("go test ./...", r"go test ./... | grep '^ok\|^FAIL' | head", GO_OK),
        ("mvn test", "mvn test | grep 'Tests run'", MAVEN_OK),
        ("mocha", "mocha | grep -E 'passing|failing'", "  5 passing (9ms)"),
        ("mocha", "mocha | grep -i -A 2 -e PASS -e FAIL", "  5 passing (9ms)"),
        ("pytest", "pytest | rg passed", PASSED),
        ("swift test", "swift test | tail", "Executed 12 tests, with 0 failures\nTest run with 0 tests passed"),
        ("swift test", "swift test | tail", "✔ Test run with 12 tests in 2 suites passed after 0.1 seconds."),
        ("dotnet test", "dotnet test | tail", "Test summary: total: 12, failed: 0, succeeded: 12, skipped: 0"),
        ("make test", "make test | tail", "All 12 tests passed"),
        ("npm test", "npm test > log 2>&1; tail -3 log", JEST_OK),
        ("tox", "timeout 60 tox | tail -2", "py312: OK\n  congratulations :) (9 seconds)"),
        ("pytest -n 4", "pytest -n 4", PASSED),
        ("pytest", "pytest -n auto --tb short", PASSED),
        ("pytest --maxfail 1", "pytest -n 4", PASSED),
        ("make test", "make -j4 --no-print-directory test", PASSED),
        ("mvn verify", "mvn verify -DskipTests=false", MAVEN_OK),
        ("cargo test --no-run", "cargo test --no-run", "Finished test profile"),
        ("cargo test --no-run", "cargo test", CARGO_OK),
    ],
    ids=lambda value: value[:40],
)
def test_a_pass_that_is_shown_clears_the_failure(inside, failed, command, output):
    after_a_failure(inside, failed, command, output)

    assert not failing(inside)


def test_skipping_the_tests_is_no_lesson(inside):
    agent = inside.session("one")
    agent.prompt("Build it")
    agent.fails("mvn package", "[ERROR] Could not start the test database")
    agent.passes("mvn package -DskipTests", "[INFO] BUILD SUCCESS")
    inside.consolidate()

    assert inside.learned("lesson") == []
