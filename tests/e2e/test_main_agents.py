"""The real agent programs, wired by the real `setup`. Only the model behind them is scripted."""

import os
import sys
from pathlib import Path

import pytest

from tests.helpers.machine import git
from tests.helpers.peer_data import claude_folder, write
from tests.helpers.real_agents import DONE, FAILING, PREFIX, TEST, WORK, play

pytestmark = pytest.mark.agents


@pytest.fixture
def machine(machine):
    if not (PREFIX / "node_modules").is_dir():
        pytest.skip("the agent programs are not installed; scripts/test installs them on Linux with Node")
    (machine.repo / "app.py").write_text("def add(a, b):\n    return a - b\n")
    (machine.repo / "test_app.py").write_text(TEST)
    (machine.repo / "AGENTS.md").write_text("- Prices are whole cents.\n")
    git(machine.repo, "add", ".")
    git(machine.repo, "commit", "-qm", "Add app")
    machine.set_up_patiently("claude-code", "codex", "gemini", "copilot", "opencode")
    return machine


def take_a_note(machine, agent, text):
    """The steps with which the agent writes into its own memory."""
    if agent == "codex":  # It does so by itself, hours later.
        group = f"# Task Group: sums\napplies_to: cwd={machine.repo}\n\n## Reusable knowledge\n- {text}\n"
        write(machine.user_home / ".codex/memories/MEMORY.md", group)
    places = {
        "claude": ("Write", claude_folder(machine.user_home, machine.repo) / "otter.md"),
        "gemini": ("write_file", machine.user_home / ".gemini/tmp/shop/memory/MEMORY.md"),
    }
    if agent not in places:
        return []
    tool, path = places[agent]
    return [{"do": "tool", "name": tool, "args": {"file_path": str(path), "content": text}}]


@pytest.mark.parametrize(
    ("giver", "taker"),
    [("claude", "gemini"), ("gemini", "copilot"), ("copilot", "opencode"), ("opencode", "codex"), ("codex", "claude")],
)
def test_what_each_agent_leaves_reaches_another(machine, giver, taker):
    """A handoff, a lesson, a rule, a memory and a note. It is one story, since agents are slow to start."""
    (machine.repo / "tools").mkdir()
    (machine.repo / "tools/report.py").write_text("import app\n")
    failing, working = (
        {"do": "shell", "command": f"python3 -B {how}"} for how in ("tools/report.py", "-m tools.report")
    )
    remember = {"do": "mcp", "tool": "remember", "args": {"text": "Sums are audited by the walrus service."}}
    closing = {"do": "say", "text": "Multiplying didn't work. Next I'll try addition. Should add() accept floats?"}
    rule = "You should test locally before a push."
    quoting = {"do": "mcp", "tool": "remember", "args": {"text": rule, "type": "preference", "source": "explicit"}}
    noting = take_a_note(machine, giver, "The otter signs releases.")
    steps = [remember, quoting, failing, working, *WORK, *noting, closing]
    asked = play(machine, giver, f"Make add() return the sum. {rule}", steps, rig=["--env", "AFTERWORD_ROLE=reviewer"])
    # The agent itself names that place to its model.
    assert all(f"{Path(step['args']['file_path']).parent}/" in asked[0] for step in noting)
    assert "The otter" not in asked[0]
    machine.settle()

    assert "Afterword: if the user's last message states a rule" in asked[0]
    [saved] = machine.json("search", "push", "--type", "preference")["results"]
    assert machine.json("show", saved["id"])["source"] == "explicit"

    if giver in ("claude", "codex"):  # Its transcript has nothing that the hooks missed.
        imported = machine.json("import")
        assert (imported["added"], imported["known"]) == (0, 7 + len(noting))

    # There is no room for it in the brief, so only a hint can bring it.
    project = machine.json("remember", "Invoice exports must round half up.", "--importance=0")["project"]
    rest = machine.rest()
    rest.post("/v1/memories", project=project, text="Prices are whole cents.", importance=1)
    for number in range(20):
        rest.post("/v1/memories", project=project, text=f"Shelf {number} is blue.")
    search = {
        "do": "mcp",
        "tool": "afterword_search" if taker in ("gemini", "opencode") else "search",
        "args": {"query": "walrus"},
    }
    # Codex's login shell sets PATH anew.
    program = Path(sys.executable).with_name("afterword") if taker == "codex" else "afterword"
    saving = {"do": "shell", "command": f"{program} remember 'The narwhal rounds up.'"}
    installed = ["--env", f"AFTERWORD_HOME={machine.home}", "--path", Path(sys.executable).parent]
    requests = play(
        machine, taker, "Carry on, and round invoice exports", [search, failing, saving, DONE], rig=installed
    )
    first, after_search, after_failure = requests[:3]

    for expected in (
        "## Goal\\nMake add() return the sum. You should test locally before a push.\\n",
        "## Files changed\\n`app.py`",
        "Multiplying didn't work.",
        f"## Still failing\\n- `{FAILING}` (exit 1)",
        "AssertionError: 6 != 5",
        "## Open questions\\n- Should add() accept floats?",
        "Next I'll try addition.",
        "## Memories that may bear on this\\n- Invoice exports must round half up.",
    ):
        assert expected in first
    assert ("The otter signs releases." in first) is (giver in ("claude", "gemini", "codex"))
    # Once: from AGENTS.md or, for the agent that does not load that, from the brief.
    assert first.count("Prices are whole cents.") == 1
    assert ("Prices are whole cents. (fact from" in first) is (taker == "gemini")
    assert "origin agent" not in first
    assert ", origin agent, role reviewer" in after_search  # So the role reached the giver's MCP bridge.
    assert "This has failed here before" not in after_search
    lesson = after_failure.partition("## This has failed here before\\n")[2]
    assert "`python3 -B -m tools.report` worked instead." in lesson[:300]
    assert machine.settle()["sessions"] == 2
    assert [each["origin"] for each in machine.json("search", "narwhal")["results"]] == ["agent"]
    assert git(machine.repo, "status", "--porcelain") == " M app.py\n?? tools/\n"
    assert "Make add() return the sum" in machine.json("brief")["context"]
    assert machine.found("walrus") == ["Sums are audited by the walrus service."]


