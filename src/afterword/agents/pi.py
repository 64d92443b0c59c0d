"""The adapter for Pi. Its extension is pi.js. Recorded calls and a transcript are in tests/fixtures/pi/."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import Launchers, mcp_server_entry
from afterword.agents.config.formats import WITH_BOM
from afterword.agents.hook_settings import read_settings
from afterword.agents.importable import Importable
from afterword.agents.payload import Payload
from afterword.agents.plugin import plugin_event, plugin_file, plugin_hooks
from afterword.agents.rewinds import MessageTree
from afterword.agents.tool_calls import tool_call_event, user_command_event, with_exit_code, with_implied_exit_code
from afterword.model.event import Action, Kind, Outcome, RawEvent
from afterword.text.strings import FENCE

NAME = "pi"
ACTIONS = {
    "bash": Action.COMMAND,
    "read": Action.READ,
    **dict.fromkeys(("edit", "write"), Action.EDIT),
    **dict.fromkeys(("grep", "find", "ls"), Action.SEARCH),
}
_FILE = re.compile(r'^<file name="[^"\n]{1,4096}"[^<>\n]{0,200}>', re.MULTILINE)
# What a summary replaces was not taken back.
_SUMMARIES = ("compaction", "branch_summary")
_EXIT_CODE = r"\s*Command exited with code (\d{1,9})"


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the plugin and the MCP server."""
    return [
        plugin_file(folder / "extensions/afterword.js", NAME, launchers),
        JsonEdit(folder / "mcp.json", "MCP server", [mcp_server_entry(launchers, exposure="direct")], accepts=WITH_BOM),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = plugin_event(kind, payload, ACTIONS)
    return [replace(event, text=without_files(event.text)) if kind is Kind.PROMPT else _with_exit_code(event)]


def without_files(prompt: str) -> str:
    """Return the prompt without the content of the files that were named with `@`."""
    first = _FILE.search(prompt)
    if first is None or "</file>" not in prompt[first.start() :]:
        return prompt
    # A file may hold the closing tag too, so all goes up to the last.
    return prompt[: first.start()] + prompt.rpartition("</file>")[2]


def _with_exit_code(event: RawEvent) -> RawEvent:
    """Return the event with its command's exit code: 0 if it succeeded, or else the one in its output."""
    return with_implied_exit_code(event) if event.outcome is Outcome.OK else with_exit_code(event, _EXIT_CODE)


def recognises(record: Payload) -> bool:
    """Return whether the record is from one of this agent's transcripts."""
    return record.text("type") == "session" and bool(record.text("id") and record.text("cwd"))


def _other_transcript_places(config: Path) -> list[tuple[Path, str]]:
    """Return the folders that the user has chosen for sessions, and the config folder, where version 0.30 put them."""
    chosen = (
        os.environ.get("PI_CODING_AGENT_SESSION_DIR", ""),
        read_settings(config / "settings.json").text("sessionDir"),
    )
    folders = filter(os.path.isabs, map(os.path.expanduser, chosen))
    return [(config, "????-??-??T*.jsonl"), *((Path(folder), "**/*.jsonl") for folder in folders)]


def transcript_events(records: Iterable[Payload]) -> Iterator[RawEvent]:
    """Yield the events in a transcript's records."""
    session = RawEvent(kind=Kind.PROMPT)
    calls: dict[str, Payload] = {}
    forked_at = None
    tree = MessageTree()
    for record in records:
        if recognises(record):
            session = replace(session, session=record.text("id"), folder=record.text("cwd"))
            forked_at = record.time("timestamp") if record.text("parentSession", "branchedFrom") else None
        if forked_at and (record.time("timestamp") or forked_at) < forked_at:  # A copy from the parent session.
            continue
        base = replace(session, key=record.text("id"), time=record.time("timestamp"))
        message = record["message"]
        if record.text("type") == "compaction":
            yield replace(base, kind=Kind.COMPACTION)
            yield replace(base, kind=Kind.SUMMARY, text=record.text("summary"))
        parent = record.text("parentId")
        match message.text("role"):
            case "user":
                prompt = replace(base, text=without_files(message["content"].content()))
                tree.start_turn(prompt, parent)
                yield prompt
            case "assistant":
                calls |= {block.text("id"): block for block in message["content"] if block.text("type") == "toolCall"}
                if message.text("stopReason") == "aborted":
                    yield replace(base, kind=Kind.INTERRUPT)
                else:
                    yield replace(base, kind=Kind.REPLY, text=message["content"].content())
            case "toolResult" if call := calls.pop(message.text("toolCallId"), None):
                # What our extension added comes after the exit code.
                parts = [part.value for part in message["content"] if not part.text("text").startswith(f"<{FENCE}>")]
                base = replace(base, key=call.text("id"))
                output = Payload(parts).content()
                failed = bool(message["isError"])
                event = tool_call_event(base, ACTIONS, call.text("name"), call["arguments"], output, failed=failed)
                yield _with_exit_code(event)
            # With `!!`, the person keeps a command from the agent.
            case "bashExecution" if not message["excludeFromContext"]:
                event = user_command_event(
                    base, message.text("command"), message.text("output"), message.number("exitCode")
                )
                yield replace(event, outcome=Outcome.UNKNOWN) if message["cancelled"] else event
        tree.add_record(base.key, parent, is_message=bool(message) or record.text("type") in _SUMMARIES)
    yield from tree.taken_back()


AGENT = Agent(
    name=NAME,
    label="Pi",
    program="pi",
    has_ambiguous_program=True,
    config_folder=folder_from("PI_CODING_AGENT_DIR", ".pi/agent"),
    hooks=plugin_hooks(Kind.COMPACTION, Kind.SUMMARY, Kind.INTERRUPT, Kind.END),
    config_edits=config_edits,
    read_hook=read_hook,
    reply=lambda _, text: text,
    read_transcript=transcript_events,
    importable=Importable("sessions", recognises, other_places=_other_transcript_places, rewrites_sessions=True),
)
