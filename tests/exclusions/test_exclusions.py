"""An excluded file stays out, however the pattern is typed and however the agent comes by the file."""

import json
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

from afterword.admin.ops import status
from afterword.agents import AGENTS
from afterword.agents.payload import Payload
from afterword.capture.events import to_event
from afterword.exclusions import command_paths
from afterword.exclusions.capture_rules import MAX_CHECKED_COMMAND
from afterword.model.event import Action, Kind, Outcome, RawEvent, now
from afterword.projects.checkout import examine_folder

from tests.helpers.machine import GIT_ENV, git, repository

SECRET = "walrus"


@pytest.fixture
def repo():
    (repo := Path.home() / "shop").mkdir()
    return repo


def write_rules(repo, **lists):
    lines = (f"{name} = {json.dumps(patterns)}" for name, patterns in lists.items())
    (repo / ".afterword.toml").write_text("\n".join(["[capture]", *lines]))


@pytest.mark.parametrize(
    "patterns",
    [
        *(["./data/Customers/"], ["data/customers"], ["/DATA/CUSTOMERS/"], [" customers/ "], ["data//./customers/"]),
        *(["REPO/data/Customers"], ["~/shop/data/customers/"], ["$HOME/shop/data/*/*.csv"], ["~/*/data/customers"]),
        *(["../shop/data/customers/"], ["data\\customers\\"], [".\\data\\customers\\*.csv"], ["*.{xlsx, CSV}"]),
        *(["{data,var}/{a,{b,customers}}/"], "customers/", "*.xlsx, *.csv", ["data/customers/[id]/"], ["#1 *"]),
        ["*e\u0301.csv"],
    ],
    ids=str,
)
def test_patterns_as_people_type_them(repo, patterns):
    write_rules(repo, exclude=json.loads(json.dumps(patterns).replace("REPO", str(repo))))
    rules = examine_folder(str(repo))[1]

    assert rules.forbids("data/Customers/[id]/#1 café.csv") or rules.forbids("data/Customers/café.csv")
    assert not rules.forbids("data/app.py")


@pytest.mark.parametrize("pattern", [".", "./", "~", "~/", "../", "/", "~/shop"])
def test_a_pattern_for_the_whole_folder(repo, pattern):
    write_rules(repo, exclude=[pattern])

    assert examine_folder(str(repo))[1].forbids("src/app.py")


def test_patterns_for_what_lies_outside_and_for_what_is_allowed(repo):
    write_rules(
        repo, exclude=["../billing/", "~/taxes/*.txt", "!./src/Test.PEM"], allow=["./src/", "~/shop/docs", "~/taxes"]
    )
    rules = examine_folder(str(repo))[1]

    assert all(
        map(
            rules.forbids,
            ["../billing/a.py", "~/.AWS/credentials", "~/taxes/a.txt", "notes.txt", "src/.ENV", "src/server.PEM"],
        )
    )
    assert not any(map(rules.forbids, ["src/a.py", "docs/a.md", "~/taxes/a.py", "src/test.pem"]))


def test_an_absolute_pattern_holds_in_a_linked_worktree(tmp_path):
    write_rules(main := repository(tmp_path / "shop"), exclude=[f"{main}/customers"])
    git(main, "worktree", "add", "-q", tmp_path / "linked")

    assert examine_folder(str(tmp_path / "linked"))[1].forbids("customers/a.txt")


