"""Renders the board as text, for tools and commands alike. Each function takes part of a route's JSON reply.

Nothing that another wrote starts a line, so it cannot pass for an introduction.
"""

from datetime import datetime
from typing import Any

import msgspec

from afterword.model.board import Address, Worker
from afterword.model.event import now
from afterword.text.strings import clip, counted


def whole_board(board: Any, max_lines: int | None = None) -> str:
    """Render the board in sections, each of at most `max_lines` entries if that is given."""
    tasks = {task["id"] for task in board["tasks"]}
    sections = {
        "Tasks": [task_line(task) for task in board["tasks"]],
        "Leases": [lease_line(lease) for lease in board["leases"] if lease["resource"] not in tasks],
        "Checkpoints": [checkpoint_line(each) for each in board["checkpoints"]],
        "Routines": [routine_line(each) for each in board["routines"]],
    }
    parts = []
    for heading, lines in sections.items():
        if not lines:
            continue
        shown = lines[:max_lines]
        if max_lines and len(lines) > max_lines:
            shown.append(f"… and {len(lines) - max_lines:,} more.")
        parts.append("\n".join([f"## {heading}", *shown]))
    return "\n\n".join(parts) or "The board is empty."


def task_line(task: Any) -> str:
    """Render a task as one list item, with its state, blockers and lease."""
    facts = [task["state"], f"priority {task['priority']}"]
    if task["role"]:
        facts.append(f"for role {task['role']}")
    if task["blocked_by"]:
        facts.append("waits for " + " and ".join(_blocker(each) for each in task["blocked_by"]))
    if lease := task["lease"]:
        facts.append(f"leased to {_worker(lease['holder'])} for {_time_left(lease['expires'])}")
    return f"- {task['id']} {task['title']} [{'; '.join(facts)}]"


def task_in_full(task: Any) -> str:
    """Render a task with its text, and who added and closed it."""
    lines = [task_line(task)]
    if task["text"]:
        lines.append(task["text"])
    lines.append(f"Added by {_worker(task['by'])}.")
    if closing := task["closing"]:
        result = f": {closing['result']}" if closing["result"] else "."
        lines.append(f"{closing['state'].capitalize()} by {_worker(closing['by'])}{result}")
    return _indented("\n".join(lines))


def next_task(found: Any) -> str:
    """Render the next task, or say why there is none."""
    if found["task"]:
        return task_in_full(found["task"])
    names = {"ready": "for another role", "active": "leased", "blocked": "blocked"}
    others = ", ".join(f"{found['open'][state]:,} {name}" for state, name in names.items() if state in found["open"])
    return f"No task is ready for you ({others})." if others else "There are no open tasks."


def lease_line(lease: Any) -> str:
    """Render a lease as one list item, with its holder or how it ended."""
    held = f"leased to {_worker(lease['holder'])} for {_time_left(lease['expires'])}"
    return f"- {lease['resource']} [{lease['ended'] or held}] {'' if lease['ended'] else lease['note']}".rstrip()


def checkpoint_line(checkpoint: Any) -> str:
    """Render a checkpoint as one list item, with its state and the tasks that it gates."""
    verdict = checkpoint["verdict"]
    facts = [checkpoint["kind"], checkpoint["state"]]
    if verdict:
        facts[-1] += f" by {_worker(verdict['by'])}"
    elif checkpoint["due"] and checkpoint["state"] == "pending":
        facts[-1] += f" for {_time_left(checkpoint['due'])}"
    if checkpoint["tasks"]:
        facts.append(f"gates {', '.join(checkpoint['tasks'])}")
    note = clip(verdict["note"], 500) if verdict else ""
    return f"- {checkpoint['id']} {checkpoint['title']} [{'; '.join(facts)}] {note}".rstrip()


def routine_line(routine: Any) -> str:
    """Render a routine as one list item, with the keys of its steps."""
    return f"- {routine['name']}: {', '.join(step['key'] for step in routine['steps'])}"


def sent_line(signal: Any) -> str:
    """Render the confirmation that a signal was sent."""
    return f"Sent {signal['id']} to {_address(signal)}. It expires in {_time_left(signal['expires'])}."


def inbox(found: Any) -> str:
    """Render signals as a list, and say how many more are unread."""
    lines = [_signal_entry(each) for each in found["signals"]]
    unread_shown = [each for each in found["signals"] if each["unread"]]
    if more := found["unread"] - len(unread_shown):
        lines.append(f"{more:,} more unread.")
    return "\n".join(lines) or "There are no new signals."


def _signal_entry(signal: Any) -> str:
    sent = datetime.fromisoformat(signal["sent"]).astimezone()
    thread = f", in the thread {signal['thread']}" if signal["thread"] != signal["id"] else ""
    heading = f"- {signal['id']} from {_worker(signal['sender'])} to {_address(signal)}, {sent:%Y-%m-%d %H:%M}{thread}"
    return _indented(f"{heading}:\n{signal['text']}")


def _blocker(blocker: Any) -> str:
    if blocker["kind"] == "task":
        return f"{blocker['id']}{' (cancelled)' if blocker['state'] == 'cancelled' else ''}"
    return f"{blocker['id']} ({blocker['kind']}, {blocker['state']})"


def _worker(worker: Any) -> str:
    return str(msgspec.convert(worker, Worker))


def _address(signal: Any) -> str:
    return str(msgspec.convert(signal["to"], Address))


def _time_left(until: str) -> str:
    seconds = max(0.0, (datetime.fromisoformat(until) - now()).total_seconds())
    for size, unit in ((3600, "hour"), (60, "minute")):
        if seconds > 2 * size:
            return counted(round(seconds / size), unit)
    return counted(round(seconds), "second")


def _indented(text: str) -> str:
    return text.replace("\n", "\n  ")
