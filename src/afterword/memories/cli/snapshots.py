"""The `snapshot` command."""

from typing import TypedDict
from urllib.parse import quote

from afterword.cli.arguments import JsonArguments, positional
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.output import local_time, print_result
from afterword.cli.replies import Memory
from afterword.memories.cli.common import describe_changes
from afterword.model.errors import Invalid
from afterword.text.strings import counted

commands = Commands()


class Snapshot(TypedDict):
    name: str
    time: str


class Snapshots(TypedDict):
    snapshots: list[Snapshot]


class Difference(TypedDict):
    then: Memory | None
    now: Memory


class Differences(TypedDict):
    differences: list[Difference]


class RolledBack(TypedDict):
    changed: int
    undo: str
    left_alone: dict[str, str]


@commands.add_verb("snapshot", "list", JsonArguments, is_default=True)
def list_snapshots(arguments: JsonArguments) -> None:
    """List the snapshots (the default)."""
    found: Snapshots = call("GET", "/v1/snapshots")
    print_result(arguments, found, _format_list(found))


class SnapshotArguments(JsonArguments):
    name: str = positional("NAME", "letters, digits, dots and hyphens")


@commands.add_verb("snapshot", "create", SnapshotArguments)
def create_snapshot(arguments: SnapshotArguments) -> None:
    """Name the present state."""
    _check_name(arguments.name, "create")
    taken: Snapshot = call("POST", "/v1/snapshots", {"name": arguments.name})
    print_result(arguments, taken, f"Took the snapshot {taken['name']}.")


@commands.add_verb("snapshot", "diff", SnapshotArguments)
def diff_snapshot(arguments: SnapshotArguments) -> None:
    """Show what has changed since a snapshot."""
    _check_name(arguments.name, "diff")
    found: Differences = call("GET", f"{_route(arguments.name)}/diff")
    print_result(arguments, found, _format_differences(found))


@commands.add_verb("snapshot", "rollback", SnapshotArguments)
def roll_back(arguments: SnapshotArguments) -> None:
    """Go back to a snapshot."""
    _check_name(arguments.name, "rollback")
    done: RolledBack = call("POST", f"{_route(arguments.name)}/rollback")
    print_result(arguments, done, _format_rollback(done))


def _route(name: str) -> str:
    return f"/v1/snapshots/{quote(name, errors='replace')}"


def _check_name(name: str, verb: str) -> None:
    if not name or "/" in name:
        raise Invalid(f"`snapshot {verb}` needs a name, without a slash.", fix="`afterword snapshot` lists them.")


def _format_list(found: Snapshots) -> str:
    lines = [f"{local_time(each['time'])}  {each['name']}" for each in found["snapshots"]]
    return "\n".join(lines) or "There are no snapshots. `afterword snapshot create NAME` takes one."


def _format_differences(found: Differences) -> str:
    parts = []
    for each in found["differences"]:
        is_new_page = each["then"] is None and each["now"]["type"] == "session"
        lines = ["new"] if is_new_page else describe_changes(each["then"], each["now"])
        parts.append("\n    ".join([f"{each['now']['id']}  {each['now']['path']}", *lines]))
    return "\n\n".join(parts) or "Nothing has changed."


def _format_rollback(done: RolledBack) -> str:
    changed = counted(done["changed"], "memory", "memories")
    summary = f"Rolled back {changed}. To undo it: afterword snapshot rollback {done['undo']}"
    return "\n".join([summary, *(f"Left alone: {id}. {cause}" for id, cause in done["left_alone"].items())])
