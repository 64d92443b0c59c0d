"""More real agent programs, wired by the real `setup`. scripts/test-more-agents installs them and runs this."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from afterword.agents import AGENTS
from afterword.text.fence import fenced

from tests.helpers.machine import FIXTURES

pytestmark = pytest.mark.more_agents
RIG = Path(__file__).parents[1] / "rig/run_agent.py"
PREFIX = Path(__file__).parents[2] / "build/more-agents"
PROMPT = "Fix the add function in app.py and run the tests."
FAILING = "echo collecting tests; ls missing_dir; exit 3"
WORK = [
    {"do": "read", "path": "app.py"},
    {"do": "edit", "path": "app.py", "old": "    return a - b", "new": "    return a + b"},
    {"do": "shell", "command": FAILING},
    {"do": "shell", "command": "echo 1 passed"},
    {"do": "read", "path": "missing.py"},
]
# Hermes asks twice more, after an edit that it has not seen tested.
CLOSING = [{"do": "say", "text": "Fixed add(). Should it accept floats?"}] * 3
NOTE = {"text": "add() lives in app.py"}
REMEMBER = {"do": "mcp", "tool": "remember", "args": NOTE}
TRANSCRIPTS = {"pi": ".pi/agent/sessions/*/*.jsonl", "droid": ".factory/sessions/*/*.jsonl"}
# These keep MCP tools behind a tool of their own.
INDIRECT = {
    "qwen": [{"do": "tool", "name": "tool_call", "args": {"name": "mcp__afterword__remember", "arguments": NOTE}}],
    "openclaw": [{"do": "tool", "name": "tool_call", "args": {"id": "afterword__remember", "args": NOTE}}],
    "droid": [{"do": "tool", "name": "ToolSearch", "args": {"query": "select:afterword___remember"}}, REMEMBER],
}


def call(name, **args):
    return {"do": "tool", "name": name, "args": args}


def own_steps(agent, repo):
    """The same work, for the agents whose tools the scripted model does not know, and a command that takes too long."""
    change = {"old_string": "    return a - b", "new_string": "    return a + b"}
    path, read, edit, shell, limit = {
        "dcode": ("file_path", "read_file", "edit_file", "execute", {"timeout": 1}),
        "grok": ("target_file", "read_file", "search_replace", "run_terminal_command", {"timeout": 500}),
        "kimi": ("path", "Read", "Edit", "Bash", {"timeout": 1}),
        "vibe": ("path", "read_file", "edit", "bash", {"timeout_seconds": 1}),
    }[agent]
    described = {"description": "Run"} if agent == "grok" else {}
    mcp_call = {
        "dcode": {"do": "mcp", "tool": "afterword_search", "args": {"query": "walrus"}},  # Unattended, it only reads.
        "grok": call("use_tool", tool_name="afterword__remember", tool_input=NOTE),
        "vibe": call("run_typescript", code=f"async function main() {{ return tools.mcp_afterword.remember({NOTE}) }}"),
    }
    return [
        call(read, **{path: f"{repo}/app.py"}),
        call(edit, **{"file_path" if agent in ("grok", "vibe") else path: f"{repo}/app.py"}, **change),
        call(shell, command=FAILING, **described),
        call(shell, command="echo 1 passed", **described),
        call(read, **{path: f"{repo}/missing.py"}),
        mcp_call.get(agent, REMEMBER),
        call(shell, command="sleep 8", **described, **limit),
        *CLOSING,
    ]


def set_up(machine, agent):
    (machine.repo / "app.py").write_text("def add(a, b):\n    return a - b\n")
    machine.json("setup", "--yes", f"--agent={agent}")


def play(machine, agent, steps):
    """Every request that reached the model."""
    script, log = machine.folder / "script.json", machine.folder / "requests.jsonl"
    script.write_text(json.dumps({"steps": steps, "side_phrases": ["ultra-short dashboard line"]}))
    places = ["--prefix", PREFIX, "--home", machine.user_home, "--cwd", machine.repo, "--script", script, "--log", log]
    done = subprocess.run([sys.executable, RIG, agent, PROMPT, *places, "--timeout", "300"], capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    assert "RIG-ERROR" not in log.read_text()
    entries = [entry for entry in map(json.loads, log.read_text().splitlines()) if entry["lane"] != "other"]
    main = [entry for entry in entries if entry["lane"] == "main"]
    return [json.dumps(entry["request"]) for entry in main or entries]


def log_hook_calls(machine, agent):
    """Each hook that can add context, and has none, also gives a mark."""
    marks = "".join(
        f"{hook}) printf %s {shlex.quote(agent.reply(hook, fenced(f'Mark of the {kind} hook')))};; "
        for hook, kind in agent.hooks.items()
        if agent.adds_context(hook)
    )
    launcher, log = machine.home.hook_launcher, machine.folder / "hooks.jsonl"
    real = shlex.quote(str(launcher.rename(launcher.with_name("real-hook"))))
    record = f"""printf '{{"event": "%s", "payload": %s}}\\n' "$2" "$payload" >> {shlex.quote(str(log))}"""
    if agent.name == "vibe":  # Its journal is cleared once the session is saved.
        record += f"\ncat {shlex.quote(str(machine.user_home))}/.vibe/logs/session/*/*/journal/* > ~/journal.jsonl"
    answer = f'printf %s "$payload" | {real} "$@" | grep -a . || case $2 in {marks}esac'
    launcher.write_text(f"#!/bin/sh\npayload=$(cat)\n{record}\n{answer}\n")
    launcher.chmod(0o700)
    return log


def save_fixture(machine, source, agent, name):
    lines = [line for line in source.read_text().splitlines() if '"id":"context-' not in line]  # Droid's own prompt
    text = "\n".join(line for line in lines if '"role":"system"' not in line)
    for folder, neutral in ((machine.repo, "/project"), (machine.user_home, ""), (machine.folder, "")):
        text = text.replace(str(folder), f"/home/dev{neutral}")
    text = re.sub(r"%2F[\w%.-]+%2Fshop", "%2Fhome%2Fdev%2Fproject", text)
    text = re.sub(r"/-[\w.-]+-shop/", "/-home-dev-project/", text)  # A folder that is named after the project's path
    (FIXTURES / agent).mkdir(exist_ok=True)
    (FIXTURES / agent / name).write_text(f"{text}\n")


@pytest.mark.parametrize("agent", ["cline", "droid", "hermes", "kilo", "openclaw", "pi", "qwen"])
def test_it_takes_a_handoff_and_leaves_one(machine, agent):
    set_up(machine, agent)
    machine.hook("UserPromptSubmit", prompt="Have the walrus audit the sums")
    machine.hook("PostToolUse", tool_name="Edit", tool_input={"file_path": "audit.py", "new_string": "pass"})
    calls = log_hook_calls(machine, AGENTS[agent])

    requests = play(machine, agent, [*WORK, *INDIRECT.get(agent, [REMEMBER]), *CLOSING])

    if os.environ.get("RIG_RECORD"):
        save_fixture(machine, calls, agent, "hooks.jsonl")
        for transcript in machine.user_home.glob(TRANSCRIPTS.get(agent, "none")):
            save_fixture(machine, transcript, agent, "transcript.jsonl")
    assert requests[0].count("## Goal\\nHave the walrus audit the sums") == 1
    if agent not in ("droid", "hermes"):  # One has no prompt hook here, and the other's gave the brief.
        assert "Mark of the prompt hook" in requests[0]
    assert ("Mark of the tool hook" in requests[-1]) is (agent not in ("hermes", "openclaw"))
    assert machine.settle()["sessions"] == 2
    brief = machine.json("brief")["context"]
    for expected in (AGENTS[agent].label, PROMPT, "`app.py`", "Should it accept floats?"):
        assert expected in brief
    assert NOTE["text"] in machine.found("where add lives")
    assert any("cannot access 'missing_dir'" in text for text in machine.found("missing_dir"))
    if agent == "pi":
        assert machine.json("import")["added"] == 0


def save_transcript_excerpt(machine, agent):
    """Only the lines that the adapter reads: the rest holds the makers' prompts."""
    pattern, wanted = {
        "kimi": (".kimi-code/sessions/*/*/agents/main/wire.jsonl", '"context.append_loop_event"'),
        "vibe": ("journal.jsonl", '"turn_start"|"kind":"hook_run_|"hook":"post_agent_turn"'),
    }.get(agent, ("none", ""))
    for transcript in machine.user_home.glob(pattern):
        lines = [line for line in transcript.read_text().splitlines() if re.search(wanted, line)]
        (excerpt := machine.folder / "excerpt").write_text("\n".join(lines))
        save_fixture(machine, excerpt, agent, "transcript.jsonl")


