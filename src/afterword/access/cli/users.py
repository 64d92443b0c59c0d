"""user and token."""

import sys
from argparse import Namespace
from typing import Any

from afterword.cli.client import call, output
from afterword.cli.input import given_flags
from afterword.memories.cli.history import local_time
from afterword.model.errors import Invalid

_ONCE = "The token is shown only this once."


def user(arguments: Namespace) -> None:
    action, name = arguments.action, arguments.name
    if bool(name) != (action in ("add", "edit", "remove")):
        raise Invalid(
            "That is the wrong number of names.", fix=f"Write `afterword user {action}{'' if name else ' NAME'}`."
        )
    arguments.restore = arguments.restore or None
    given_flags(arguments, {"add": ["role", "team", "ttl"], "edit": ["role", "team", "restore"], "me": ["profile"]})
    teams = None if arguments.team is None else list(filter(None, arguments.team))
    if action == "list":
        listed = call("GET", "/v1/users")
        return output(arguments, listed, lambda _: "\n".join(map(_user, listed["users"])) or "There are no users yet.")
    if action == "me":
        if arguments.profile is None:
            raise Invalid("There is nothing to change.", fix="Say --profile or --no-profile.")
        return output(arguments, call("POST", "/v1/me", {"profile": arguments.profile}), _user)
    if action == "add":
        added = call("POST", "/v1/users", {"name": name, "role": arguments.role, "teams": teams, "ttl": arguments.ttl})
        for warning in added["warnings"]:
            print(f"Note: {warning}", file=sys.stderr)
        step = "They paste it into `afterword connect URL`, or into the viewer."
        return output(arguments, added, lambda _: f"Added {_user(added)}. {_ONCE} {step}\n{added['token']}")
    removed = True if action == "remove" else False if arguments.restore else None
    if (arguments.role, teams, removed) == (None, None, None):
        raise Invalid("There is nothing to change.", fix="Give --role, --team or --restore.")
    changes = {"name": name, "role": arguments.role, "teams": teams, "removed": removed}
    return output(arguments, call("POST", "/v1/users/edit", changes), _user)


def token(arguments: Namespace) -> None:
    given_flags(arguments, {"add": ["label", "ttl"]})
    if arguments.action == "list":
        listed = [each for each in call("GET", "/v1/tokens")["tokens"] if arguments.name in (None, each["user"])]
        return output(arguments, {"tokens": listed}, lambda _: "\n".join(map(_token, listed)) or "There are no tokens.")
    if not arguments.name:
        raise Invalid("A name is missing.", fix="Write `afterword token add USER` or `afterword token revoke ID`.")
    if arguments.action == "revoke":
        return output(arguments, call("POST", "/v1/tokens/revoke", {"id": arguments.name}), _token)
    added = call("POST", "/v1/tokens", {"user": arguments.name, "label": arguments.label, "ttl": arguments.ttl})
    return output(arguments, added, lambda _: f"{_token(added)}. {_ONCE}\n{added['token']}")


def _user(user: Any) -> str:
    facts = ["removed" if user["removed"] else user["role"], *(f"@{team}" for team in user["teams"])]
    if user["profile"]:
        facts.append("with a profile")
    return f"{user['name']} ({', '.join(facts)})"


def _token(token: Any) -> str:
    end = "revoked" if token["revoked"] else f"until {local_time(token['expires'])}" if token["expires"] else ""
    facts = [token["user"], token["label"], f"made {local_time(token['created'])}", end]
    return f"{token['id']}  {', '.join(filter(None, facts))}"
