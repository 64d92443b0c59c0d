"""The `connect`, `disconnect`, `share` and `sync` commands."""

import re
from pathlib import Path
from typing import TypedDict

from afterword.cli.arguments import JsonArguments, ProjectArguments, option, positional, switch
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.input import read_secret
from afterword.cli.output import print_result
from afterword.model.errors import Invalid
from afterword.support.text_io import read_user_text
from afterword.text.strings import counted

commands = Commands()
_WHAT_IS_SHARED = (
    "Teammates get its facts, decisions, lessons and workflows. Your sessions, handoffs and personal memories go there "
    "too, for your other machines: no other user sees them, but the server's owner can read its disk."
)
_CA_HELP = "trust this certificate authority for it, in place of the system's"
_ALLOW_HTTP_HELP = "send the token over plain HTTP to another host; only for a network that you trust"


class Connected(TypedDict):
    url: str
    user: str
    role: str
    projects: list[str]
    warnings: list[str]


class Unshared(TypedDict):
    url: str
    projects: list[str]
    unsent: int


class Exchanged(TypedDict):
    project: str
    sent: dict[str, int]
    received: dict[str, int]
    may_write: bool
    conflicts: dict[str, str]
    failures: dict[str, str]


class Shared(TypedDict):
    home: str
    name: str
    is_new: bool
    exchanged: list[Exchanged]
    warnings: list[str]


class ConnectArguments(JsonArguments):
    url: str = positional("URL", "such as https://memory.example.com")
    ca: str | None = option("--ca", "FILE", _CA_HELP)
    allow_http: bool = switch("--allow-http", help=_ALLOW_HTTP_HELP)


@commands.add("connect", ConnectArguments)
def connect(arguments: ConnectArguments) -> None:
    """Connect this machine to a team server."""
    request = {"url": arguments.url, "ca": _read_certificates(arguments.ca), "allow_http": arguments.allow_http}
    done: Connected = call("POST", "/local/connect", {**request, "token": _read_token(arguments.url)})
    shared = ", ".join(done["projects"])
    step = f"It shares {shared}." if shared else "Nothing is shared yet: run `afterword share` in a repository."
    line = f"Connected to {done['url']} as {done['user']} ({done['role']}). {step}"
    print_result(arguments, done, "\n".join([line, *_format_warnings(done["warnings"])]))


@commands.add("disconnect", JsonArguments)
def disconnect(arguments: JsonArguments) -> None:
    """Stop sharing with the team server."""
    done: Unshared = call("POST", "/local/disconnect")
    print_result(arguments, done, f"Disconnected from {done['url']}. {_format_unshared(done)}".strip())


class ShareArguments(ProjectArguments):
    name: str | None = option("--as", "NAME", "its name there, such as payments/shop")
    stop: bool = switch("--stop", help="share it no longer")


@commands.add("share", ShareArguments)
def share(arguments: ShareArguments) -> None:
    """Start or stop sharing a project with the team server."""
    request = {"project": arguments.project, "name": arguments.name}
    if arguments.stop:
        stopped: Unshared = call("POST", "/local/unshare", request)
        print_result(arguments, stopped, _format_unshared(stopped))
    else:
        done: Shared = call("POST", "/local/share", request)
        lines = [_format_upstream(done), _WHAT_IS_SHARED, *_format_exchange(done), *_format_warnings(done["warnings"])]
        print_result(arguments, done, "\n".join(lines))


class SyncArguments(JsonArguments):
    url: str | None = positional("URL", "the first time, its token is read from standard input", nargs="?")
    projects: list[str] = option("--project", "NAME", "this project; may be repeated", action="append", default=[])
    name: str | None = option("--as", "NAME", "its name there")
    ca: str | None = option("--ca", "FILE", _CA_HELP)
    allow_http: bool = switch("--allow-http", help=_ALLOW_HTTP_HELP)


@commands.add("sync", SyncArguments)
def sync(arguments: SyncArguments) -> None:
    """Exchange projects with their upstream servers now."""
    if (arguments.name or arguments.ca or arguments.allow_http) and not arguments.url:
        raise Invalid("--as, --ca and --allow-http go with a URL.")
    if arguments.name and len(arguments.projects) > 1:
        raise Invalid("--as names one project.", fix="Sync them one at a time.")
    request = {
        "url": arguments.url,
        "name": arguments.name,
        "ca": _read_certificates(arguments.ca),
        "allow_http": arguments.allow_http,
        "token": _read_token(arguments.url) if arguments.url else None,
    }
    replies: list[Shared] = [
        call("POST", "/local/sync", {**request, "project": project}) for project in arguments.projects or [""]
    ]
    warnings = list(dict.fromkeys(warning for done in replies for warning in done["warnings"]))
    total = {"exchanged": [each for done in replies for each in done["exchanged"]], "warnings": warnings}
    lines = []
    for done in replies:
        if done["home"]:
            lines.append(_format_upstream(done))
        lines += _format_exchange(done)
    print_result(arguments, total, "\n".join([*lines, *_format_warnings(warnings)]))


def _read_token(url: str) -> str:
    """Return the token that the user types or pipes in, or "" to use the saved one."""
    token = read_secret(f"Your token for {url} (or Enter, if one is saved): ").strip()
    if not token.isascii() or not token.isprintable() or " " in token:
        raise Invalid("That is no token.", fix="Give just the token: one word that starts with aw_.")
    return token


def _read_certificates(path: str | None) -> str:
    """Return the PEM certificates in a file, or "" if no file is named."""
    if not path:
        return ""
    try:
        text = read_user_text(Path(path).read_bytes()).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeError:
        text = ""
    if not (certificates := re.findall(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", text)):
        raise Invalid(f"{path} holds no certificate.", fix="It must be in PEM form.")
    return "\n".join(certificates)


def _format_upstream(done: Shared) -> str:
    return f"{'Started' if done['is_new'] else 'Joined'} the project {done['name']} on {done['home']}."


def _format_exchange(done: Shared) -> list[str]:
    lines = []
    for each in done["exchanged"]:
        sent = (
            f"sent {_format_amounts(each['sent'])}" if each["may_write"] else "you may only read it, so nothing is sent"
        )
        if not each["project"].startswith("@") or each["sent"] or each["received"]:
            lines.append(f"{each['project']}: {sent}; received {_format_amounts(each['received'])}.")
        lines += [f"Conflict in memory {id}: {text}" for id, text in each["conflicts"].items()]
        lines += [f"Not exchanged, {id}: {why}" for id, why in each["failures"].items()]
    return lines


def _format_amounts(counts: dict[str, int]) -> str:
    nouns = {
        "memories": ("memory", "memories"),
        "events": ("event",),
        "cards": ("board entry", "board entries"),
        "purges": ("purge",),
    }
    return ", ".join(counted(counts[name], *noun) for name, noun in nouns.items() if counts.get(name)) or "nothing"


def _format_unshared(done: Unshared) -> str:
    unsent = f" {counted(done['unsent'], 'change')} had not gone yet, and will not." if done["unsent"] else ""
    shared = ", ".join(done["projects"])
    return f"No longer shared: {shared}. Each side keeps what it has.{unsent}" if shared else ""


def _format_warnings(warnings: list[str]) -> list[str]:
    return [f"Warning: {warning}" for warning in warnings]