@pytest.mark.parametrize("agent", ["dcode", "grok", "kimi", "vibe"])
def test_with_tools_of_its_own_it_takes_a_handoff_and_leaves_one(machine, agent):
    set_up(machine, agent)
    machine.hook("UserPromptSubmit", prompt="Have the walrus audit the sums")
    machine.hook("PostToolUse", tool_name="Edit", tool_input={"file_path": "audit.py", "new_string": "pass"})
    calls = log_hook_calls(machine, AGENTS[agent])

    requests = play(machine, agent, own_steps(agent, machine.repo))

    if os.environ.get("RIG_RECORD"):
        save_fixture(machine, calls, agent, "hooks.jsonl")
        save_transcript_excerpt(machine, agent)
    first_briefed = requests[1 if AGENTS[agent].adds_context_only_after_tools else 0]
    assert [each.count("## Goal\\nHave the walrus audit the sums") for each in (first_briefed, requests[-1])] == [1, 1]
    assert ("Mark of the tool hook" in requests[-1]) is (agent != "kimi")
    assert machine.settle()["sessions"] == 2
    brief = machine.json("brief")["context"]
    for expected in (AGENTS[agent].label, PROMPT, "`app.py`", "Should it accept floats?"):
        assert expected in brief
    if agent == "dcode":
        assert "audit the sums" in str(json.loads(requests[-2])["messages"][-1])
    else:
        assert NOTE["text"] in machine.found("where add lives")
    assert f"{AGENTS[agent].label} is connected." in machine.run("doctor").stdout


