"""The docs match the product. Run this file to write docs/commands.md."""

import re
from pathlib import Path

from afterword.cli.main import build_parser
from afterword.operations import OPERATIONS
from afterword.server.tools import TOOLS
from afterword.settings import Settings

ROOT = Path(__file__).parents[1]
INTRO = """# Commands

A command works on the project of the current folder, and starts the server if it needs it. With `--json` it prints one
JSON value and nothing else. Errors go to stderr, with a non-zero status.
"""


def commands_page():
    parts = [INTRO]
    for name, command in build_parser()._subparsers._group_actions[0].choices.items():
        rows = [
            f"| `{' '.join(filter(None, [*action.option_strings[:1], action.metavar]))}` | {action.help or ''} |\n"
            for action in command._actions
            if action.dest not in ("help", "json")
        ]
        table = f"\n| Argument | Meaning |\n|---|---|\n{''.join(rows)}" if rows else ""
        parts.append(f"## `{name}`\n\n{command.description}\n{table}")
    return "\n".join(parts)


def read(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_commands_page_is_current():
    assert read("commands.md") == commands_page()


def test_every_route_tool_and_setting_is_documented():
    for operation in OPERATIONS:
        assert (f"`{operation.method} {operation.path}`" in read("api.md")) is operation.is_public
    for tool in TOOLS:
        assert f"| `{tool}` |" in read("api.md")
    for setting in Settings.__struct_fields__:
        assert f"| `{setting}` | `AFTERWORD_{setting.upper()}` |" in read("settings.md")


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


if __name__ == "__main__":
    (ROOT / "docs/commands.md").write_text(commands_page(), encoding="utf-8")
