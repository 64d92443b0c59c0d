"""What `import` and the server read of agents' past: older and compressed transcripts, and their own memory files."""

import gzip
import json
import shutil
from contextlib import closing
from pathlib import Path

import apsw

from fuzz.targets.agents import THEN, imported_once
from fuzz.trial import accepted, target
from tests.helpers.machine import FIXTURES
from tests.helpers.peer_data import claude_folder


def _older_transcripts(_):
    message = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Fix the cart"}]}
    call = {"type": "local_shell_call", "call_id": "c", "action": {"type": "exec", "command": ["bash", "-lc", "make"]}}
    output = {"type": "function_call_output", "call_id": "c", "output": '{"output":"No","metadata":{"exit_code":2}}'}
    header = {"id": "old", "timestamp": THEN, "instructions": None}
    yield "\n".join(map(json.dumps, [header, {"record_type": "state"}, message, call, output]))
    yield json.dumps({"session": header, "items": [message, call, output]}, indent=1)

    said = {"id": "r1", "timestamp": THEN, "type": "user"}
    started = {"sessionId": "old", "startTime": THEN}
    tool = {"id": "t", "name": "run_shell_command", "args": {"command": "make"}, "status": "error", "result": []}
    messages = [said | {"content": "Fix the cart"}, said | {"type": "gemini", "content": "No.", "toolCalls": [tool]}]
    yield json.dumps(started | {"projectHash": "0" * 64, "messages": messages}, indent=1)

    done = {"type": "tool_call_completed", "callId": "c", "name": "bash", "arguments": {"command": "make"}}
    timeline = [said | {"text": "Fix the cart"}, said | done | {"result": {"type": "success", "log": "1 failed"}}]
    yield json.dumps(started | {"chatMessages": [], "timeline": timeline}, indent=1)


@target(_older_transcripts)
def older_transcripts(place, data):
    imported_once(place, place.write("older.json", data))


@target(["user:\n<user_query>\nDeploy\n</user_query>\n\nA:\n[Thinking] So.\n[Tool call] Shell\n  command: make\n"])
def cursor_texts(place, data):
    imported_once(place, place.write("projects/shop/agent-transcripts/old.txt", data))


def _cursor_chats(_):
    call = {"name": "run_terminal_cmd", "params": '{"command": "make"}', "result": '{"output": "Built"}'}
    bubbles = [{"bubbleId": "a", "type": 1, "text": "Build it"}, {"bubbleId": "b", "type": 2, "toolFormerData": call}]
    yield json.dumps({"createdAt": 1746638661000, "conversation": bubbles})


@target(_cursor_chats)
def cursor_databases(place, data):
    path = place.write("User/globalStorage/state.vscdb", b"")
    with closing(apsw.Connection(str(path))) as database:
        database.execute("PRAGMA synchronous = off; CREATE TABLE cursorDiskKV (key TEXT UNIQUE, value BLOB)")
        database.execute("INSERT INTO cursorDiskKV VALUES ('composerData:a', ?)", (data,))
    imported_once(place, path)


@target(lambda _: [gzip.compress((FIXTURES / "codex/transcript.jsonl").read_bytes(), mtime=0)])
def compressed_transcripts(place, data):
    imported_once(place, place.write("rollout.jsonl.gz", data))


@target(
    [
        "# Task Group: deploys\n\napplies_to: cwd=REPO; x\n\n## Reusable knowledge\n\n- Deploy on Fridays [Task 1]\n",
        f"# Task Group: a\n- rollout_summaries/a.md (cwd=REPO, updated_at={THEN})\n## User preferences\n- b",
        "---\nname: cents\noriginSessionId: earlier\nmetadata:\n  type: project\n---\n\nUse cents. [[other]]\n",
        "# Project memory\n\n- [Cents](note.md) - money\n- Use pnpm.\n  - `npm` fails\n",
    ]
)
def native_memories(place, data):
    """The same text is each agent's own memory."""
    inside, home = place.inside, Path.home()
    folders = [home / ".codex/memories", home / ".gemini/tmp/shop/memory", claude_folder(home, inside.repo)]
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for name in ("MEMORY.md", "note.md"):
            (folder / name).write_bytes(data.replace(b"REPO", bytes(inside.repo)))
    (home / ".gemini/projects.json").write_text(json.dumps({"projects": {str(inside.repo): "shop"}}))
    with accepted():
        inside.session(f"next-{next(inside.numbers)}", agent="droid").start()
        inside.services.native_memory.work()
        inside.brief()
