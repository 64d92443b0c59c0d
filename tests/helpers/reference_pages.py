"""Fills the marked parts of docs/reference/ from the product. Run this file to write them."""

import argparse
import inspect
import re
from collections import Counter
from pathlib import Path

import msgspec

from afterword.main import build_parser
from afterword.model.errors import ErrorCode
from afterword.server.mcp.catalog import TOOLS
from afterword.server.openapi import describe
from afterword.server.operations import OPERATIONS
from afterword.support.settings import Settings

from tests.helpers import agent_tables

PAGES = sorted((Path(__file__).parents[2] / "docs/reference").glob("*.md"))


def table(heading, rows):
    lines = ([cell.replace("|", r"\|") for cell in cells] for cells in [heading, ["---"] * len(heading), *rows])
    return "".join(f"|{'|'.join(cells)}|\n" for cells in lines)


def command_parsers():
    return build_parser()._subparsers._group_actions[0].choices


def metavars(action):
    return action.metavar if isinstance(action.metavar, tuple) else [action.metavar]


def arguments(command):
    verbs = command._subparsers._group_actions[0].choices if command._subparsers else {}
    rows = [
        (f"`{parser.usage.removesuffix(' [options]') % {'prog': verb}}`", parser.description)
        for verb, parser in verbs.items()
    ]
    actions = [action for parser in verbs.values() for action in parser._actions if not action.option_strings]
    rows += [
        (f"`{' '.join(filter(None, [*action.option_strings[:1], *metavars(action)]))}`", action.help or "")
        for action in [*actions, *command._actions]
        if action.dest not in ("help", "json", "verb") and action.help != argparse.SUPPRESS
    ]
    return list(dict.fromkeys(rows))


def commands():
    parsers = command_parsers()
    uses = Counter(row for command in parsers.values() for row in arguments(command))
    common = [row for row, count in uses.items() if count >= 3 and row[0].startswith("`--")]
    parts = ["These flags mean the same in each command that takes them:\n", table(["Flag", "Meaning"], common)]
    for name, command in parsers.items():
        shared = ", ".join(row[0].split()[0].rstrip("`") + "`" for row in arguments(command) if row in common)
        own = [row for row in arguments(command) if row not in common]
        parts.append(f"## `{name}`\n\n{command.description}" + (f" Takes {shared}.\n" if shared else "\n"))
        if own:
            parts.append(table(["Argument", "Meaning"], own))
    return "\n".join(parts)


def routes():
    needs = {operation.method + operation.path: operation.need.value for operation in OPERATIONS}
    needs |= {"GET/health": "no token", "GET/metrics": "admin", "GET/v1/stream": "reader"}
    rows = [
        [f"`{method.upper()} {path}`", needs[method.upper() + path], route.get("description") or route["summary"]]
        for path, methods in sorted(describe()["paths"].items())
        for method, route in methods.items()
    ]
    return table(["Route", "Needs", "Does"], rows)


def errors():
    meanings = re.findall(r'= "(\w+)"\n +"""(.*)"""', inspect.getsource(ErrorCode))
    assert [code for code, _ in meanings] == list(ErrorCode)
    return table(["Code", "Meaning"], [[f"`{code}`", meaning] for code, meaning in meanings])


def tool_row(tool):
    schema = tool.input_schema()
    names = (f"**`{name}`**" if name in schema["required"] else f"`{name}`" for name in schema["properties"])
    return [f"`{tool.name}`", tool.description, ", ".join(names)]


def tools():
    return "\n".join(
        (f"## The `{toolset}` toolset\n\n" if toolset else "")
        + table(["Tool", "Does", "Arguments"], [tool_row(tool) for tool in TOOLS.values() if tool.toolset == toolset])
        for toolset in dict.fromkeys(tool.toolset for tool in TOOLS.values())
    )


def allowed(schema):
    if "maximum" in schema:
        return f"{schema['minimum']} to {schema['maximum']}"
    if "minimum" in schema:
        return f"{schema['minimum']} or more"
    return ", ".join(f"`{value}`" for value in schema.get("enum", []))


def settings():
    meanings = dict(re.findall(r'(\w+): .*\n +"""(.*)"""', inspect.getsource(Settings)))
    rows = [
        [
            f"`{name}`",
            f"`{msgspec.json.encode(schema['default']).decode()}`" if schema["default"] != "" else "",
            allowed(schema),
            "" if name.startswith("weight_") else meanings[name],
        ]
        for name, schema in msgspec.json.schema(Settings)["$defs"]["Settings"]["properties"].items()
    ]
    return table(["Setting", "Default", "Values", "Meaning"], rows)


def abilities():
    heading = ["Agent", "Records", "Adds context at", "MCP", "Import", "Tested", "Limits"]
    return table(heading, agent_tables.rows(agent_tables.abilities))


def files():
    return table(["Name", "Files"], agent_tables.rows(agent_tables.files))


def as_it_should_be(page):
    parts = {part.__name__: part for part in (commands, routes, errors, tools, settings, abilities, files)}
    marked = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
    return marked.sub(lambda found: f"{found[1]}\n{parts[found[2]]()}\n{found[3]}", page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(as_it_should_be(page), encoding="utf-8")
