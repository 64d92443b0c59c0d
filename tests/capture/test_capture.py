"""What is kept of an event, and what is kept out."""

import base64
import random
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from afterword.admin.ops import status
from afterword.agents import AGENTS
from afterword.capture.events import MAX_FAILURE_OUTPUT, MAX_MESSAGE

from tests.helpers.machine import git, stored_bytes

TOKEN = "ghp_" + "Zq7fK2mW9xLp4RtB" * 2 + "Zq7f"


@pytest.fixture
def agent(inside):
    return inside.session("one")


def titles(inside):
    return [event.title for event in inside.events("one")]


def test_a_command_run_twice_is_two_events_and_one_delivered_twice_is_one(inside):
    def deliver(stamp, ago=timedelta()):
        payload = {"session_id": "one", "cwd": str(inside.repo), "tool_name": "run_shell_command", "timestamp": stamp}
        inside.hook("gemini", "AfterTool", {**payload, "tool_input": {"command": "make"}}, ago=ago)

    deliver("10:00:01", ago=timedelta(minutes=4))
    deliver("10:00:01")
    assert titles(inside) == ["$ make"]

    deliver("10:00:02")
    assert titles(inside) == ["$ make"] * 2

    deliver("10:00:02", ago=timedelta(minutes=6))
    assert titles(inside) == ["$ make"] * 3


def test_the_same_words_typed_twice_are_two_prompts(inside, agent):
    agent.prompt("yes")
    agent.prompt("yes")

    assert len(inside.events("one")) == 2


def test_long_output_keeps_its_informative_lines(inside, agent):
    noise = [f"tests/test_{number}.py::test_it PASSED" for number in range(5000)]
    agent.fails("pytest", "\n".join([*noise[:2500], "E   KeyError: 'walrus'", *noise[2500:], "1 failed, 5000 passed"]))

    [event] = inside.events("one")
    assert "E   KeyError: 'walrus'" in event.text
    assert event.text.endswith("1 failed, 5000 passed")
    assert len(event.text) < MAX_FAILURE_OUTPUT


@pytest.mark.local_only
def test_a_screenshot_becomes_a_marker_and_the_next_edit_is_remembered(inside, agent):
    image = base64.b64encode(random.Random(1).randbytes(6_000_000)).decode()
    agent.tool("mcp__browser__screenshot", [{"type": "image", "data": image}])
    agent.passes("base64 -w0 shot.png", image)
    agent.passes("cat a.out", random.Random(1).randbytes(5000).decode(errors="replace"))
    agent.edit("app.py")

    assert [event.text[:12] for event in inside.events("one")] == ["[binary data"] * 3 + ["changed"]
    assert sum(path.stat().st_size for path in inside.home.journal.iterdir()) < 5000


@pytest.mark.parametrize("offset", range(-45, 6, 10))
def test_a_token_across_a_cut_leaves_no_fragment(inside, agent, offset):
    agent.prompt(
        "word " * (MAX_MESSAGE * 3 // 4 // 5 - 20) + "x" * (99 + offset) + f" {TOKEN} " + "word " * MAX_MESSAGE
    )
    agent.fails("x" * (150 + offset) + f" {TOKEN}", "y" * (240 + offset) + f" {TOKEN}")

    assert len(inside.events("one")) == 2
    assert b"ghp_" not in stored_bytes(inside.home)
    assert b"Zq7f" not in stored_bytes(inside.home)


@pytest.mark.parametrize(
    "path", [".env", "api/.env.local", "prod.env", "certs/tls.key", "/home/dev/.ssh/config", "../id_rsa"]
)
def test_env_and_key_files_are_excluded_by_default(inside, agent, path):
    agent.tool("Read", "PLAIN=walrus", file_path=path)
    agent.edit(path, "PLAIN=walrus")
    agent.passes(f"cat '{path}' | head", "PLAIN=walrus")
    agent.tool("mcp__files__read", "PLAIN=walrus", target=path)
    agent.passes("grep -rn PLAIN .", f"{path}:1:PLAIN=walrus\napp.py:3:PLAIN = 1")
    agent.passes("git diff", f"diff --git a/{path} b/{path}\n+PLAIN=walrus\ndiff --git a/app.py b/app.py\n+PLAIN = 1")

    assert [event.text for event in inside.events("one")] == [
        "app.py:3:PLAIN = 1",
        "diff --git a/app.py b/app.py\n+PLAIN = 1",
    ]


def test_what_only_looks_like_them_is_kept(inside, agent):
    commands = ["cat .env.example", "grep process.env src", "source .env && pytest", "docker run --env-file .env app"]
    commands += [
        "sed -i 's/item.id/item.key/' a.tsx",
        'git commit -m "Use item.key"',
        "cp .env.example .env && npm test",
    ]
    for command in commands:
        agent.passes(command)

    assert [event.command for event in inside.events("one") if event.kind == "tool"] == commands


def test_an_excluded_file_is_noticed_by_other_ways_to_it(inside, agent, tmp_path):
    for name, rules in (
        ("shop", 'exclude = ["config/prod.yml"]'),
        ("shop/pkg", 'exclude = ["*.sql"]'),
        ("off", "enabled = false"),
    ):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / ".afterword.toml").write_text(f"[capture]\n{rules}\n")
    (inside.repo / ".env.local").touch()
    agent.passes("cd config && cat prod.yml", "walrus")
    agent.passes("cat .env*", "walrus")
    agent.edit("pkg/dump.sql", "walrus")
    agent.edit("../off/app.py", "walrus")
    agent.passes("rg --heading -n host", "config/prod.yml\n1:host: walrus\n\napp.py\n3:host = 1")
    agent.passes("grep -r -B1 host", "config/prod.yml-walrus\nconfig/prod.yml:host: walrus\napp.py:host = 1")

    assert [event.text for event in inside.events("one")] == ["app.py\n3:host = 1", "app.py:host = 1"]