def test_reasonix_takes_a_handoff_and_its_subagent_still_runs(machine):
    set_up(machine, "reasonix")
    machine.hook("UserPromptSubmit", prompt="Have the walrus audit the sums")
    machine.hook("PostToolUse", tool_name="Edit", tool_input={"file_path": "audit.py", "new_string": "pass"})
    calls = log_hook_calls(machine, AGENTS["reasonix"])
    capabilities = {"mcp-tool:afterword/remember": NOTE, "tool:task": {"prompt": "RIG-SUBAGENT Look around"}}
    steps = [
        call("use_capability", action="call", capability_id=id, arguments=args) for id, args in capabilities.items()
    ]

    requests = play(machine, "reasonix", [*steps, *CLOSING])

    if os.environ.get("RIG_RECORD"):
        save_fixture(machine, calls, "reasonix", "hooks.jsonl")
    assert requests[0].count("## Goal\\nHave the walrus audit the sums") == 1
    assert '"lane": "subagent"' in (machine.folder / "requests.jsonl").read_text()
    assert machine.settle()["sessions"] == 2
    assert NOTE["text"] in machine.found("where add lives")
    assert CLOSING[0]["text"] in machine.found("accept floats")
    assert "Reasonix is connected." in machine.run("doctor").stdout  # It has rewritten its config by now.


def test_vibe_is_recorded_and_briefed_though_a_script_starts_a_subagent_first(machine):
    set_up(machine, "vibe")
    machine.hook("UserPromptSubmit", prompt="Have the walrus audit the sums")
    machine.hook("PostToolUse", tool_name="Edit", tool_input={"file_path": "audit.py", "new_string": "pass"})
    spawn = "async function main() { return tools.agents.spawn({name: 'one', message: 'RIG-SUBAGENT Look around'}) }"

    requests = play(machine, "vibe", [call("run_typescript", code=spawn), call("bash", command="true"), *CLOSING])

    assert requests[-1].count("## Goal\\nHave the walrus audit the sums") == 1
    assert machine.settle()["sessions"] == 2
    assert PROMPT in machine.found("Fix the add function")
    assert CLOSING[0]["text"] in machine.found("accept floats")


def test_grok_is_captured_and_briefed_once_though_it_runs_other_agents_hooks(machine):
    for agent in ("claude-code", "cursor", "grok"):
        set_up(machine, agent)
    machine.hook("UserPromptSubmit", prompt="Have the walrus audit the sums")
    machine.hook("PostToolUse", tool_name="Edit", tool_input={"file_path": "audit.py", "new_string": "pass"})
    calls = log_hook_calls(machine, AGENTS["junie"])

    requests = play(
        machine, "grok", [call("run_terminal_command", command="echo narwhal", description="Run"), *CLOSING]
    )

    assert calls.read_text().count('"hookEventName":"user_prompt_submit"') >= 2
    assert requests[-1].count("## Goal\\nHave the walrus audit the sums") == 1
    assert machine.settle()["sessions"] == 2
    assert (len(machine.found("narwhal")), machine.found("Fix the add function").count(PROMPT)) == (1, 1)
    assert "Grok Build" in machine.json("brief")["context"]


def test_crush_saves_a_memory(machine):
    set_up(machine, "crush")

    play(machine, "crush", [REMEMBER, *CLOSING])

    assert machine.found("where add lives") == [NOTE["text"]]


def test_aider_reads_its_note(machine):
    set_up(machine, "aider")

    assert "`afterword brief`" in play(machine, "aider", CLOSING)[0]
