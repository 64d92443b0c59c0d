"""The board with real servers, commands and agents."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from afterword.board.routine_file import read_steps
from afterword.model.errors import Invalid

from tests.helpers.machine import Machine, eventually
from tests.helpers.real_agents import DONE, PREFIX, WORK, play

ROUTINE = """# Ship it.
- key: test
  title: 1.10
  priority: 7
- key: ship
  title: no
  needs: test
  gate: approval
"""


def test_of_fifty_racing_requests_for_a_lease_one_wins(machine):
    rest, start = machine.rest(), threading.Barrier(50)

    def ask(_):
        start.wait()
        return rest.send("POST", "/v1/leases", {"project": "new", "resource": "src/app.py", "ttl_seconds": 60})

    with ThreadPoolExecutor(50) as pool:
        replies = list(pool.map(ask, range(50)))

    [lease] = [body for status, body in replies if status == 200]
    assert [(body["lease"], body["holder"]) for status, body in replies if status == 409] == [
        (lease, lease["holder"])
    ] * 49


def test_the_commands_as_a_person_uses_them(machine):
    machine.json("routine", "add", "release", "-", input=ROUTINE.encode())
    test, ship = re.findall(r"^- (t-\w+) ", machine.run("routine", "run", "release").stdout, re.MULTILINE)

    assert re.match(rf"- {test} 1\.10 \[active.*\n.*\nYou are holder \w{{8}}\.\n", machine.run("next", "--take").stdout)
    assert "is leased to the owner" in machine.error("lease", "take", test)
    assert "dependency cycle" in machine.error("task", "edit", test, "--needs", ship)
    assert "--priority does not go with finish" in machine.error("task", "finish", test, "--priority", "3")
    [gate] = machine.json("task", "show", ship)["gates"]
    machine.json("task", "finish", test)
    machine.json("checkpoint", "pass", gate)
    assert f"- {ship} no [ready; priority 5]" in machine.run("board").stdout
    machine.json("signal", "Ready to ship.", "--ttl", "5m", env={"AFTERWORD_ROLE": "tester"})
    assert "\n  Ready to ship." in machine.run("inbox").stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_routine_reads_the_same_however_it_was_saved(tmp_path, encoding):
    steps = [
        {"key": "test", "title": "1.10", "priority": 7},
        {"key": "ship", "title": "no", "needs": ["test"], "gate": "approval"},
    ]
    file = tmp_path / "steps"
    for text in (ROUTINE, json.dumps({"steps": steps}, indent="\t")):
        file.write_text(text, encoding=encoding, newline="\r\n")
        assert read_steps(str(file)) == steps
    for text in ("", "- [", "- just words", "&a [*a]"):
        file.write_text(text, encoding=encoding)
        with pytest.raises(Invalid, match="should be a list of steps"):
            read_steps(str(file))


@pytest.fixture
def laptop(tmp_path):
    laptop = Machine(tmp_path / "laptop")
    yield laptop
    laptop.close()


def test_a_relay_asks_the_home_and_tells_from_its_cache(machine, laptop):
    def told(hook, **fields):
        printed = laptop.hook(hook, **fields)
        return printed and json.loads(printed)["hookSpecificOutput"]["additionalContext"]

    def edit(path):
        return told("PostToolUse", tool_name="Edit", tool_input={"file_path": str(laptop.repo / path)})

    home = machine.rest()
    ann, bob = (home.post("/v1/users", name=name)["token"] for name in ("ann", "bob"))
    home.token = bob
    laptop.json("connect", home.url, input=ann.encode())
    laptop.json("share")
    told("SessionStart", source="startup")
    relay = laptop.rest()

    held = home.post("/v1/leases", project="shop", resource="src", ttl_seconds=600)
    home.post("/v1/signals", project="shop", text="Leave src to me.", to="ann")
    status, refusal = relay.send("POST", "/v1/leases", {"project": "shop", "resource": str(laptop.repo / "src/a.py")})
    assert (status, refusal["holder"], refusal["lease"]) == (409, held["holder"], held)
    taken = laptop.run("lease", "take", laptop.repo / "mine.py").stdout
    assert [
        (each["resource"], each["holder"]["user"]) for each in home.post("/v1/board", project="shop")["leases"]
    ] == [
        ("src", "bob"),
        ("mine.py", "ann"),
    ]
    eventually(lambda: relay.post("/v1/signals/read", project="shop", peek=True)["unread"])

    machine.json("stop")
    command = {"tool_input": {"command": "afterword lease take mine.py"}, "tool_response": {"stdout": taken}}
    assert re.search(r"From bob, to user:ann.*\n  Leave src to me", told("PostToolUse", tool_name="Bash", **command))
    assert edit("mine.py") == ""
    assert "leased to bob" in edit("src/a.py")
    assert "Only the project's home can do this" in laptop.error("lease", "take", "other.py")


@pytest.mark.agents
def test_a_signal_and_anothers_lease_reach_the_model_and_its_own_lease_does_not(machine):
    if not (PREFIX / "node_modules").is_dir():
        pytest.skip("the agent programs are not installed; scripts/test installs them on Linux with Node")
    (machine.repo / "app.py").write_text("def add(a, b):\n    return a - b\n")
    machine.home.config.write_text('mcp_toolsets = "coordination"\n')
    machine.json("setup", "--yes", "--agent=claude-code")
    machine.json("lease", "take", "notes.txt", "--note", "Rewriting the walrus chapter")
    machine.json("signal", "Main is frozen until noon.")
    steps = [
        {"do": "mcp", "tool": "lease", "args": {"resource": "app.py"}},
        {"do": "mcp", "tool": "signal", "args": {"text": "I am on it."}},
        *WORK[:2],
        {"do": "shell", "command": "echo hello > notes.txt"},
        DONE,
    ]

    first, *_, after_own_edit, last = play(machine, "claude", "Fix add()", steps)

    assert "Main is frozen until noon." in first
    assert "a * b" in (machine.repo / "app.py").read_text() and "Leased to another" not in after_own_edit
    assert "`notes.txt` is leased to the owner" in last and "Rewriting the walrus chapter" in last
    assert (last.count("Main is frozen"), last.count("## Signals")) == (1, 1)
