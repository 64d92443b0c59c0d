"""The adapter for OpenCode. It has no command hooks, so a plugin, opencode.js, runs ours."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import SERVER_NAME, Launchers, Member
from afterword.agents.config.formats import JSONC
from afterword.agents.importable import Importable
from afterword.agents.payload import Payload
from afterword.agents.plugin import plugin_event, plugin_file, plugin_hooks
from afterword.agents.questions import with_answers
from afterword.agents.request_errors import error_event
from afterword.agents.rules_files import files_in
from afterword.agents.tool_calls import tool_call_event
from afterword.agents.transcript_files import file_records, open_read_only_database, parse_record
from afterword.model.errors import Invalid
from afterword.model.event import Action, Kind, RawEvent

NAME = "opencode"
HOOKS = plugin_hooks(Kind.COMPACTION, Kind.SUMMARY, Kind.ERROR, Kind.END)
ACTIONS = {
    "bash": Action.COMMAND,
    "read": Action.READ,
    **dict.fromkeys(("edit", "multiedit", "write", "patch", "apply_patch"), Action.EDIT),
    **dict.fromkeys(("grep", "glob", "list"), Action.SEARCH),
    "todowrite": Action.PLAN,
    "question": Action.QUESTION,
}
_CAUSES = {
    "ProviderAuthError": "authentication failed",
    "ContextOverflowError": "context limit",
    "MessageOutputLengthError": "output limit",
    "ContentFilterError": "content filter",
}
_RUN_BY_USER = "The following tool was executed by the user"
_CLOCK_GAP = timedelta(seconds=1)
_YEAR_9000_MS = 221_845_392_000_000


def config_edits(folder: Path, launchers: Launchers, agent: str = NAME) -> list[ConfigEdit]:
    """Return the edits that add the plugin and the MCP server. `agent` may name one that is built on OpenCode."""
    server = Member(("mcp", SERVER_NAME), {"type": "local", "command": [str(launchers.mcp)]})
    # The agent merges this file with a .jsonc beside it.
    return [
        plugin_file(folder / "plugins/afterword.js", agent, launchers, script=NAME),
        JsonEdit(folder / f"{agent}.json", "MCP server", [server], accepts=JSONC),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = plugin_event(kind, payload, ACTIONS)
    if kind is Kind.ERROR:
        return list(_error_events(event, payload["error"]))
    if kind is Kind.PROMPT:
        return [replace(event, text=_without_quotes(event.text))]
    return [_with_answers(event, payload["answers"])]


def _with_answers(call: RawEvent, answers: Payload) -> RawEvent:
    """Return a question with its answers, each of which is a list of choices. Any other event stays as it is."""
    if call.action is not Action.QUESTION or not answers:
        return call
    return with_answers(call, [", ".join(choice.content() for choice in answer) for answer in answers])


def _error_events(base: RawEvent, error: Payload) -> Iterator[RawEvent]:
    """Yield the event for the error that ended a message, unless the user stopped it."""
    name, details = error.text("name"), error["data"]
    if name and name != "MessageAbortedError":
        cause = "rate limit" if details.number("statusCode") == 429 else _CAUSES.get(name, "")
        yield error_event(base, details.text("message"), cause)


def _without_quotes(prompt: str) -> str:
    """Return the prompt without the quotes that `opencode run` puts around an argument with spaces."""
    inner = prompt[1:-1]
    is_quoted = len(prompt) > 2 and prompt[0] == prompt[-1] == '"' and '"' not in inner.replace('\\"', "")
    return inner.replace('\\"', '"') if is_quoted else prompt


def recognises(record: Payload) -> bool:
    """Return whether the record is from one of this agent's transcripts."""
    return record["info"].text("id").startswith("ses_") and bool(record["info"].text("directory"))


def read_records(path: Path) -> Iterator[Payload]:
    """Yield each session and then its messages, from what `opencode export` printed or from the database."""
    with path.open("rb") as file:
        is_database = file.read(15) == b"SQLite format 3"
    return _database_records(path) if is_database else file_records(path)


