"""The `review` command."""

import sys
import textwrap
from typing import TypedDict

from afterword.cli.arguments import ProjectArguments, option
from afterword.cli.attribution import describe_actor
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.input import read_key, read_line, read_text_argument
from afterword.cli.output import escape_controls, local_time, print_result, print_text
from afterword.cli.replies import Memory
from afterword.hook.origin import agent_variable
from afterword.memories.cli.common import describe_links, memory_route
from afterword.model.errors import AfterwordError, Conflict, Invalid, Unavailable
from afterword.text.strings import keep_ends

commands = Commands()

MAX_SHOWN_CHARS = 2000
_DECISIONS = {"a": "accept", "w": "reword", "r": "reject", "b": "keep-both"}
_SKIP, _QUIT = "s", "q"
_HEADINGS = {"proposal": "Is this a standing rule?", "conflict": "Which holds?", "stale": "Does this still hold?"}
_NOTHING_WAITS = "Nothing waits for review."


class ReviewedMemory(TypedDict):
    id: str
    version: int
    type: str
    text: str
    answered: str
    time: str
    agent: str
    origin: str
    author: str


class Item(ReviewedMemory):
    kind: str
    warnings: list[str]
    rivals: list[ReviewedMemory]


class Review(TypedDict):
    items: list[Item]


class ReviewArguments(ProjectArguments):
    accept: list[str] = option(
        "--accept", "ID", "it holds, and supersedes its rivals; may be repeated", action="append", default=[]
    )
    reword: list[list[str]] = option(
        "--reword",
        ("ID", "TEXT"),
        "accept it with this text; - reads it from standard input",
        nargs=2,
        action="append",
        default=[],
    )
    reject: list[str] = option("--reject", "ID", "archive it; may be repeated", action="append", default=[])
    keep_both: list[str] = option("--keep-both", "ID", "it and its rivals all hold", action="append", default=[])


@commands.add("review", ReviewArguments)
def review(arguments: ReviewArguments) -> None:
    """Carry out the decisions in the flags. Without any, ask for each at a terminal, or else list what waits."""
    if decisions := _decisions_in(arguments):
        _carry_out(arguments, decisions)
    elif sys.stdin.isatty() and sys.stdout.isatty() and not arguments.json and not agent_variable():
        _ask_about_each(arguments.project)
    else:
        items = _waiting(arguments.project)
        usage = "Decide with `afterword review` at a terminal, or with --accept ID, --reword ID TEXT or --reject ID."
        print_result(arguments, items, "\n\n".join([*map(_format_item, items), usage]) if items else _NOTHING_WAITS)


def _waiting(project: str) -> list[Item]:
    found: Review = call("POST", "/v1/review", {"project": project})
    return found["items"]


def _decisions_in(arguments: ReviewArguments) -> dict[str, dict[str, str]]:
    """Return the request that the flags make for each id."""
    given = [
        *((id, {"decision": "accept"}) for id in arguments.accept),
        *((id, {"decision": "reword", "text": read_text_argument([text])}) for id, text in arguments.reword),
        *((id, {"decision": "reject"}) for id in arguments.reject),
        *((id, {"decision": "keep-both"}) for id in arguments.keep_both),
    ]
    decisions: dict[str, dict[str, str]] = {}
    for id, request in given:
        if decisions.setdefault(id, request) != request:
            raise Invalid(f"There are two decisions on {id!r}.", fix="Give one.")
    return decisions


def _carry_out(arguments: ReviewArguments, decisions: dict[str, dict[str, str]]) -> None:
    """Make each decision in turn. If one fails, those before it stand, and are reported."""
    decided: list[Memory] = []
    try:
        for id, request in decisions.items():
            memory: Memory = call("POST", f"{memory_route(id)}/review", {**request})
            decided.append(memory)
    finally:
        if decided:
            print_result(arguments, decided, "\n".join(map(_format_outcome, decided)))


def _ask_about_each(project: str) -> None:
    """Show each item and act on the key that is pressed, until none is left or the person quits."""
    items = _waiting(project)
    if not items:
        print_text(_NOTHING_WAITS)
    seen: set[str] = set()
    while items:
        item = items.pop(0)
        seen.add(item["id"])
        print_text(f"[{len(seen)}/{len(seen) + len(items)}] {_format_item(item)}")
        if not _ask_about(item):
            return
        print()
        if item["rivals"]:  # Settling a conflict changes other memories too.
            items = [each for each in _waiting(project) if each["id"] not in seen]


def _ask_about(item: Item) -> bool:
    """Ask for a decision on one item, and make it. Return whether to go on."""
    choices = {"a": "[a]ccept", "w": "re[w]ord", "r": "[r]eject"}
    if item["rivals"]:
        choices = {"a": "[a]ccept the first", "w": "re[w]ord it", "r": "[r]eject it", "b": "keep [b]oth"}
    choices |= {_SKIP: "[s]kip", _QUIT: "[q]uit"}
    while True:
        key = read_key(f"{', '.join(choices.values())}? ", choices) or _QUIT
        if key in (_SKIP, _QUIT):
            return key == _SKIP
        request = {
            "decision": _DECISIONS[key],
            "text": None,
            "version": item["version"],
            "rivals": [rival["id"] for rival in item["rivals"]],
        }
        if key == "w":
            old_text = escape_controls(" ".join(item["text"].split()))
            request["text"] = read_line("New text (Up recalls the old one, empty goes back): ", old_text)
            if not request["text"]:
                continue
        try:
            memory: Memory = call("POST", f"{memory_route(item['id'])}/review", request)
        except Unavailable:
            raise
        except AfterwordError as error:
            print_text(escape_controls(str(error)))
            if isinstance(error, Conflict):  # What was shown is out of date.
                return True
        else:
            print_text(_format_outcome(memory))
            return True


def _format_item(item: Item) -> str:
    lines = [f"{item['kind'].capitalize()}: {_HEADINGS[item['kind']]}", *_describe_memory(item)]
    lines += [f"  {warning}" for warning in item["warnings"]]
    if item["kind"] == "stale" and not item["warnings"]:
        lines.append("  It is marked stale.")
    for rival in item["rivals"]:
        lines += ["  against", *_describe_memory(rival)]
    return escape_controls("\n".join(lines))


def _describe_memory(memory: ReviewedMemory) -> list[str]:
    """Return the lines that show a memory. Its text is indented, so that it cannot pass for the command's own."""
    who = describe_actor(memory["origin"], memory["author"])
    where = f", in {memory['agent']}" if memory["agent"] else ""
    lines = [
        f"  {memory['id']}  {memory['type']} from {who}, {local_time(memory['time'])}{where}",
        textwrap.indent(keep_ends(memory["text"], MAX_SHOWN_CHARS), "      "),
    ]
    if memory["answered"]:
        lines += [
            "  in answer to the agent:",
            textwrap.indent(keep_ends(memory["answered"], MAX_SHOWN_CHARS), "      "),
        ]
    return lines


def _format_outcome(memory: Memory) -> str:
    if memory["status"] != "active":
        return f"{memory['id']} is {memory['status']}. `afterword restore {memory['id']}` puts it in force."
    return escape_controls(" ".join([f"{memory['id']} is in force.", *describe_links(memory)]))
