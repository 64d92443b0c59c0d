"""board, task, next, lease, checkpoint, routine, signal and inbox."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

from afterword.cli.client import call, output
from afterword.cli.input import given_flags
from afterword.model import board_text as text
from afterword.model.board import holder_line
from afterword.model.durations import seconds_in
from afterword.model.errors import Invalid

_TASK_FIELDS = ("text", "priority", "role", "needs", "gates")


def board(arguments: Namespace) -> None:
    output(arguments, _post(arguments, "board"), text.whole_board)


def task(arguments: Namespace) -> None:
    action = arguments.action
    fields = given_flags(
        arguments, {"add": _TASK_FIELDS, "edit": ("title", *_TASK_FIELDS), "finish": ["result"], "cancel": ["result"]}
    )
    fields["title" if action == "add" else "id"] = arguments.subject
    route = {"add": "tasks", "show": "tasks/read"}.get(action, f"tasks/{action}")
    output(arguments, _post(arguments, route, **fields), text.task_in_full if action == "show" else text.task_line)


def next_task(arguments: Namespace) -> None:
    if arguments.ttl and not arguments.take:
        raise Invalid("--ttl is for a lease.", fix="Add --take.")
    found = _post(arguments, "tasks/take" if arguments.take else "tasks/next", ttl_seconds=_seconds(arguments.ttl))
    held = found["task"] and found["task"]["lease"]
    output(arguments, found, _introducing(held["holder"], text.next_task) if held else text.next_task)


def lease(arguments: Namespace) -> None:
    action = arguments.action
    fields = given_flags(arguments, {"take": ["ttl", "note"], "renew": ["ttl"]})
    fields["ttl_seconds"] = _seconds(fields.pop("ttl", None))
    held = _post(arguments, "leases" if action == "take" else f"leases/{action}", resource=arguments.resource, **fields)
    output(arguments, held, _introducing(held["holder"], text.lease_line) if action == "take" else text.lease_line)


def checkpoint(arguments: Namespace) -> None:
    given_flags(arguments, {"add": ["kind", "tasks", "wait"], "pass": ["note"], "fail": ["note"]})
    if arguments.action == "add":
        kind, seconds = arguments.kind or ("timer" if arguments.wait else None), _seconds(arguments.wait)
        gate = _post(
            arguments, "checkpoints", title=arguments.subject, kind=kind, tasks=arguments.tasks, wait_seconds=seconds
        )
    else:
        passed = arguments.action == "pass"
        gate = _post(arguments, "checkpoints/resolve", id=arguments.subject, passed=passed, note=arguments.note)
    output(arguments, gate, text.checkpoint_line)


def routine(arguments: Namespace) -> None:
    action, name = arguments.action, arguments.name
    given_flags(arguments, {"run": ["title"]})
    if (action == "add") != bool(arguments.file):
        usage = f"afterword routine {action} NAME{' FILE' if action == 'add' else ''}"
        raise Invalid("That is the wrong number of arguments.", fix=f"Write `{usage}`.")
    if action == "add":
        from afterword.board.routine_file import read_steps  # PyYAML is slow to load.

        output(arguments, _post(arguments, "routines", name=name, steps=read_steps(arguments.file)), text.routine_line)
    elif action == "run":
        run = _post(arguments, "routines/run", name=name, title=arguments.title)
        output(arguments, run, lambda _: "\n".join(map(text.task_line, run["tasks"])))
    else:
        output(arguments, _post(arguments, "routines/remove", name=name), lambda _: f"Removed the routine {name}.")


def signal(arguments: Namespace) -> None:
    fields = {"text": arguments.text, "to": arguments.to, "reply_to": arguments.reply_to}
    sent = _post(arguments, "signals", ttl_seconds=_seconds(arguments.ttl), **fields)
    output(arguments, sent, _introducing(sent["sender"], text.sent_line))


def inbox(arguments: Namespace) -> None:
    found = _post(arguments, "signals/read", thread=arguments.thread, all=arguments.all, peek=arguments.peek)
    output(arguments, found, text.inbox)


def _post(arguments: Namespace, route: str, **fields: Any) -> Any:
    return call("POST", f"/v1/{route}", {"project": arguments.project, **fields})


def _introducing(worker: Any, words: Callable[[Any], str]) -> Callable[[Any], str]:
    """Adds the holder id. If an agent ran the command, its hook reads that line, and ties the id to its session."""
    return lambda reply: f"{words(reply)}\n{holder_line(worker['id'])}"


def _seconds(duration: str | None) -> int | None:
    return None if duration is None else seconds_in(duration)
