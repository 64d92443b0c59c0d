"""snapshot."""

from argparse import Namespace
from typing import Any
from urllib.parse import quote

from afterword.cli.client import call, output
from afterword.memories.cli.history import changes, local_time
from afterword.model.errors import Invalid
from afterword.model.text import counted


def snapshot(arguments: Namespace) -> None:
    if arguments.action == "list":
        return output(arguments, call("GET", "/v1/snapshots"), _listed)
    if not arguments.name or "/" in arguments.name:
        raise Invalid(
            f"`snapshot {arguments.action}` needs a name, without a slash.", fix="`afterword snapshot` lists them."
        )
    if arguments.action == "create":
        return output(
            arguments,
            call("POST", "/v1/snapshots", {"name": arguments.name}),
            lambda taken: f"Took the snapshot {taken['name']}.",
        )
    route = f"/v1/snapshots/{quote(arguments.name, errors='replace')}"
    if arguments.action == "diff":
        return output(arguments, call("GET", f"{route}/diff"), _differences)
    return output(arguments, call("POST", f"{route}/rollback"), _rolled_back)


def _listed(found: Any) -> str:
    lines = [f"{local_time(each['time'])}  {each['name']}" for each in found["snapshots"]]
    return "\n".join(lines) or "There are no snapshots. `afterword snapshot create NAME` takes one."


def _differences(found: Any) -> str:
    parts = []
    for each in found["differences"]:
        is_new_page = each["then"] is None and each["now"]["type"] == "session"
        lines = ["new"] if is_new_page else changes(each["then"], each["now"])
        parts.append("\n    ".join([f"{each['now']['id']}  {each['now']['path']}", *lines]))
    return "\n\n".join(parts) or "Nothing has changed."


def _rolled_back(done: Any) -> str:
    changed = counted(done["changed"], "memory", "memories")
    summary = f"Rolled back {changed}. To undo it: afterword snapshot rollback {done['undo']}"
    return "\n".join([summary, *(f"Left alone: {id}. {cause}" for id, cause in done["left_alone"].items())])