def _database_records(path: Path) -> Iterator[Payload]:
    """Yield the database's sessions and messages in the shape that `opencode export` prints."""
    import apsw  # The spooler imports this module, and must start quickly.

    try:
        with closing(open_read_only_database(path)) as database:
            if not all(database.table_exists(None, table) for table in ("session", "message", "part")):
                return

            def rows(table: str, owner: str, id: str) -> list[tuple[object, Payload]]:
                sql = f"SELECT id, CAST(data AS BLOB) FROM {table} WHERE {owner} = ? ORDER BY time_created, id"
                return [(key, parse_record(data)) for key, data in database.execute(sql, (id,))]

            sessions = "SELECT id, parent_id, directory, time_created FROM session ORDER BY time_created, id"
            for session, parent, folder, created in list(database.execute(sessions)):
                header = {"id": session, "parentID": parent, "directory": folder, "time": {"created": created}}
                yield Payload({"info": header})
                for message, info in rows("message", "session_id", session):
                    parts = rows("part", "message_id", str(message))
                    # A damaged row is passed on as an empty record.
                    yield from (data for _, data in (("", info), *parts) if data.value is None)
                    yield Payload({"info": _with_id(message, info), "parts": [_with_id(*part) for part in parts]})
    except apsw.Error as error:
        raise Invalid(f"This database cannot be read: {error}.", fix="Import what `opencode export` prints.") from error


def _with_id(id: object, data: Payload) -> object:
    return {**data.value, "id": id} if isinstance(data.value, dict) else None


def transcript_events(records: Iterable[Payload]) -> Iterator[RawEvent]:
    """Yield the events in a transcript's records."""
    session = RawEvent(kind=Kind.PROMPT)
    roots: dict[str, str] = {}
    by_user = False
    began = None
    times_read: set[datetime | None] = set()
    for record in records:
        info = record["info"]
        if recognises(record):
            own, parent = info.text("id"), info.text("parentID")
            roots[own] = roots.get(parent, parent) or own
            subagent = own if parent else ""
            session = replace(session, session=roots[own], folder=info.text("directory"), subagent=subagent)
            began = _time_of(info["time"], "created")
            continue
        base = replace(session, key=info.text("id"), time=_time_of(info["time"], "created"))
        # A fork's copy keeps its original's time. If the original is gone, the copy is all that is left of it.
        if began and base.time and base.time < began - _CLOCK_GAP and base.time in times_read:
            base = replace(base, is_copy=True)
        times_read.add(base.time)
        if info.text("role") == "user":
            # With `!`, the person's command is recorded as the call of the message that follows.
            by_user = any(part["synthetic"] and part.text("text") == _RUN_BY_USER for part in record["parts"])
            if any(part.text("type") == "compaction" for part in record["parts"]):
                yield replace(base, kind=Kind.COMPACTION)
            yield replace(base, text=_without_quotes("\n".join(filter(None, map(_part_text, record["parts"])))))
        elif info.text("role") == "assistant":
            yield from _assistant_events(replace(base, by_user=by_user), info, record["parts"])
            by_user = False


def _assistant_events(base: RawEvent, info: Payload, parts: Payload) -> Iterator[RawEvent]:
    for part in parts:
        if info["summary"].value is True:
            yield replace(base, kind=Kind.SUMMARY, text=_part_text(part))
        else:
            yield from _part_events(replace(base, is_mid_turn=info.text("finish") == "tool-calls"), part)
    yield from _error_events(replace(base, time=_time_of(info["time"], "completed") or base.time), info["error"])


def _part_events(base: RawEvent, part: Payload) -> Iterator[RawEvent]:
    state = part["state"]
    if words := _part_text(part):
        yield replace(base, kind=Kind.REPLY, key=part.text("id"), text=words, time=_time_of(part["time"]) or base.time)
    elif part.text("type") == "tool" and state.text("status") in ("completed", "error"):
        called = replace(base, key=part.text("callID"), time=_time_of(state["time"]) or base.time)
        error, code = state.text("error"), state["metadata"].number("exit")
        output = error or state.text("output")
        call = tool_call_event(
            called, ACTIONS, part.text("tool"), state["input"], output, failed=bool(error), exit_code=code
        )
        yield _with_answers(call, state["metadata"]["answers"])


def _part_text(part: Payload) -> str:
    """Return a part's text, unless OpenCode itself wrote it."""
    return part.text("text") if part.text("type") == "text" and not part["synthetic"] else ""


def _time_of(times: Payload, key: str = "end") -> datetime | None:
    milliseconds = times.number(key) or 0
    return datetime.fromtimestamp(milliseconds / 1000, UTC) if 0 < milliseconds < _YEAR_9000_MS else None


AGENT = Agent(
    name=NAME,
    label="OpenCode",
    program="opencode",
    config_folder=folder_from("XDG_CONFIG_HOME", ".config", "opencode"),
    hooks=HOOKS,
    rules_files=lambda config, workspace: files_in([config, *workspace.up_to_root()], "AGENTS.md"),
    config_edits=config_edits,
    read_hook=read_hook,
    read_transcript=transcript_events,
    importable=Importable(
        folder_from("XDG_DATA_HOME", ".local/share", "opencode"),
        recognises,
        patterns=("opencode*.db",),
        read=read_records,
    ),
    reply=lambda _, text: text,
)
