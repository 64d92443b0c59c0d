"""The `why` command."""

from typing import TypedDict

from afterword.cli.arguments import JsonArguments, positional
from afterword.cli.attribution import describe_actor, last_edit
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.input import as_utf8
from afterword.cli.output import local_time, print_result
from afterword.cli.replies import Actor, Event, Memory
from afterword.memories.cli.common import format_memory_line
from afterword.text.strings import clip, counted

commands = Commands()


class Sources(TypedDict):
    memory: Memory
    strength: float
    confidence: float
    reads: int
    repeats: int
    warnings: list[str]
    events: list[Event]
    memories: list[Memory]


class WhyArguments(JsonArguments):
    id: str = positional("PATH:LINE|COMMIT|ID", "a line or a range like app.py:12-20, a git commit, or a memory")


@commands.add("why", WhyArguments)
def show_sources(arguments: WhyArguments) -> None:
    """Print the episode behind a line or a commit, or the events that a memory came from."""
    found = call("POST", "/local/why", {"id": as_utf8([arguments.id])})
    print_result(arguments, found, found["text"] if "origins" in found else _format_sources(found))


def _format_sources(found: Sources) -> str:
    """Return the text that `why` prints for a memory."""
    memory = found["memory"]
    counts = f"{counted(found['reads'], 'read')}, {counted(found['repeats'], 'repeat')}"
    scores = f"Strength {found['strength']:.2f}, confidence {found['confidence']:.2f}; {counts}."
    head = "\n    ".join([format_memory_line(memory), scores, *found["warnings"]])
    sources = [*map(_format_event_line, found["events"]), *map(format_memory_line, found["memories"])]
    edit = last_edit(memory)
    saver: Actor = {"origin": memory["origin"], "user": memory["author"], "role": memory["role"]}
    if edit:
        saver = edit["saved_by"]
    saved = f"It was saved by {describe_actor(**saver)} on {local_time(memory['created'])}, from no captured event."
    origin = "\n    ".join(["It comes from:", *sources]) if sources else saved
    changed = f"\nIt was changed by {describe_actor(**edit['by'])} on {local_time(edit['at'])}." if edit else ""
    return f"{head}\n\n{origin}{changed}"


def _format_event_line(event: Event) -> str:
    outcome = f" ({event['outcome']})" if "outcome" in event else ""
    # A commit's message begins with its subject, so the hash is enough.
    commit = event.get("commit", "").partition(" ")[0] if event["kind"] == "commit" else event.get("commit", "")
    text = clip(" ".join([event.get("title", ""), commit, event.get("text", "")]), 200)
    return f"{event['id']}  {local_time(event['time'])}  {event['agent']} {event['kind']}{outcome}\n      {text}"