@pytest.mark.parametrize(
    "pattern",
    ["*.{csv", "part{1..9}.csv", "$DATA/a", "C:\\data", "^data/.*\\.csv$", "*.(csv|xlsx)", "data\notes", "{a,b}" * 9],
)
def test_a_pattern_that_cannot_be_honoured_stops_capture_and_is_named(inside, pattern):
    write_rules(inside.repo, exclude=["fine/", pattern])

    inside.session("one").leave_a_task()

    assert inside.store.counts().events == 0
    [warning] = inside.do(status.status).warnings
    assert repr(pattern) in warning


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Each excluded file has a change that is not committed."""
    repo = repository(tmp_path_factory.mktemp("exclusions") / "shop")
    write_rules(repo, exclude=["config/prod.yml", "Client Data/", "*.csv"])
    names = ("config/prod.yml", "Client Data/zoë.txt", "sales-2024-01.csv")
    for content in (f"host: {SECRET}\n-- {SECRET}\n", f"host: {SECRET}2\n\n{SECRET}\n"):
        git(repo, "add", ".")
        git(repo, "commit", "-q", "--allow-empty", "-m", "Change")
        for name, text in [*((name, content) for name in names), ("app.py", f"host = {len(content)}\n")]:
            (repo / name).parent.mkdir(exist_ok=True)
            (repo / name).write_text(text)
    return repo


def captured(folder, raw):
    checkout, rules = examine_folder(str(folder))
    return to_event(
        raw, agent="codex", minted_id="1", at=now(), checkout=checkout, rules=rules, max_output_chars=100_000
    )


def run(folder, command, workdir=""):
    output = subprocess.run(["bash", "-c", command], cwd=folder / workdir, env=GIT_ENV, capture_output=True, text=True)
    assert SECRET in output.stdout
    call = {"action": Action.COMMAND, "subject": command, "text": output.stdout, "workdir": workdir}
    return captured(folder, RawEvent(kind=Kind.TOOL, session="one", folder=str(folder), **call))


@pytest.mark.parametrize(
    "command",
    [
        "cat */prod.yml",
        "cat con*/p???.[y]ml",
        "shopt -s globstar; cat **/*.yml",
        "cat config/{dev,prod}.yml",
        'cat "config"/prod.yml',
        "cat Client\\ Data/*",
        "D=config; F=$D/prod; cat ${F}.yml",
        "for name in dev prod; do cat config/$name.yml; done",
        'cat "$(git rev-parse --show-toplevel)/config/prod.yml"',
        'cat "$PWD"/config/prod.yml',
        "bash -c 'cat */prod.yml'",
        "git -C config show HEAD:./prod.yml",
        "pushd config; cat prod.yml",
        "cd config; git show HEAD:config/prod.yml",
        f": {'x ' * 5000}; cat config/prod.yml; : {'x ' * 5000}",
        "grep -rh host .",
        "grep -r host . | cut -d: -f2-",
        "find . -name 'prod*' -exec cat {} +",
        "git ls-files -z | xargs -0 cat",
        "git diff | tail -3",
        "git diff | grep '^[+-][^+-]'",
        f"git diff | grep -n {SECRET[:3]}",
        f"git diff | grep -e app.py -e {SECRET[:3]}",
        "git diff | cut -c2-",
        "git log -p | cat -n",
        "cat $(find . -name 'prod*')",
        "cat `find . -name 'prod*'`",
        "head \"$(find . -name 'prod*')\"",
        "f=$(find . -name 'prod*'); grep host $f",
        'git ls-files | while read f; do cat "$f"; done',
        "for f in $(git ls-files); do sed -n 1p $f; done",
        "env sh -c 'grep -rh host .'",
        'echo "found: $(grep -rh host .)"',
    ],
    ids=lambda command: command[:50],
)
def test_a_command_that_prints_an_excluded_file(shop, command):
    assert SECRET not in repr(run(shop, command))


@pytest.mark.parametrize(
    ("command", "workdir"),
    [
        ("grep -rn -A3 host .", ""),
        ("grep -r host ..", "config"),
        ("cd config && grep -r host . ../app.py", ""),
        ("git grep host HEAD", ""),
        ("git grep --heading -n host", ""),
        ("git diff", ""),
        ("git diff", "config"),
        ("git diff --no-prefix", ""),
        ("git diff --word-diff", ""),
        ("git diff | grep -v '^diff'", ""),
        ("git log -p", ""),
        ("diff -ruN -x .git /nowhere .", ""),
    ],
)
def test_a_search_or_a_diff_keeps_only_the_other_files(shop, command, workdir):
    text = run(shop, command, workdir).text

    assert SECRET not in text
    assert "host = " in text


def test_the_folder_that_a_command_was_given_counts(shop):
    assert run(shop, "cat prod.yml", "config") is None
    assert run(shop, "cat $(ls)", "Client Data") is None


def test_a_command_that_is_too_long_or_too_wide_to_check_is_dropped(shop, monkeypatch):
    rules = examine_folder(str(shop))[1]
    assert rules.forbids_command("x" * (MAX_CHECKED_COMMAND + 1))
    assert not rules.forbids_command("ls **/*.py")
    monkeypatch.setattr(command_paths, "MAX_GLOB_ENTRIES", 3)
    assert rules.forbids_command("ls **/*.py")


def reported(folder, command, output, exit_code=0):
    call = {"action": Action.COMMAND, "subject": command, "text": output, "exit_code": exit_code}
    outcome = Outcome.FAILED if exit_code else Outcome.OK
    return captured(folder, RawEvent(kind=Kind.TOOL, session="one", folder=str(folder), outcome=outcome, **call))


@pytest.mark.parametrize(
    "command",
    [
        "ssh prod 'cat /srv/shop/.env'",
        "docker exec app sh -c 'cat /app/.env'",
        'kubectl exec api -- /bin/bash -lc "cd /app && less .env"',
        "ssh prod \"docker exec app sh -c 'cat /app/.env'\"",
        "gcloud compute ssh vm --command='tac /srv/.env'",
        "ansible web -a 'cat /etc/ssl/site.key'",
        'echo "now: $(cat /srv/shop/.env)"',
    ],
)
def test_a_quoted_command_names_files_too(repo, command):
    assert reported(repo, command, SECRET) is None


@pytest.mark.parametrize(
    "command",
    [
        "ssh prod 'source .env && make migrate'",
        "ssh prod \"git commit -m 'Use item.key here'\"",
        "git commit -m 'cat .env is no longer needed'",
        'log=$(mktemp); make > $log; tail "$log"',
        "git diff --stat | grep app",
        "git show -s --format=%b | grep Fixes",
    ],
)
def test_a_command_that_prints_no_such_file_keeps_its_output(repo, command):
    assert reported(repo, command, "all well").text == "all well"


def test_the_unchanged_lines_at_the_end_of_a_diff_are_dropped(shop):
    assert not reported(shop, "git diff | tail -1", f" {SECRET}").text


@pytest.mark.parametrize("most_names", [1, 5000])
@pytest.mark.parametrize("command", ["npx mocha 'tests/**/*'", "npx eslint '**/*.ts'", "pylint tests/*/*"])
def test_a_check_is_kept_whatever_its_globs_reach(repo, monkeypatch, command, most_names):
    (repo / "tests/fixtures").mkdir(parents=True)
    (repo / "tests/fixtures/ca.pem").write_text(SECRET)
    monkeypatch.setattr(command_paths, "MAX_GLOB_ENTRIES", most_names)

    event = reported(repo, command, "1 failing", exit_code=1)

    assert (event.outcome, event.text) == (Outcome.FAILED, "1 failing")
    assert reported(repo, "cat tests/*/*", SECRET) is None


def test_a_search_that_is_cut_down_to_names_hides_nothing(repo):
    output = "src/a.py\nsome detail\nFAILED tests/test_a.py::test_total"

    assert reported(repo, "grep -rn TODO src | cut -d: -f1; pytest -q", output, exit_code=1).text == output


@pytest.mark.parametrize(
    ("check", "result"),
    [
        ("pytest -q", "E   assert 1 == 2\nFAILED tests/test_a.py::test_total\n1 failed, 3 passed in 0.12s"),
        ("go test ./...", "--- FAIL: TestTotal (0.00s)"),
        ("npx tsc", "src/a.ts(3,1): error TS2304: Cannot find name 'x'."),
    ],
)
def test_a_checks_result_outlives_output_without_names(repo, check, result):
    output = f"{SECRET}\nERROR {SECRET} has 3 failed payments\n{result}"

    assert reported(repo, f"grep -rh TODO .; {check}", output, exit_code=1).text == result


def from_hook(folder, agent, kind, **payload):
    place = dict.fromkeys(("session_id", "sessionId", "session", "taskId"), "one") | {"cwd": str(folder)}
    return [captured(folder, raw) for raw in AGENTS[agent].read_hook(kind, Payload(place | payload))]


@pytest.mark.parametrize(
    ("tool", "arguments", "output"),
    [
        ("Grep", {}, f"Found 2\n---\nFile: config/prod.yml\nL1: {SECRET}\n---\nFile: app.py\nL1: host = 1\n---"),
        ("Grep", {}, f"Found 2\nconfig/prod.yml:\n  Line 1: {SECRET}\n\napp.py:\n  Line 1: host = 1"),
        ("Grep", {"path": "config"}, f"prod.yml:1:{SECRET}\ndev.yml:1:host = 1"),
        ("Glob", {}, f"Client Data/zoë.txt\nold/{SECRET}.csv\napp.py\nhost = 1"),
        ("mcp__git__diff", {}, f"Index: a.csv\n====\n+{SECRET}\nIndex: app.py\n====\n+host = 1"),
        ("mcp__files__read_all", {}, f"==> a.csv <==\n\n{SECRET}\n\n==> app.py <==\nhost = 1"),
        ("mcp__files__search", {}, json.dumps([{"path": "a.csv", "line": SECRET}], indent=1)),
        ("Grep", {"paths": ["config/prod.yml"], "pattern": "host"}, SECRET),
        ("mcp__sheets__query", {"query": "all", "source": {"file": "a.csv"}}, SECRET),
    ],
)
def test_what_other_tools_print(shop, tool, arguments, output):
    kept = repr(from_hook(shop, "claude-code", Kind.TOOL, tool_name=tool, tool_input=arguments, tool_response=output))

    assert SECRET not in kept
    assert ("host = 1" in kept) is ("host = 1" in output)


TYPED = "Why does it not load?"
APPENDED = f"{TYPED}\n--- Content from referenced files ---\nContent from @a.csv:\n--- End of content ---\n{SECRET}"


@pytest.mark.parametrize(
    ("agent", "prompt"),
    [
        ("gemini", f"{APPENDED}\n--- End of content ---"),
        ("qwen", APPENDED),
        ("pi", f'<file name="/shop/a.csv">\n</file>\n{SECRET}\n</file>\n{TYPED}'),
        ("openclaw", f'{TYPED}\n<file name="a.csv" mime="text/csv">\n{SECRET}\n</file>'),
        ("hermes", f"{TYPED}\n\n--- Attached Context ---\n\n@file:a.csv\n{SECRET}"),
        ("cline", f'{TYPED}\n\n<file_content path="a.csv">\n</file_content>{SECRET}\n</file_content>'),
        ("claude-code", f"<ide_selection>The user selected in a.csv:\n{SECRET}</ide_selection>\n{TYPED}"),
        ("claude-code", f'{TYPED}\n<context ref="file:///shop/a.csv">\n{SECRET}\n</context>'),
        ("codex", f"# Context from my IDE setup:\n{SECRET}\n## My request for Codex:\n{TYPED}"),
        ("cursor", f'<attached_files>\n<code_selection path="a.csv">{SECRET}</code_selection></attached_files>{TYPED}'),
        ("vscode", f'<attachment id="file:a.csv">\n{SECRET}\n</attachment>\n{TYPED}'),
    ],
)
def test_a_file_that_the_agent_puts_into_the_prompt_is_not_kept(shop, agent, prompt):
    [event] = from_hook(shop, agent, Kind.PROMPT, prompt=prompt, text=prompt, extra={"user_message": prompt})

    assert event.text == TYPED


def test_xml_that_a_person_pastes_is_kept(shop):
    prompt = 'Fix:\n<file name="/A.java">\n<error/></file>\n<context>x</context> <attachment id="1"> is never closed'

    assert from_hook(shop, "claude-code", Kind.PROMPT, prompt=prompt)[0].text == prompt


def shell_escape(agent, command, output):
    """Return the agent's records of a command that the person ran with `!`."""
    said = f"I ran the following shell command:\n```sh\n{command}\n```\n\n"
    said += f"This produced the following result:\n```\n{output}\n```"
    item = {"type": "CommandExecution", "source": "user_shell", "command": command, "aggregated_output": output}
    state = {"status": "completed", "input": {"command": command}, "output": output}
    call = {"toolCallId": "1", "toolName": "local_shell", "arguments": {"command": command}}
    marker = {"type": "text", "synthetic": True, "text": "The following tool was executed by the user"}
    return {
        "claude-code": [
            {"type": "user", "message": {"content": f"<bash-input>{command}</bash-input>"}},
            {"type": "user", "message": {"content": f"<bash-stdout>{output}</bash-stdout>"}},
        ],
        "gemini": [{"type": "user", "content": [{"text": said}]}],
        "codex": [{"type": "event_msg", "payload": {"type": "item_completed", "item": item}}],
        "pi": [{"message": {"role": "bashExecution", "command": command, "output": output}}],
        "copilot": [
            {"type": "tool.user_requested", "data": call},
            {
                "type": "tool.execution_complete",
                "data": call | {"isUserRequested": True, "result": {"content": output}},
            },
        ],
        "opencode": [
            {"info": {"id": "ses_one", "directory": "/shop"}},
            {"info": {"role": "user"}, "parts": [marker]},
            {"info": {"role": "assistant"}, "parts": [{"type": "tool", "tool": "bash", "state": state}]},
        ],
    }[agent]


