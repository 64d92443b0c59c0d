"""Reads OpenCode's stored sessions as records: each session and then its messages, as its `export` prints them.

Before 1.2 they are JSON files. Since then they are in a database, where OpenCode 2 has tables of its own.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from afterword.agents.payload import Payload
from afterword.agents.transcript_files import DAMAGED, file_records, open_read_only_database, parse_record
from afterword.model.errors import Invalid

if TYPE_CHECKING:
    import apsw

# An id, and the data that is stored under it.
_Row = tuple[object, Payload]
_V1_TABLES = ("session", "message", "part")
_V2_TABLES = ("session_v2", "session_message")


def read_records(path: Path) -> Iterator[Payload]:
    """Yield the records of the database, of a session's file in the JSON storage, or of an export."""
    with path.open("rb") as file:
        if file.read(15) == b"SQLite format 3":
            return database_records(path)
    is_in_storage = path.match("session/*/ses_*.json") and not parse_record(path.read_bytes())["messages"]
    return _storage_records(path) if is_in_storage else file_records(path)


def database_records(path: Path, since: float = 0) -> Iterator[Payload]:
    """Yield the records of the database's sessions, or of those that have changed since a time."""
    import apsw  # The spooler imports this module, and must start quickly.

    try:
        with closing(open_read_only_database(path)) as database:
            old, new = _sessions(database, _V1_TABLES, since), _sessions(database, _V2_TABLES, since)
            for id, header in (old | new).items():
                yield from _session_records(database, id, header, in_v1=id in old, in_v2=id in new)
    except apsw.Error as error:
        raise Invalid(f"This database cannot be read: {error}.", fix="Import what OpenCode's export prints.") from error


def _sessions(database: "apsw.Connection", tables: tuple[str, ...], since: float) -> dict[object, dict[str, object]]:
    """Return the header of each session in one version's tables, by its id and oldest first."""
    if not all(database.table_exists(None, table) for table in tables):
        return {}
    present = {column[1] for column in database.execute(f"PRAGMA table_info({tables[0]})")}
    optional = ", ".join(name if name in present else "NULL" for name in ("fork_session_id", "revert"))
    changed = f"WHERE time_updated >= {int(since * 1000)}" if since and "time_updated" in present else ""
    columns = f"id, parent_id, directory, time_created, {optional}"
    sql = f"SELECT {columns} FROM {tables[0]} {changed} ORDER BY time_created, id"
    return {
        id: {
            "id": id,
            "parentID": parent,
            "directory": folder,
            "time": {"created": time},
            "fork": {"sessionID": fork},
            "revert": Payload(revert).decoded().value,
        }
        for id, parent, folder, time, fork, revert in database.execute(sql)
    }


def _session_records(
    database: "apsw.Connection", session: object, header: dict[str, object], *, in_v1: bool, in_v2: bool
) -> Iterator[Payload]:
    """Yield a session and its messages. OpenCode 2 copies those of 1 with their ids, and the copies are left out."""

    def rows(table: str, owner: str, id: object) -> list[_Row]:
        sql = f"SELECT id, CAST(data AS BLOB) FROM {table} WHERE {owner} = ? ORDER BY time_created, id"
        return [(key, parse_record(data)) for key, data in database.execute(sql, (str(id),))]

    old = rows("message", "session_id", session) if in_v1 else []
    copied = {id for id, _ in old}
    sql = "SELECT id, type, CAST(data AS BLOB) FROM session_message WHERE session_id = ? ORDER BY seq"
    stored = database.execute(sql, (str(session),)) if in_v2 else ()
    new = [Payload(_with_fields(parse_record(data), id=id, type=kind)) for id, kind, data in stored if id not in copied]
    # The header has the folder that the session was last moved to.
    left = (each["previous"]["location"].text("directory") for each in new if each.text("type") == "location-switched")
    yield Payload({"info": header | {"directory": next(left, "") or header["directory"]}})
    for message in old:
        yield from _message_records(message, rows("part", "message_id", message[0]))
    yield from new


def _storage_records(path: Path) -> Iterator[Payload]:
    """Yield the session in `storage/session/PROJECT/ID.json`, and the messages that are stored beside it."""

    def rows(kind: str, owner: object) -> list[_Row]:
        files = (path.parents[2] / kind / str(owner)).glob("*.json")
        return [(file.stem, parse_record(file.read_bytes())) for file in sorted(files)]

    lineage = [parse_record(path.read_bytes())]
    # A subagent's events belong to the session that is the first of its line.
    while (parent := lineage[0].text("parentID")).replace("_", "").isalnum():
        file = path.with_name(f"{parent}.json")
        if not file.is_file() or any(each.text("id") == parent for each in lineage):
            break
        lineage.insert(0, parse_record(file.read_bytes()))
    yield from (Payload({"info": each.value}) if each else DAMAGED for each in lineage)
    for message in sorted(rows("message", path.stem), key=lambda row: row[1]["time"].number("created") or 0):
        yield from _message_records(message, rows("part", message[0]))


def _message_records(message: _Row, parts: Iterable[_Row]) -> Iterator[Payload]:
    """Yield a message of OpenCode 1 with its parts, after an empty record for each row that is damaged."""
    info, *rest = (_with_fields(data, id=id) for id, data in (message, *parts))
    yield from (DAMAGED for each in (info, *rest) if each is None)
    yield Payload({"info": info, "parts": rest})


def _with_fields(data: Payload, **fields: object) -> object:
    return {**data.value, **fields} if isinstance(data.value, dict) else None
