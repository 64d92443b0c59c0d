"""The `profile` command."""

from typing import TypedDict

from afterword.cli.arguments import ProjectArguments
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.output import print_result
from afterword.cli.replies import Memory

commands = Commands()


class Profile(TypedDict):
    project: Memory | None
    person: list[Memory]


@commands.add("profile", ProjectArguments)
def show_profile(arguments: ProjectArguments) -> None:
    """Print what has been learned of the project, and of how the user works."""
    found: Profile = call("POST", "/v1/profile", {"project": arguments.project})
    if profile := found["project"]:
        project = f"This project (id {profile['id']})\n{profile['text']}"
    else:
        project = "This project has no profile yet: it takes two sessions."
    habits = "\n".join(f"- {each['text']} (id {each['id']})" for each in found["person"])
    habits = habits or "Nothing yet: it takes a preference that you state in two projects."
    print_result(arguments, found, f"{project}\n\nHow you work, in any project\n{habits}")
