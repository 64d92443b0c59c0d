"""The `history` command."""

import os
from typing import TypedDict

from afterword.cli.arguments import ProjectArguments, positional
from afterword.cli.attribution import describe_actor
from afterword.cli.client import call
from afterword.cli.command import Commands
from afterword.cli.output import local_time, print_result
from afterword.cli.replies import Memory
from afterword.memories.cli.common import describe_changes, format_memory_line, memory_route
from afterword.model.errors import NotFound
from afterword.text.strings import counted

commands = Commands()


class Version(TypedDict):
    since: str
    by: str
    memory: Memory
    user: str
    role: str


class MemoryHistory(TypedDict):
    versions: list[Version]
    chain: list[Memory]


class FileChange(TypedDict):
    page: str
    agent: str
    title: str
    time: str
    edits: int
    commit: str


class FileHistory(TypedDict):
    path: str
    memories: list[Memory]
    warnings: dict[str, list[str]]
    changes: list[FileChange]


class HistoryArguments(ProjectArguments):
    id: str = positional("ID|PATH", "a memory, or a file of the project")


@commands.add("history", HistoryArguments)
def show_history(arguments: HistoryArguments) -> None:
    """Print a memory's versions, or what is known of a file's past."""
    is_file, is_whole_id = os.path.exists(arguments.id), len(arguments.id) == 12
    if arguments.id.isascii() and arguments.id.isalnum() and (is_whole_id or not is_file):
        try:
            history: MemoryHistory = call("GET", f"{memory_route(arguments.id)}/history")
        except NotFound:
            if is_whole_id and not is_file:
                raise
        else:
            print_result(arguments, history, _format_memory_history(history))
            return
    file: FileHistory = call("POST", "/v1/files/history", {"path": arguments.id, "project": arguments.project})
    print_result(arguments, file, _format_file_history(file))


def _format_memory_history(history: MemoryHistory) -> str:
    parts = []
    before = None
    for version in history["versions"]:
        author = describe_actor(version["by"], version["user"], version["role"])
        heading = f"Version {version['memory']['version']}, {local_time(version['since'])}, by {author}"
        parts.append("\n    ".join([heading, *describe_changes(before, version["memory"])]))
        before = version["memory"]
    if len(history["chain"]) > 1:
        parts.append("\n    ".join(["These replaced one another:", *map(format_memory_line, history["chain"])]))
    return "\n\n".join(parts)


def _format_file_history(file: FileHistory) -> str:
    learned = [" ".join([format_memory_line(memory), *file["warnings"][memory["id"]]]) for memory in file["memories"]]
    changed = [
        f"{each['page']}  {local_time(each['time'])}  {each['agent']}, "
        + f"{counted(each['edits'], 'edit')}: {each['title']}"
        + (f"\n      commit {each['commit']}" if each["commit"] else "")
        for each in file["changes"]
    ]
    sections = {f"Learned about {file['path']}": learned, f"Sessions that changed {file['path']}": changed}
    found = "\n\n".join("\n    ".join([heading, *lines]) for heading, lines in sections.items() if lines)
    return found or f"No session changed {file['path']}, and no memory is about it or has that id."
