"""The `export` command."""

import os
from datetime import datetime
from pathlib import Path
from typing import TypedDict

from afterword.cli.arguments import JsonArguments, option, positional
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.output import print_result
from afterword.cli.output_file import choose_output_file, move_to_output
from afterword.text.strings import counted

commands = Commands()


class Exported(TypedDict):
    path: str
    records: int


class ExportArguments(JsonArguments):
    path: str | None = positional("PATH", "a new file, or - for standard output (default: one here)", nargs="?")
    project: str = option("--project", "NAME", "only this project", default="")


@commands.add("export", ExportArguments)
def export(arguments: ExportArguments) -> None:
    """Write every record to a file that `import` reads."""
    default_name = f"afterword-export-{datetime.now():%Y%m%d-%H%M%S}.jsonl"
    target = choose_output_file(arguments.path, default_name, prints_json=arguments.json)
    done: Exported = call("POST", "/local/export", {"project": arguments.project})
    move_to_output(Path(done["path"]), target)
    if target:
        text = f"Wrote {counted(done['records'], 'record')} to {target}. `afterword import` reads it."
        print_result(arguments, {"path": os.path.abspath(target), "records": done["records"]}, text)
