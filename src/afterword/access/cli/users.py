"""The `user` and `token` commands."""

import sys
from argparse import BooleanOptionalAction
from typing import TypedDict

from afterword.cli.arguments import JsonArguments, option, positional, switch
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.output import local_time, print_result, print_text
from afterword.model.errors import Invalid

commands = Commands()
_SHOWN_ONCE = "The token is shown only this once."
_TTL_HELP = "how long the token holds, such as 90d (default: until it is revoked)"


class User(TypedDict):
    name: str
    role: str
    teams: list[str]
    profile: bool
    removed: bool


class EditedUser(User, total=False):
    warnings: list[str]


class NewUser(User):
    token: str
    warnings: list[str]


class Users(TypedDict):
    users: list[User]


class Token(TypedDict):
    id: str
    user: str
    label: str
    created: str
    expires: str | None
    revoked: bool


class NewToken(Token):
    token: str


class Tokens(TypedDict):
    tokens: list[Token]


@commands.add_verb("user", "list", JsonArguments, is_default=True)
def list_users(arguments: JsonArguments) -> None:
    """List the users (the default)."""
    found: Users = call("GET", "/v1/users")
    print_result(arguments, found, "\n".join(map(_format_user, found["users"])) or "There are no users yet.")


class UserArguments(JsonArguments):
    name: str = positional("NAME", "small letters, digits, dots and hyphens")


class UserDetails(UserArguments):
    role: str | None = option("--role", "R", "admin, member (the default) or reader")
    team: list[str] | None = option("--team", "T", "a team of theirs; may be repeated; '' for none", action="append")

    def details(self) -> dict[str, object]:
        """Return these arguments as fields of a request."""
        teams = None if self.team is None else list(filter(None, self.team))
        return {"name": self.name, "role": self.role, "teams": teams}


class AddUserArguments(UserDetails):
    ttl: str | None = option("--ttl", "D", _TTL_HELP)


@commands.add_verb("user", "add", AddUserArguments)
def add_user(arguments: AddUserArguments) -> None:
    """Add a user, and print their first token."""
    added: NewUser = call("POST", "/v1/users", {**arguments.details(), "ttl": arguments.ttl})
    for warning in added["warnings"]:
        print_text(f"Note: {warning}", file=sys.stderr)
    step = "They paste it into `afterword connect URL`, or into the viewer."
    print_result(arguments, added, f"Added {_format_user(added)}. {_SHOWN_ONCE} {step}\n{added['token']}")


class EditUserArguments(UserDetails):
    restore: bool = switch("--restore", help="with edit: bring a removed user back")


@commands.add_verb("user", "edit", EditUserArguments)
def edit_user(arguments: EditUserArguments) -> None:
    """Change a user."""
    if arguments.role is None and arguments.team is None and not arguments.restore:
        raise Invalid("There is nothing to change.", fix="Give --role, --team or --restore.")
    user: EditedUser = call(
        "POST", "/v1/users/edit", {**arguments.details(), "removed": False if arguments.restore else None}
    )
    print_result(arguments, user, "\n".join([_format_user(user), *user.get("warnings", [])]))


@commands.add_verb("user", "remove", UserArguments)
def remove_user(arguments: UserArguments) -> None:
    """Remove a user."""
    user: User = call("POST", "/v1/users/edit", {"name": arguments.name, "removed": True})
    print_result(arguments, user, _format_user(user))


class OwnUserArguments(JsonArguments):
    profile: bool | None = switch(
        "--profile", help="with me: recall your preferences in all projects", action=BooleanOptionalAction
    )


@commands.add_verb("user", "me", OwnUserArguments)
def edit_own_user(arguments: OwnUserArguments) -> None:
    """Change your own settings."""
    if arguments.profile is None:
        raise Invalid("There is nothing to change.", fix="Say --profile or --no-profile.")
    user: User = call("POST", "/v1/me", {"profile": arguments.profile})
    print_result(arguments, user, _format_user(user))


class ListTokensArguments(JsonArguments):
    user: str | None = positional("USER", "a user's name", nargs="?")


@commands.add_verb("token", "list", ListTokensArguments, is_default=True)
def list_tokens(arguments: ListTokensArguments) -> None:
    """List the tokens (the default)."""
    found: Tokens = call("GET", "/v1/tokens")
    tokens = [each for each in found["tokens"] if arguments.user in (None, each["user"])]
    print_result(arguments, {"tokens": tokens}, "\n".join(map(_format_token, tokens)) or "There are no tokens.")


class AddTokenArguments(JsonArguments):
    user: str = positional("USER", "a user's name")
    label: str | None = option("--label", "TEXT", "what it is for, such as laptop")
    ttl: str | None = option("--ttl", "D", _TTL_HELP)


@commands.add_verb("token", "add", AddTokenArguments)
def add_token(arguments: AddTokenArguments) -> None:
    """Make a token, and print it."""
    if not arguments.user:
        raise Invalid("A name is missing.", fix="Write `afterword token add USER`.")
    added: NewToken = call(
        "POST", "/v1/tokens", {"user": arguments.user, "label": arguments.label, "ttl": arguments.ttl}
    )
    print_result(arguments, added, f"{_format_token(added)}. {_SHOWN_ONCE}\n{added['token']}")


class RevokeTokenArguments(JsonArguments):
    id: str = positional("ID", "a token's id")


@commands.add_verb("token", "revoke", RevokeTokenArguments)
def revoke_token(arguments: RevokeTokenArguments) -> None:
    """Revoke a token."""
    if not arguments.id:
        raise Invalid("An id is missing.", fix="Write `afterword token revoke ID`.")
    token: Token = call("POST", "/v1/tokens/revoke", {"id": arguments.id})
    print_result(arguments, token, _format_token(token))


def _format_user(user: User) -> str:
    facts = ["removed" if user["removed"] else user["role"], *(f"@{team}" for team in user["teams"])]
    if user["profile"]:
        facts.append("with a profile")
    return f"{user['name']} ({', '.join(facts)})"


def _format_token(token: Token) -> str:
    end = ""
    if token["revoked"]:
        end = "revoked"
    elif token["expires"]:
        end = f"until {local_time(token['expires'])}"
    facts = [token["user"], token["label"], f"made {local_time(token['created'])}", end]
    return f"{token['id']}  {', '.join(filter(None, facts))}"