def test_a_test_that_claude_code_moves_to_the_background_fails_when_it_does(machine):
    # The test cannot end before the next call, and that cannot end before Claude Code has seen the test end.
    os.mkfifo(gate := machine.folder / "gate")
    (machine.repo / "test_app.py").write_text(f"open({str(gate)!r}).read()\n{TEST}")
    hurried = {"do": "tool", "name": "Bash", "args": {"command": FAILING, "timeout": 500}}
    has_ended = f"grep -rqs --include=*.output 'exited with code' {machine.user_home}/tmp"
    release = {"do": "shell", "command": f"echo > {gate}; until {has_ended}; do sleep 0.1; done"}
    play(machine, "claude", "Make add() return the sum", [hurried, release, DONE, DONE])
    machine.settle()

    brief = machine.json("brief")["context"]

    assert f"## Still failing\n- `{FAILING}` (exit 1)" in brief
    assert "AssertionError: -1 != 5" in brief
    assert machine.json("import")["added"] == 0


def test_a_killed_agent_is_resumed_after_a_reboot(machine):
    steps = [*WORK[:2], {**WORK[2], "after_saying": "Subtracting twice didn't work, so I am trying a product."}]
    # Claude Code writes its transcript a little late.
    steps.append(
        {"do": "shell", "command": "until grep -rqs 'Subtracting twic[e]' ~/.claude/projects; do sleep 0.1; done"}
    )
    steps.append({**DONE, "interrupt": True})
    play(machine, "claude", "Make add() return the sum", steps, rig=["--signal", "KILL"], status=137)
    machine.kill_server()

    [request] = play(machine, "codex", "Carry on", [DONE])

    assert "## Goal\\nMake add() return the sum\\n" in request
    assert f"## Still failing\\n- `{FAILING}` (exit 1)" in request
    assert "The agent stopped in the middle of its work" in request
    assert "Subtracting twice didn't work" in request  # No hook reports this.


@pytest.mark.parametrize("agent", ["claude", "codex", "opencode"])
def test_the_session_gets_its_own_state_back_after_compaction(machine, agent):
    filling = {"do": "shell", "command": "echo full", "input_tokens": 990_000}
    requests = play(
        machine, agent, "Make add() return the sum", [*WORK, filling, {"do": "shell", "command": "true"}, DONE]
    )

    assert "Where this session stands" not in requests[0]
    assert "Where this session stands" in requests[-1]
    assert f"## Still failing\\n- `{FAILING}`" in requests[-1]


@pytest.mark.parametrize("agent", ["claude", "copilot", "opencode"])
def test_a_subagent_folds_into_its_parent(machine, agent):
    subagent = [WORK[2], {"do": "say", "text": "No other callers."}]
    play(
        machine,
        agent,
        "Make add() return the sum",
        [{"do": "subagent", "prompt": "Find callers."}, DONE],
        subagent=subagent,
    )

    assert machine.settle()["sessions"] == 1
    brief = machine.json("brief")["context"]
    assert FAILING in brief
    assert "Find callers" not in brief


def test_the_brief_can_be_switched_off_for_one_session(machine):
    machine.json("remember", "Sums are audited by the walrus service.")

    assert "walrus" not in play(machine, "codex", "Hello", [DONE], rig=["--env", "AFTERWORD_BRIEF=off"])[0]
    assert "walrus" in play(machine, "codex", "Hello", [DONE])[0]
