"""The `findings` command."""

from typing import TypedDict

from afterword.cli.arguments import ProjectArguments, positional
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.output import print_result

commands = Commands()


class Finding(TypedDict):
    id: str
    text: str
    pinned: str
    shared: str


class FindingArguments(ProjectArguments):
    id: str = positional("ID", "a finding's id, as `afterword episodes show` prints it")


@commands.add_verb("findings", "pin", FindingArguments)
def pin_finding(arguments: FindingArguments) -> None:
    """Put a finding in each of your briefs."""
    finding: Finding = call("POST", "/v1/findings/pin", _request(arguments))
    print_result(arguments, finding, f"Pinned, as memory {finding['pinned']}: {finding['text']}")


@commands.add_verb("findings", "unpin", FindingArguments)
def unpin_finding(arguments: FindingArguments) -> None:
    """Take a pinned finding out of your briefs."""
    finding: Finding = call("POST", "/v1/findings/unpin", _request(arguments))
    print_result(arguments, finding, "It is not pinned now.")


@commands.add_verb("findings", "share", FindingArguments)
def share_finding(arguments: FindingArguments) -> None:
    """Share a finding with the project, and nothing else of its session."""
    finding: Finding = call("POST", "/v1/findings/share", _request(arguments))
    print_result(arguments, finding, f"Shared with the project, as memory {finding['shared']}: {finding['text']}")


@commands.add_verb("findings", "unshare", FindingArguments)
def unshare_finding(arguments: FindingArguments) -> None:
    """Archive the memory that shares a finding."""
    finding: Finding = call("POST", "/v1/findings/unshare", _request(arguments))
    text = "No agent is told it as a memory of the project now. Others can still look it up, until it is purged."
    print_result(arguments, finding, text)


def _request(arguments: FindingArguments) -> dict[str, object]:
    return {"project": arguments.project, "id": arguments.id}
