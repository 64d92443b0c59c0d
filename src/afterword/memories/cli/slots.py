"""The `slot` command."""

from typing import TypedDict

from afterword.cli.arguments import ProjectArguments, option, positional, switch
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.input import read_text_argument
from afterword.cli.output import print_result
from afterword.cli.replies import Memory
from afterword.memories.cli.common import memory_route
from afterword.model.errors import Invalid

commands = Commands()


class Slots(TypedDict):
    slots: list[Memory]


class SlotArguments(ProjectArguments):
    name: str = positional("NAME", "without it, all are listed", nargs="?", default="")
    text: str | None = positional("TEXT", "its new text; - reads it from standard input", nargs="?")
    append: bool = switch("--append", help="add the text as a line")
    max_length: int | None = option("--max-length", "N", "the characters that it may hold (default 1,000)", type=int)
    remove: bool = switch("--remove", help="archive it")


@commands.add("slot", SlotArguments)
def slot(arguments: SlotArguments) -> None:
    """List the slots, or print, write or remove one."""
    writes = arguments.text is not None or arguments.max_length is not None
    if (arguments.remove and writes) or (arguments.append and arguments.text is None):
        raise Invalid("These flags do not go together.", fix="--append needs a text, and --remove takes none.")
    if (writes or arguments.remove) and not arguments.name:
        raise Invalid("No slot was named.", fix="`afterword slot` lists them.")
    if writes:
        _write_slot(arguments)
        return
    found: Slots = call("POST", "/v1/slots/list", {"project": arguments.project, "name": arguments.name})
    if arguments.remove:
        removed: Memory = call("POST", f"{memory_route(found['slots'][0]['id'])}/forget")
        print_result(arguments, removed, f"Removed. `afterword restore {removed['id']}` brings it back.")
    elif arguments.name:
        print_result(arguments, found["slots"][0], found["slots"][0]["text"])
    else:
        listed = "\n\n".join(f"{_format_heading(each)}\n{each['text']}" for each in found["slots"])
        print_result(arguments, found, listed or "There are no slots. `afterword slot NAME TEXT` makes one.")


def _write_slot(arguments: SlotArguments) -> None:
    request = {
        "project": arguments.project,
        "name": arguments.name,
        "text": None if arguments.text is None else read_text_argument([arguments.text]),
        "append": arguments.append,
        "max_length": arguments.max_length,
    }
    saved: Memory = call("POST", "/v1/slots", request)
    print_result(arguments, saved, f"Saved {_format_heading(saved)}. It is in every brief.")


def _format_heading(slot: Memory) -> str:
    return f"{slot['slot']} ({len(slot['text']):,} of {slot['max_length'] or 1000:,} characters, id {slot['id']})"
