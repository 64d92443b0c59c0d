"""Reads Claude Code's notes on a checkout. A folder that `autoMemoryDirectory` names may serve any project."""

import re
from collections.abc import Iterator
from pathlib import Path

from afterword.agents.claude_code import AGENT, encoded_path, memory_folder
from afterword.agents.rules_files import Workspace
from afterword.importers.native.source import NativeNote, NativeSource, Target, modified
from afterword.importers.peers import claude_code_memory
from afterword.importers.peers.markdown import front_matter, page_files
from afterword.importers.peers.peer import ImportedMemory, Place
from afterword.model.project import Checkout

_SECTION = re.compile(r"(?<=/MEMORY\.md)#.*", re.DOTALL)


def _folders(checkout: Checkout) -> list[str]:
    return [memory_folder(AGENT.config_folder(), Workspace(checkout.root, checkout.root, checkout.main_root))]


def _read(folder: Path, target: Target) -> Iterator[NativeNote]:
    # `/a/b-c` and `/a/b/c` share a folder, as do any two names of one length in another script.
    namesakes = set(claude_code_memory.matching_folders("/", encoded_path(target.checkout.main_root)))
    if not all(map(target.owns, namesakes - {target.checkout.main_root})):
        return
    owns_root = target.owns(target.checkout.main_root)
    for record in claude_code_memory.read_notes(folder, Place()):
        if isinstance(record, ImportedMemory):
            file = Path(_SECTION.sub("", record.draft.id))
            fields = front_matter(file)
            session = fields.text("originSessionId") or fields["metadata"].text("originSessionId")
            # A subfolder that is a project of its own shares its repository's folder too.
            project = target.store.project_of_session(AGENT.name, session)
            if project == target.project or (owns_root and not project):
                yield NativeNote(record.draft, file, (modified(file),), (session,) if session else (), record.relink)


SOURCE = NativeSource(agent=AGENT, folders=_folders, files=page_files, read=_read)
