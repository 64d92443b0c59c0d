"""remember, search, brief, show and forget."""

import os
import sys
from argparse import Namespace
from typing import Any

from afterword.cli.attribution import attribution
from afterword.cli.client import call, output
from afterword.cli.input import as_utf8, given_moment, given_text
from afterword.home import find_home
from afterword.model.errors import NotFound


def remember(arguments: Namespace) -> None:
    text = given_text(arguments.text)
    request = {
        name: getattr(arguments, name)
        for name in ("project", "type", "key", "confidence", "importance", "ttl", "symbol", "scope")
    }
    request |= {"text": text, "files": arguments.file, "pinned": arguments.pin, "source": "explicit"}
    request["links"] = [{"type": kind, "to": id} for kind, _, id in (link.partition(":") for link in arguments.link)]

    def for_people(memory: Any) -> str:
        lines = [f"Remembered as {memory['id']}: {find_home().root / memory['path']}"]
        if memory["text"].count("[redacted ") > text.count("[redacted "):
            lines.append("A secret in it was left out.")
        for path, anchor in zip(arguments.file, memory["anchors"], strict=False):
            if not anchor.get("hash") and not os.path.exists(path):
                lines.append(f"There is no file {path} here, so its changes are not watched.")
        return "\n".join([*lines, *consequences(memory)])

    output(arguments, call("POST", "/v1/memories", request), for_people)


def search(arguments: Namespace) -> None:
    given = ("project", "limit", "mode", "type", "agent", "file", "status", "explain", "all_projects")
    request = {name: getattr(arguments, name) for name in given}
    request |= {name: given_moment(getattr(arguments, name), name) for name in ("since", "until", "as_of")}
    found = call("POST", "/v1/search", {**request, "query": as_utf8(arguments.query)})
    nothing = (
        "Nothing found." if arguments.all_projects else "Nothing found here. --all-projects looks in every project."
    )
    output(
        arguments,
        found,
        lambda found: "\n\n".join(_result(each, arguments.all_projects) for each in found["results"]) or nothing,
    )


def brief(arguments: Namespace) -> None:
    found = call("POST", "/v1/context", {"project": arguments.project})
    if found["context"] or arguments.json:
        output(arguments, found, lambda found: found["context"])
    else:
        print("There is nothing to tell a new session here yet.", file=sys.stderr)


def show(arguments: Namespace) -> None:
    output(arguments, call("POST", "/local/read", {"id": arguments.id}), _item)


def forget(arguments: Namespace) -> None:
    output(
        arguments,
        call("POST", f"{memory_route(arguments.id)}/forget"),
        lambda memory: f"Archived {memory['id']}. `afterword restore {memory['id']}` brings it back.",
    )


def memory_route(id: str) -> str:
    if not (id.isascii() and id.isalnum()):
        raise NotFound(f"There is no memory {id!r}.", fix="Find its id with a search.")
    return f"/v1/memories/{id}"


def consequences(memory: Any) -> list[str]:
    verbs = {"supersedes": "It supersedes {}.", "contradicts": "It contradicts {}."}
    return [verbs[link["type"]].format(link["to"]) for link in memory["links"] if link["type"] in verbs]


def _result(result: Any, names_project: bool) -> str:
    is_in_text = result["title"].removeprefix("$ ")[:20] in " ".join(result["text"].split())
    lines = [*([] if is_in_text else [result["title"]]), *result["text"].splitlines(), *result["warnings"]]
    if why := result.get("explanation"):
        parts = ", ".join(f"{name} {value:+.3f}" for name, value in why["parts"].items())
        lines.append(f"score {result['score']:.3f}: {parts}" + (f" (via {why['via']})" if "via" in why else ""))
    facts = [
        result["id"],
        result["type"],
        result["time"][:10],
        *([result["project_name"]] if names_project else []),
        *attribution(result),
    ]
    return "\n    ".join(["  ".join(facts), *filter(None, lines)])


def _item(item: Any) -> str:
    if "path" in item:
        facts = [
            item["type"],
            item["status"],
            f"origin {item['origin']}",
            *(["pinned"] if item["pinned"] else []),
            *(["personal"] if item["scope"] == "personal" else []),
            *attribution(item),
        ]
        return f"{item['id']}  {', '.join(facts)}\n{find_home().root / item['path']}\n\n{item['text']}"
    facts = [item["kind"], item.get("outcome", ""), item["agent"], item["time"], f"session {item['session']}"]
    parts = [
        f"{item['id']}  {', '.join(filter(None, facts))}",
        item.get("command") or item.get("title"),
        item.get("text"),
    ]
    return "\n\n".join(filter(None, parts))