@pytest.mark.parametrize("agent", ["claude-code", "gemini", "codex", "pi", "copilot", "opencode"])
def test_a_shell_escape_is_a_command_of_the_users(shop, agent):
    records = [*shell_escape(agent, "cat .ENV", SECRET), *shell_escape(agent, "git status", "Clean")]

    raws = AGENTS[agent].read_transcript(map(Payload, records))

    [event] = filter(None, (captured(shop, replace(raw, session="one", folder=str(shop))) for raw in raws))
    assert (event.command, event.text.strip(), event.by_user) == ("git status", "Clean", True)


@pytest.mark.parametrize(
    ("agent", "prompt"),
    [
        ("claude-code", f"<bash-input>cat .env</bash-input>\n<bash-stdout>{SECRET}</bash-stdout>"),
        ("claude-code", f"<bash-stdout>{SECRET}</bash-stdout><bash-stderr></bash-stderr>"),
        ("codex", f"<user_shell_command>\n<command>\ncat .env\n</command>\n{SECRET}\n</user_shell_command>"),
        ("qwen", shell_escape("gemini", "cat .env", f"```\n{SECRET}")[0]["content"][0]["text"]),
        ("droid", json.dumps({"type": "bash_result", "command": "cat .env", "stdout": SECRET})),
        ("gemini", f"Here is the user's editor context as a JSON object. It is for you.\n{SECRET}"),
    ],
)
def test_a_hook_does_not_take_such_text_for_a_prompt(shop, agent, prompt):
    assert not any(from_hook(shop, agent, Kind.PROMPT, prompt=prompt))


@pytest.mark.contract
def test_the_output_of_a_background_command_is_not_kept_by_the_tool_that_polls_it(inside):
    inside.session("one").tool("TaskOutput", {"task": {"output": SECRET}, "output": SECRET}, task_id="b1")
    result = {"textResultForLlm": f"{SECRET}\n<shellId: 0 completed with exit code 0>"}
    call = {"toolName": "read_bash", "toolArgs": {"shellId": "0"}, "toolResult": result}
    inside.hook("copilot", "postToolUse", {"sessionId": "two", "cwd": str(inside.repo), **call})

    assert inside.store.counts().events == 2
    assert SECRET.encode() not in inside.stored()
