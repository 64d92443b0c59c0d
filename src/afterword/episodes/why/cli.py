"""The `why` command."""

from typing import TypedDict

from afterword.cli.arguments import JsonArguments, positional
from afterword.cli.attribution import describe_actor, last_edit
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.input import as_utf8
from afterword.cli.output import local_time, print_result
from afterword.cli.replies import Actor, Event, Memory, Results
from afterword.cli.search_results import format_results
from afterword.cli.terminal import bold_headings
from afterword.episodes.why.places import readings
from afterword.memories.cli.common import format_memory_line
from afterword.model.errors import NotFound
from afterword.text.strings import clip, counted

commands = Commands()
_MAX_ANSWERS = 5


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
    words: list[str] = positional(
        "PATH:LINE|COMMIT|ID|QUESTION",
        "a line or a range like app.py:12-20, a git commit, a memory, or several words to search for",
        nargs="+",
    )


@commands.add("why", WhyArguments)
def show_sources(arguments: WhyArguments) -> None:
    """Print the episode behind a line or a commit, the events that a memory came from, or a question's answers."""
    asked = as_utf8(arguments.words)
    try:
        found = call("POST", "/local/why", {"id": asked})
    except NotFound:
        if len(asked.split()) < 2 or any(readings(asked)):
            raise
        answers: Results = call("POST", "/v1/search", {"query": f"why {asked}", "limit": _MAX_ANSWERS})
        print_result(arguments, answers, format_results(answers["results"]) or "Nothing found here.")
    else:
        text = bold_headings(found["text"]) if "origins" in found else _format_sources(found)
        print_result(arguments, found, text)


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
