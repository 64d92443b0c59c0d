"""The public surface only grows. Run this file to add what is new to the snapshot; it never takes a line out.

Each line is a thing and something that it offers or, after `needs`, something that a caller must give it.
"""

import inspect
from pathlib import Path

from afterword import client
from afterword.main import build_parser
from afterword.server.mcp.catalog import TOOLS
from afterword.server.openapi import describe
from afterword.support.settings import Settings

SNAPSHOT = Path(__file__).parents[1] / "fixtures/surface.tsv"
_LIMITS = ("maximum", "minimum", "maxLength", "minLength", "maxItems", "pattern")


def commands():
    for name, command in build_parser()._subparsers._group_actions[0].choices.items():
        places = [action for action in command._actions if not action.option_strings]
        for action in command._actions:
            for label in action.option_strings or [f"argument {places.index(action) + 1}"]:
                yield f"command {name}", f"{label}{' VALUE' if action.option_strings and action.nargs != 0 else ''}"
                yield from ((f"command {name}", f"{label} {choice}") for choice in action.choices or ())
                yield from [(f"command {name}", f"needs {label}")] * (action.required and action.nargs != "*")
        verbs = command._subparsers._group_actions[0].choices if command._subparsers else {}
        for verb, parser in verbs.items():
            for place, action in enumerate(parser._get_positional_actions(), start=2):
                yield f"command {name}", f"argument {place}"
                if action.required and action.nargs != "*":
                    yield f"command {name} {verb}", f"needs argument {place}"


def routes():
    api = describe()
    for path, methods in api["paths"].items():
        for method, route in methods.items():
            if "operationId" in route:  # Generated clients name their methods after it.
                yield f"{method.upper()} {path}", f"named {route['operationId']}"
            for part, body in (("takes", route.get("requestBody", {})), ("gives", route["responses"]["200"])):
                kinds = [each["schema"] for each in body.get("content", {}).values()]
                yield (
                    f"{method.upper()} {path}",
                    f"{part} {' '.join(kind for each in kinds for kind in _kinds(each))}".strip(),
                )
    for name, schema in api["components"]["schemas"].items():
        yield from _fields(f"schema {name}", schema)


def _fields(thing, schema):
    yield from ((thing, f"value {value}") for value in schema.get("enum", ()))
    # Only a request refuses unknown fields. A reply may gain some that are always there.
    is_request = schema.get("additionalProperties") is False or thing.startswith("tool")
    for name, field in schema.get("properties", {}).items():
        yield from ((thing, f"{name}: {kind}") for kind in _kinds(field))
        if name in schema.get("required", ()):
            yield thing, f"{'needs' if is_request else 'always'} {name}"
        limits = ((key, each[key]) for each in field.get("anyOf", [field]) for key in _LIMITS if key in each)
        yield from ((thing, f"needs {name} {key} {value}") for key, value in limits if is_request)


def _kinds(schema):
    for each in schema.get("anyOf", [schema]):
        if "$ref" in each:
            yield each["$ref"].rpartition("/")[2]
        elif "items" in each:
            yield from (f"[{kind}]" for kind in _kinds(each["items"]))
        else:
            yield from map(str, each.get("enum") or [each.get("type", "any")])


def tools():
    for tool in TOOLS.values():
        yield f"tool {tool.name}", f"in {tool.toolset or 'every toolset'}"
        yield from _fields(f"tool {tool.name}", tool.input_schema())


def python():
    for name in client.__all__:
        thing = getattr(client, name)
        members = {key: value for key, value in vars(thing).items() if key == "__init__" or not key.startswith("_")}
        yield from ((f"python {name}", key) for key in (*members, *getattr(thing, "__annotations__", ())))
        for key, member in members.items():
            for place, each in enumerate(
                inspect.signature(member).parameters.values() if inspect.isfunction(member) else ()
            ):
                yield f"python {name}.{key}", each.name if each.kind is each.KEYWORD_ONLY else f"{each.name} at {place}"
                if each.default is each.empty and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
                    yield f"python {name}.{key}", f"needs {each.name}"


def surface():
    return {*commands(), *routes(), *tools(), *python(), *(("settings", name) for name in Settings.__struct_fields__)}


def snapshot():
    return {tuple(line.split("\t")) for line in SNAPSHOT.read_text(encoding="utf-8").splitlines()}


def breaks(old, new):
    known = {(thing, line.partition(":")[0]) for thing, line in old}
    things = {thing for thing, _ in old}

    def binds_old_callers(thing, need):
        field, _, limit = need.removeprefix("needs ").partition(" ")
        return (thing, field) in known if limit and thing.startswith("schema") else thing in things

    gone = {each for each in old - new if not each[1].startswith("needs ")}
    return gone | {each for each in new - old if each[1].startswith("needs ") and binds_old_callers(*each)}


def test_nothing_that_was_released_is_gone_or_asks_for_more():
    assert breaks(snapshot(), surface()) == set()


def test_all_that_is_new_is_in_the_snapshot():
    assert surface() - snapshot() == set()


def test_a_break_is_told_from_an_addition():
    old = {("schema A", "text: string"), ("schema A", "needs text"), ("command a", "--json")}
    harmless = {("schema A", "more: string"), ("schema A", "needs more maxLength 9"), ("schema B", "needs id")}

    assert breaks(old, old - {("schema A", "needs text")} | harmless) == set()
    for line in (("schema A", "needs more"), ("schema A", "needs text maxLength 9"), ("command a", "needs argument 1")):
        assert breaks(old, old | {line}) == {line}
    assert breaks(old, old - {("command a", "--json")}) == {("command a", "--json")}


if __name__ == "__main__":
    assert not (broken := breaks(snapshot(), surface())), broken
    SNAPSHOT.write_text(
        "".join(f"{thing}\t{line}\n" for thing, line in sorted(snapshot() | surface())), encoding="utf-8"
    )
