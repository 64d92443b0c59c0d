"""The `remember`, `show` and `forget` commands."""

import os

from afterword.cli.arguments import JsonArguments, ProjectArguments, option, positional, switch
from afterword.cli.attribution import attribution
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.input import read_text_argument
from afterword.cli.output import display_path, local_time, print_result
from afterword.cli.replies import Event, Memory
from afterword.cli.terminal import bold_headings, cyan, dim
from afterword.memories.cli.common import describe_links
from afterword.support.data_dir import find_data_dir
from afterword.text.strings import clip

commands = Commands()


class RememberArguments(ProjectArguments):
    text: list[str] = positional("TEXT", "what to remember; - reads it from standard input", nargs="+")
    type: str | None = option("--type", "T", "fact (the default), decision, preference, task, bug, lesson, ...")
    key: str | None = option("--key", "K", "what it is about, such as db.port")
    confidence: float | None = option("--confidence", "C", "from 0 to 1 (default 0.8)", type=float)
    importance: float | None = option("--importance", "I", "from 0 to 1 (default 0.5); briefs go by it", type=float)
    files: list[str] = option("--file", "PATH", "a file it is about; may be repeated", action="append", default=[])
    symbol: str | None = option("--symbol", "NAME", "watch only this function, class or constant of the first file")
    links: list[str] = option(
        "--link",
        "TYPE:ID",
        "supersedes, contradicts, fixes, depends-on or relates-to another memory; may be repeated",
        action="append",
        default=[],
    )
    scope: str | None = option("--scope", "S", "project, personal, or team for all its projects")
    pin: bool = switch("--pin", help="start every brief with it")
    ttl: str | None = option("--ttl", "D", "how long it holds, such as 12h, 30d or 2w")


@commands.add("remember", RememberArguments)
def remember(arguments: RememberArguments) -> None:
    """Save a memory, and say what was redacted or cannot be watched."""
    text = read_text_argument(arguments.text)
    links = [link.partition(":") for link in arguments.links]
    request = {
        "project": arguments.project,
        "text": text,
        "type": arguments.type,
        "key": arguments.key,
        "confidence": arguments.confidence,
        "importance": arguments.importance,
        "files": arguments.files,
        "symbol": arguments.symbol,
        "links": [{"type": kind, "to": id} for kind, _, id in links],
        "scope": arguments.scope,
        "pinned": arguments.pin,
        "ttl": arguments.ttl,
        "source": "explicit",
    }
    memory: Memory = call("POST", "/v1/memories", request)
    lines = [f"Remembered as {memory['id']}: {display_path(find_data_dir().root / memory['path'])}"]
    if memory["text"].count("[redacted ") > text.count("[redacted "):
        lines.append("A secret in it was left out.")
    for path, anchor in zip(arguments.files, memory["anchors"], strict=False):
        if not anchor.get("hash") and not os.path.exists(path):
            lines.append(f"There is no file {path} here, so its changes are not watched.")
    print_result(arguments, memory, "\n".join([*lines, *describe_links(memory)]))


class IdArguments(JsonArguments):
    id: str = positional("ID", "from a search or a brief")


@commands.add("show", IdArguments)
def show(arguments: IdArguments) -> None:
    """Print a memory or an event."""
    item = call("POST", "/local/read", {"id": arguments.id})
    print_result(arguments, item, _format_memory(item) if "path" in item else _format_event(item))


@commands.add("forget", IdArguments)
def forget(arguments: IdArguments) -> None:
    """Archive a memory, or mark a finding as wrong."""
    item = call("POST", "/local/forget", {"id": arguments.id})
    id = item["id"]
    if "path" in item:
        outcome = f"Archived {id}. `afterword restore {id}` brings it back."
    else:
        outcome = f"Marked {id} as wrong: {clip(item['text'], 120)}\n`afterword told --undo {id}` takes that back."
    print_result(arguments, item, outcome)


def _format_memory(memory: Memory) -> str:
    facts = [memory["type"], memory["status"], f"origin {memory['origin']}"]
    if memory["pinned"]:
        facts.append("pinned")
    if memory["scope"] == "personal":
        facts.append("personal")
    facts += attribution(memory)
    page = display_path(find_data_dir().root / memory["path"])
    parts = [f"{cyan(memory['id'])}  {', '.join(facts)}\n{dim(page)}", bold_headings(memory["text"])]
    if memory["status"] == "proposed":
        parts.append("It is only proposed. It is no rule until the user accepts it, with `afterword review`.")
    return "\n\n".join(parts)


def _format_event(event: Event) -> str:
    facts = [
        event["kind"],
        event.get("outcome", ""),
        event["agent"],
        local_time(event["time"]),
        f"session {event['session']}",
    ]
    if event.get("by_machine"):
        facts.append("not typed by the user")
    heading = f"{cyan(event['id'])}  {', '.join(filter(None, facts))}"
    return "\n\n".join(filter(None, [heading, event.get("command") or event.get("title"), event.get("text")]))
