"""The board in words, for tools and commands alike. Each function takes a part of a route's reply, as JSON has it.

Nothing that another wrote starts a line, so it cannot pass for an introduction.
"""

from datetime import datetime
from typing import Any

import msgspec

from afterword.model.board import Address, Worker
from afterword.model.event import now
from afterword.text.strings import clip, counted


def whole_board(board: Any, most: int | None = None) -> str:
    """With `most`, no more lines than that of each kind."""
    tasks = {task["id"] for task in board["tasks"]}
    sections = {
        "Tasks": [task_line(task) for task in board["tasks"]],
        "Leases": [lease_line(lease) for lease in board["leases"] if lease["resource"] not in tasks],
        "Checkpoints": [checkpoint_line(each) for each in board["checkpoints"]],
        "Routines": [routine_line(each) for each in board["routines"]],
    }
    parts = []
    for heading, lines in sections.items():
        rest = [f"… and {len(lines) - most:,} more."] if most and len(lines) > most else []
        parts += ["\n".join([f"## {heading}", *lines[:most], *rest])] if lines else []
    return "\n\n".join(parts) or "The board is empty."


def task_line(task: Any) -> str:
    facts = [task["state"], f"priority {task['priority']}", *([f"for role {task['role']}"] if task["role"] else [])]
    if task["blocked_by"]:
        facts.append("waits for " + " and ".join(_blocker(each) for each in task["blocked_by"]))
    if lease := task["lease"]:
        facts.append(f"leased to {_worker(lease['holder'])} for {_left(lease['expires'])}")
    return f"- {task['id']} {task['title']} [{'; '.join(facts)}]"


def task_in_full(task: Any) -> str:
    lines = [task_line(task), *([task["text"]] if task["text"] else []), f"Added by {_worker(task['by'])}."]
    if closing := task["closing"]:
        result = f": {closing['result']}" if closing["result"] else "."
        lines.append(f"{closing['state'].capitalize()} by {_worker(closing['by'])}{result}")
    return _indented("\n".join(lines))


def next_task(found: Any) -> str:
    if found["task"]:
        return task_in_full(found["task"])
    names = {"ready": "for another role", "active": "leased", "blocked": "blocked"}
    others = ", ".join(f"{found['open'][state]:,} {name}" for state, name in names.items() if state in found["open"])
    return f"No task is ready for you ({others})." if others else "There are no open tasks."


def lease_line(lease: Any) -> str:
    held = f"leased to {_worker(lease['holder'])} for {_left(lease['expires'])}"
    return f"- {lease['resource']} [{lease['ended'] or held}] {'' if lease['ended'] else lease['note']}".rstrip()


def checkpoint_line(checkpoint: Any) -> str:
    verdict, facts = checkpoint["verdict"], [checkpoint["kind"], checkpoint["state"]]
    if verdict:
        facts[-1] += f" by {_worker(verdict['by'])}"
    elif checkpoint["due"] and checkpoint["state"] == "pending":
        facts[-1] += f" for {_left(checkpoint['due'])}"
    facts += [f"gates {', '.join(checkpoint['tasks'])}"] if checkpoint["tasks"] else []
    note = clip(verdict["note"], 500) if verdict else ""
    return f"- {checkpoint['id']} {checkpoint['title']} [{'; '.join(facts)}] {note}".rstrip()


def routine_line(routine: Any) -> str:
    return f"- {routine['name']}: {', '.join(step['key'] for step in routine['steps'])}"


def sent_line(signal: Any) -> str:
    return f"Sent {signal['id']} to {_address(signal)}. It expires in {_left(signal['expires'])}."


def inbox(found: Any) -> str:
    lines = [
        _indented(
            f"- {each['id']} from {_worker(each['sender'])} to {_address(each)}, "
            f"{datetime.fromisoformat(each['sent']).astimezone():%Y-%m-%d %H:%M}"
            f"{', in the thread ' + each['thread'] if each['thread'] != each['id'] else ''}:\n{each['text']}"
        )
        for each in found["signals"]
    ]
    left = found["unread"] - sum(each["unread"] for each in found["signals"])
    return "\n".join([*lines, *([f"{left:,} more unread."] if left else [])]) or "There are no new signals."


def _blocker(blocker: Any) -> str:
    if blocker["kind"] == "task":
        return f"{blocker['id']}{' (cancelled)' if blocker['state'] == 'cancelled' else ''}"
    return f"{blocker['id']} ({blocker['kind']}, {blocker['state']})"


def _worker(worker: Any) -> str:
    return str(msgspec.convert(worker, Worker))


def _address(signal: Any) -> str:
    return str(msgspec.convert(signal["to"], Address))


def _left(until: str) -> str:
    seconds = max(0.0, (datetime.fromisoformat(until) - now()).total_seconds())
    size, unit = next((each for each in ((3600, "hour"), (60, "minute")) if seconds > 2 * each[0]), (1, "second"))
    return counted(round(seconds / size), unit)


def _indented(text: str) -> str:
    return text.replace("\n", "\n  ")
