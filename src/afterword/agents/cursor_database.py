"""Reads the chats in Cursor's state.vscdb, the only record of those from before it wrote transcripts."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from afterword.agents.payload import Payload
from afterword.agents.transcript_files import open_read_only_database, parse_record
from afterword.model.errors import Invalid

if TYPE_CHECKING:
    import apsw

# The key of a first record of our own, by which a database without chats is recognised too.
DATABASE_KEY = "afterword_cursor_database"
# Chats whose workspace is not known share a project of this name.
_UNKNOWN_FOLDER = "/cursor"
_CHAT_KEYS = "SELECT key FROM cursorDiskKV WHERE key > 'composerData:' AND key < 'composerData;' AND value IS NOT NULL"


def database_records(path: Path) -> Iterator[Payload]:
    """Yield each chat that has no transcript, as a document of its `head` and its `bubbles`."""
    import apsw  # The spooler imports this module, and must start quickly.

    try:
        with closing(open_read_only_database(path)) as database:
            if database.table_exists(None, "cursorDiskKV"):
                yield Payload({DATABASE_KEY: True})
                yield from _read_chats(database, _workspace_folders(path.parent.parent / "workspaceStorage"))
    except apsw.Error as error:
        raise Invalid(f"This database cannot be read: {error}.", fix="Close Cursor, and try again.") from error


def _read_chats(database: "apsw.Connection", folders: dict[str, str]) -> Iterator[Payload]:
    transcribed = {path.stem for path in Path.home().glob(".cursor/projects/*/agent-transcripts/*")}
    for (key,) in database.execute(_CHAT_KEYS).fetchall():
        id = str(key).removeprefix("composerData:")
        if id in transcribed:
            continue
        head = _read_value(database, "cursorDiskKV", str(key))
        if not isinstance(head.value, dict):
            yield Payload(None)
            continue
        # Older versions keep the messages in the chat's own row.
        keys = (f"bubbleId:{id}:{each.text('bubbleId')}" for each in head["fullConversationHeadersOnly"])
        bubbles = [*head["conversation"]] or [_read_value(database, "cursorDiskKV", each) for each in keys]
        folder = head["workspaceIdentifier"]["uri"].text("fsPath") or folders.get(id, _UNKNOWN_FOLDER)
        placed = {**head.value, "composerId": id, "workspaceIdentifier": {"uri": {"fsPath": folder}}}
        yield Payload({"head": placed, "bubbles": [each.value for each in bubbles]})


def _workspace_folders(storage: Path) -> dict[str, str]:
    """Return the folder of each chat that a workspace's own database lists."""
    import apsw

    folders: dict[str, str] = {}
    for described in sorted(storage.glob("*/workspace.json")):
        with (
            suppress(OSError, ValueError, apsw.Error),
            closing(open_read_only_database(described.with_name("state.vscdb"))) as database,
        ):
            folder = unquote(urlsplit(Payload.parse(described.read_bytes()).text("folder")).path)
            chats = _read_value(database, "ItemTable", "composer.composerData")["allComposers"]
            folders |= {chat.text("composerId"): folder for chat in chats if folder}
    return folders


def _read_value(database: "apsw.Connection", table: str, key: str) -> Payload:
    row = database.execute(f"SELECT CAST(value AS BLOB) FROM {table} WHERE key = ?", (key,)).fetchone()
    return parse_record(row[0]) if row and isinstance(row[0], bytes) else Payload(None)
