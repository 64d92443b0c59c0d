"""connect, disconnect, share, sync and handoff."""

import getpass
import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from afterword.cli.client import call, output
from afterword.cli.input import given_text
from afterword.model.errors import Invalid
from afterword.model.text import counted
from afterword.text_io import read_user_text

_WHAT_GOES = (
    "Teammates get its facts, decisions, lessons and workflows. Your sessions, handoffs and personal memories go there "
    "too, for your other machines: no other user sees them, but the server's owner can read its disk."
)


def connect(arguments: Namespace) -> None:
    request = {"url": arguments.url, "ca": _authority(arguments.ca), "allow_http": arguments.allow_http}
    done = call("POST", "/local/connect", {**request, "token": _token(arguments.url)})
    shared = ", ".join(done["projects"])
    step = f"It shares {shared}." if shared else "Nothing is shared yet: run `afterword share` in a repository."
    line = f"Connected to {done['url']} as {done['user']} ({done['role']}). {step}"
    output(arguments, done, lambda _: "\n".join([line, *_warnings(done)]))


def disconnect(arguments: Namespace) -> None:
    done = call("POST", "/local/disconnect")
    output(arguments, done, lambda _: f"Disconnected from {done['url']}. {_unshared(done)}".strip())


def share(arguments: Namespace) -> None:
    request = {"project": arguments.project, "name": arguments.name}
    if arguments.stop:
        return output(arguments, call("POST", "/local/unshare", request), _unshared)
    done = call("POST", "/local/share", request)
    return output(arguments, done, lambda _: "\n".join([_home(done), _WHAT_GOES, *_exchanged(done), *_warnings(done)]))


def sync(arguments: Namespace) -> None:
    if (arguments.name or arguments.ca or arguments.allow_http) and not arguments.url:
        raise Invalid("--as, --ca and --allow-http go with a URL.")
    if arguments.name and len(arguments.project) > 1:
        raise Invalid("--as names one project.", fix="Sync them one at a time.")
    request = {"url": arguments.url, "name": arguments.name, "ca": _authority(arguments.ca)}
    request["allow_http"] = arguments.allow_http
    request["token"] = _token(arguments.url) if arguments.url else None
    rounds = [call("POST", "/local/sync", {**request, "project": project}) for project in arguments.project or [""]]
    warnings = list(dict.fromkeys(warning for done in rounds for warning in done["warnings"]))
    whole = {"exchanged": [each for done in rounds for each in done["exchanged"]], "warnings": warnings}
    lines = []
    for done in rounds:
        if done["home"]:
            lines.append(_home(done))
        lines += _exchanged(done)
    output(arguments, whole, lambda _: "\n".join([*lines, *_warnings(whole)]))


def handoff(arguments: Namespace) -> None:
    request = {"project": arguments.project, "session": arguments.session}
    if not arguments.to:
        found = call("POST", "/local/handoff", request)
        return output(arguments, found, lambda _: found["context"] or "There is no recent work to hand off.")
    given = call("POST", "/v1/handoffs/give", {**request, "to": arguments.to})
    return output(
        arguments, given, lambda _: f"The next session of {given['to']}'s here is told this:\n\n{given['text']}"
    )


def _token(url: str) -> str:
    """Never an argument, which other users of the machine could read."""
    prompt = f"Your token for {url} (or Enter, if one is saved): "
    try:
        token = getpass.getpass(prompt) if sys.stdin.isatty() else given_text(["-"])
    except EOFError:
        token = ""
    if (token := token.strip()) and not (token.isascii() and token.isprintable() and " " not in token):
        raise Invalid("That is no token.", fix="Give just the token: one word that starts with aw_.")
    return token


def _authority(path: str | None) -> str:
    if not path:
        return ""
    try:
        text = read_user_text(Path(path).read_bytes()).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeError:
        text = ""
    if not (certificates := re.findall(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", text)):
        raise Invalid(f"{path} holds no certificate.", fix="It must be in PEM form.")
    return "\n".join(certificates)


def _home(done: Any) -> str:
    return f"{'Started' if done['is_new'] else 'Joined'} the project {done['name']} on {done['home']}."


def _exchanged(done: Any) -> list[str]:
    lines = []
    for each in done["exchanged"]:
        sent = f"sent {_amounts(each['sent'])}" if each["may_write"] else "you may only read it, so nothing is sent"
        if not each["project"].startswith("@") or each["sent"] or each["received"]:
            lines.append(f"{each['project']}: {sent}; received {_amounts(each['received'])}.")
        lines += [f"Conflict in memory {id}: {text}" for id, text in each["conflicts"].items()]
        lines += [f"Not exchanged, {id}: {why}" for id, why in each["failures"].items()]
    return lines


def _amounts(counts: Any) -> str:
    nouns = {"memories": ("memory", "memories"), "events": ("event",), "cards": ("board entry", "board entries")}
    nouns["purges"] = ("purge",)
    return ", ".join(counted(counts[name], *noun) for name, noun in nouns.items() if counts.get(name)) or "nothing"


def _unshared(done: Any) -> str:
    unsent = f" {counted(done['unsent'], 'change')} had not gone yet, and will not." if done["unsent"] else ""
    shared = ", ".join(done["projects"])
    return shared and f"No longer shared: {shared}. Each side keeps what it has.{unsent}"


def _warnings(done: Any) -> list[str]:
    return [f"Warning: {warning}" for warning in done["warnings"]]
