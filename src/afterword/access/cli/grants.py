"""The `access` command."""

from typing import TypedDict

from afterword.cli.arguments import JsonArguments, option, positional, switch
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.output import print_result
from afterword.model.errors import Invalid

commands = Commands()


class ProjectAccess(TypedDict):
    project: str
    namespace: str
    restricted: bool
    grants: dict[str, str]
    users: dict[str, str]


class AccessArguments(JsonArguments):
    project: str = positional("PROJECT", "its name on the team server")
    grants: list[str] = positional("WHO[=ROLE]", "only these: users or @teams, as member or reader", nargs="*")
    grant: list[str] = option("--grant", "WHO[=ROLE]", "add one; may be repeated", action="append", default=[])
    withdraw: list[str] = option("--withdraw", "WHO", "remove one; may be repeated", action="append", default=[])
    reset: bool = switch("--reset", help="drop the list, and open it to its namespace again")


@commands.add("access", AccessArguments)
def set_access(arguments: AccessArguments) -> None:
    """Change who may use a project, if asked to, and print who may."""
    changes = {**_parse_grants(arguments.grant), **dict.fromkeys(arguments.withdraw)}
    ways = [way for way in (arguments.grants, changes, arguments.reset) if way]
    if len(ways) > 1:
        raise Invalid("A whole list, --grant or --withdraw, and --reset do not go together.", fix="Give one of them.")
    request = {"grants": _parse_grants(arguments.grants) or None, "changes": changes, "reset": arguments.reset}
    found: ProjectAccess = call("POST", "/v1/access", {"project": arguments.project, **request})
    print_result(arguments, found, _format_access(found))


def _parse_grants(grants: list[str]) -> dict[str, str]:
    """Return the role of each `WHO[=ROLE]`."""
    return {who: role or "member" for who, _, role in (each.partition("=") for each in grants)}


def _format_access(found: ProjectAccess) -> str:
    if found["restricted"]:
        whom = ", ".join(f"{who} ({role})" for who, role in found["grants"].items())
    else:
        whom = f"the team {found['namespace']}" if found["namespace"] else "every user"
    audience = f"{whom}, and to admins" if whom else "admins only"
    users = [f"    {name}: {role}" for name, role in found["users"].items()]
    return "\n".join([f"{found['project']} is open to {audience}.", *users])
