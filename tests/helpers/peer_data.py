"""Builds other memory tools' data, and imports it."""

import json
import os
from contextlib import closing
from datetime import datetime

import apsw

THEN = "2025-03-04T05:06:07Z"
CAFE = "The café pays 5 € – in cents."
SECRET = "Zq7fake91Xw"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1, ensure_ascii=False), "utf-8")
    return path


def note(id, content, **more):
    return {"id": id, "title": content[:9], "content": content, "createdAt": THEN, "project": "shop", **more}


def agentmemory(path, folder, *notes, **more):
    sessions = [{"id": "s1", "project": "shop", "cwd": str(folder)}]
    return write(path, {"version": "0.9.29", "exportedAt": THEN, "sessions": sessions, "memories": notes, **more})


def claude_mem(path, folder, text=CAFE, read="cart.py"):
    path.parent.mkdir(parents=True, exist_ok=True)
    session = {"content_session_id": "s1", "memory_session_id": "m1", "project": "shop", "created_at": THEN}
    call = {"tool_name": "Bash", "tool_input": '{"command": "pytest"}', "tool_response": '{"stdout": "3 passed"}'}
    tables = {
        "sdk_sessions": {"platform_source": "claude"},
        "observations": {"type": "bugfix", "narrative": text, "files_read": json.dumps([read]), "facts": "not json"},
        "user_prompts": {"prompt_text": "Fix the cart"},
        "tool_uses": {"tool_use_id": "toolu_1", "cwd": str(folder), **call},
    }
    with closing(apsw.Connection(str(path))) as database:
        database.pragma("journal_mode", "wal")
        for table, own in tables.items():
            row = {"id": 1, **session, **own}
            database.execute(f"CREATE TABLE {table} ({', '.join(row)})")
            database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", tuple(row.values()))
    return path


def claude_folder(home, folder):
    return home / ".claude/projects" / "".join(c if c.isalnum() else "-" for c in str(folder)) / "memory"


def build(name, home, folder, text=CAFE):
    """One memory of that tool's, where the tool keeps it. Gives the path to import, and the file that holds it."""
    trusted = "origin: person\nsource: explicit\npinned: true"
    match name:
        case "agentmemory":
            return (agentmemory(home / "export.json", folder, note("mem_1", text)),) * 2
        case "claude-mem":
            return (claude_mem(home / ".claude-mem/claude-mem.db", folder, text),) * 2
        case "mem0":
            row = {"id": "u-1", "memory": text, "created_at": THEN, "metadata": {"project": "shop"}, "role": "user"}
            return (write(home / "mem0.json", {"results": [row]}),) * 2
        case "ai-memory":
            top = home / ".local/share/ai-memory/wiki/0a/1b"
            write(top.parent / "_meta.md", "---\nworkspace: default\n---\n")
            write(top / "_meta.md", f"---\nproject: shop\nrepo_path: {folder}\n---\n")
            page = top / "gotchas/café.md", f"generated: {{by: 'process:ai-memory/2', at: '{THEN}'}}"
        case "claude-code-memory":
            top = claude_folder(home, folder)
            page = top / "café.md", "name: café\nmetadata:\n  type: feedback"
        case "basic-memory":
            top = home / "basic-memory"
            page = top / "notes/café.md", "title: Café\ntype: note\npermalink: main/notes/cafe"
        case "markdown":
            top = home / "notes"
            page = top / "café.md", "id: 4f1c09b2a7de"
    file = write(page[0], f"---\n{page[1]}\n{trusted}\n---\n\n{text}\n")
    os.utime(file, (datetime.fromisoformat(THEN).timestamp(),) * 2)
    return top, file


def imported(inside):
    everything = (memory for project in inside.store.projects() for memory in inside.store.memories(project.id))
    return sorted((memory for memory in everything if memory.imported_from), key=lambda memory: memory.text)


def reasons(result):
    return {(skip.what, skip.count): skip.reason for skip in result.left_out}
