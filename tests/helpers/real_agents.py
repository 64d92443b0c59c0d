"""Runs real agent programs against a scripted model."""

import json
import os
import subprocess
import sys
from pathlib import Path

RIG = Path(__file__).parents[1] / "rig/run_agent.py"
PREFIX = Path(os.environ.get("RIG_AGENTS_PREFIX") or Path(__file__).parents[2] / ".agents")
FAILING = "python3 -B -m unittest"
TEST = """import unittest
from app import add
class Add(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""
WORK = [
    {"do": "read", "path": "app.py"},
    {"do": "edit", "path": "app.py", "old": "    return a - b", "new": "    return a * b"},
    {"do": "shell", "command": FAILING},
]
DONE = {"do": "say", "text": "Understood."}


def play(machine, agent, prompt, steps, *, subagent=(), rig=(), extra=(), status=0):
    """What reached the model in each request of the main conversation."""
    script, log = machine.folder / "script.json", machine.folder / "requests.jsonl"
    script.write_text(json.dumps({"steps": steps, "subagent": list(subagent)}))
    log.unlink(missing_ok=True)
    places = ["--prefix", PREFIX, "--home", machine.user_home, "--cwd", machine.repo, "--script", script, "--log", log]
    trust = ["--dangerously-bypass-hook-trust"] if agent == "codex" else []
    done = subprocess.run(
        [sys.executable, RIG, agent, prompt, *places, *rig, "--", *trust, *extra], capture_output=True
    )
    assert done.returncode == status, done.stderr
    assert "RIG-ERROR" not in log.read_text()
    entries = map(json.loads, log.read_text().splitlines())
    return [json.dumps(entry["request"], ensure_ascii=False) for entry in entries if entry["lane"] == "main"]