def test_rules_in_the_home_folder_hold_below_it(inside, agent, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".afterword.toml").write_text("[capture]\nenabled = false\n")
    agent.leave_a_task()

    assert inside.store.counts().events == 0


def test_a_link_to_an_excluded_file_is_excluded(inside, agent):
    (inside.repo / ".env").write_text("PLAIN=walrus")
    (inside.repo / "settings").symlink_to(".env")
    agent.passes("cat settings", "PLAIN=walrus")

    assert inside.events("one") == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_excluded_paths(inside, encoding):
    (inside.repo / ".afterword.toml").write_text(
        '[capture]\r\nexclude = ["/customers/", "*.csv"]\r\n', encoding=encoding
    )
    (inside.repo / "web").mkdir()
    agent = inside.session("one", folder=inside.repo / "web")
    for path in ("../customers/a.txt", "data/b.csv", "customers/c.txt", ".env"):
        agent.edit(path)

    assert titles(inside) == ["Edit web/customers/c.txt"]


def test_an_allowlist(inside, agent):
    (inside.repo / ".afterword.toml").write_text('[capture]\nallow = ["src/"]\n')
    (inside.repo / "notes.txt").write_text("walrus")
    for path in ("src/a.py", "src/.env", "notes.txt", "/etc/src.conf"):
        agent.edit(path)
    agent.passes("cat notes.txt", "walrus")
    agent.passes("pytest")

    assert titles(inside) == ["Edit src/a.py", "$ pytest"]


def test_capture_switched_off_holds_in_a_worktree_too(inside, tmp_path):
    (inside.repo / ".afterword.toml").write_text("[capture]\nenabled = false\n")
    git(inside.repo, "worktree", "add", "-q", tmp_path / "linked")
    for folder in (inside.repo, tmp_path / "linked"):
        inside.session("one", folder=folder).leave_a_task()

    assert inside.store.counts().events == 0
    assert inside.store.projects() == []
    assert inside.do(status.status).warnings == ["Capture is switched off in this folder, by .afterword.toml."]


@pytest.mark.parametrize(
    "rules", ["[capture", '[capture]\nexlude = ["a"]', "[capture]\nexclude = 1", '[capture]\nenabled = "maybe"']
)
def test_rules_that_cannot_be_read_stop_capture_and_are_reported(inside, agent, rules):
    (inside.repo / ".afterword.toml").write_text(rules)
    agent.leave_a_task()

    assert inside.store.counts().events == 0
    [warning] = inside.do(status.status).warnings
    assert str(inside.repo / ".afterword.toml") in warning


FIELDS = """prompt text tool_name toolName tool tool_input toolArgs args tool_response toolResult output error command
file_path todos questions edits llmContent content transcript_path timestamp exit source tool_use_id agent_id""".split()  # noqa: SIM905
TOOL_NAMES = st.sampled_from(
    ["Bash", "bash", "Edit", "apply_patch", "TodoWrite", "TaskUpdate", "AskUserQuestion", "replace"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(st.characters()) | TOOL_NAMES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=4),
    max_leaves=8,
)
HOOKS = st.sampled_from([(agent.name, hook) for agent in AGENTS.values() for hook in agent.hooks])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow], max_examples=300)
@given(HOOKS, TOOL_NAMES, st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=6))
def test_fields_of_any_type_are_tolerated(inside, hook, tool, fields):
    place = dict.fromkeys(("session_id", "sessionId", "session"), "one") | {"cwd": str(inside.repo)}
    inside.hook(*hook, dict.fromkeys(("tool_name", "toolName", "tool"), tool) | fields | place)

    assert len(inside.brief().encode()) <= 8000
