"""The adapter for Mistral Vibe. Recorded payloads are in tests/fixtures/vibe/.

No hook carries the prompt or the reply. The session's folder has them, in a snapshot and a journal of what followed.
"""

import json
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.common_hooks import new_stamp
from afterword.agents.config.edits import ConfigEdit
from afterword.agents.config.entries import SERVER_NAME, Launchers, Part, timeout_seconds
from afterword.agents.config.toml_lists import TomlListEdit
from afterword.agents.payload import Payload, recent_records
from afterword.agents.tool_calls import tool_call_event
from afterword.model.event import Action, Kind, Outcome, RawEvent

NAME = "vibe"
HOOKS = {"post_tool": Kind.TOOL, "post_agent": Kind.REPLY}
ACTIONS = {
    "bash": Action.COMMAND,
    "read_file": Action.READ,
    **dict.fromkeys(("search_replace", "write_file"), Action.EDIT),
    "vibe_todo": Action.PLAN,
}


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    hooks = [
        {
            "name": f"{SERVER_NAME}-{hook}",
            "type": hook,
            "command": launchers.hook_command(NAME, hook),
            "timeout": timeout_seconds(kind),
        }
        for hook, kind in HOOKS.items()
    ]
    # A command that is not in a list is split at its spaces.
    server = {"name": SERVER_NAME, "transport": "stdio", "command": [str(launchers.mcp)]}
    return [
        TomlListEdit(folder / "hooks.toml", "hooks", "hooks", hooks, Part.HOOKS),
        TomlListEdit(folder / "config.toml", "MCP server", "mcp_servers", [server], Part.MCP),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    session, parent = payload.text("session_id"), payload.text("parent_session_id")
    base = RawEvent(kind=kind, session=parent or session, folder=payload.text("cwd"), subagent=parent and session)
    session_folder = payload.text("transcript_path")
    journal = _journal(session_folder)
    entries = [*_snapshot_entries(session_folder), *(change["entry"] for each in journal for change in each["delta"])]
    prompts = [] if parent else _unreported_prompts(base, entries)
    if kind is Kind.TOOL:
        return [*prompts, _tool_event(base, payload)]
    reply = replace(base, kind=Kind.SUBAGENT if parent else kind, stamp=new_stamp(), text=_closing_reply(journal))
    return [*prompts, reply]


def is_call_in_script(payload: Payload) -> bool:
    """Return whether a script made this tool call. Then the model never sees what a hook adds to its result."""
    return payload.text("tool_call_id").startswith("typescript:")


def _journal(session_folder: str) -> list[Payload]:
    """Return what the journal's last records hold."""
    segments = []
    with suppress(OSError, ValueError):
        segments = sorted(Path(session_folder, "journal").glob("*.jsonl")) if session_folder else []
    return [record["payload"] for segment in segments[-1:] for record in recent_records(str(segment))]


def _snapshot_entries(session_folder: str) -> list[Payload]:
    """Return the last entries of the session's snapshot, which may be taken in the middle of a turn."""

    def read(name: str) -> Payload:
        return Payload.parse(Path(session_folder, name).read_bytes())

    with suppress(OSError, ValueError):
        manifest = read(f"generations/{read('CURRENT').text('generation')}/manifest.json")
        chunks = list(manifest["projection_state"]["chunks"])[-2:]
        return [entry for chunk in chunks for entry in read(f"chunks/{chunk.content()}.json")]
    return []


def _unreported_prompts(base: RawEvent, entries: list[Payload]) -> list[RawEvent]:
    """Return the turn's prompts since one of our hooks last ran. An earlier one may be from while capture was off."""
    prompts: list[RawEvent] = []
    for entry in entries:
        detail = entry["detail"]
        if detail.text("kind") == "hook_run_completed" and detail.text("scope") in HOOKS:
            prompts = []
        elif entry.text("role") == "user" and entry.text("source") in ("turn_start", "turn_steer"):
            typed = next((part.text("text") for part in entry["content"] if part.text("type") == "text"), "")
            earlier = prompts if entry.text("source") == "turn_steer" else []
            prompts = [*earlier, replace(base, kind=Kind.PROMPT, key=entry.text("id"), text=typed)]
    return prompts


def _closing_reply(journal: list[Payload]) -> str:
    """Return the reply for which this hook is run."""
    requests = [record["request"] for record in journal if record["request"]]
    candidate = requests[-1]["input"]["candidate"] if requests else Payload(None)
    return "".join(part.text("text") for part in candidate["message"]["content"] if part.text("type") == "text")


def _tool_event(base: RawEvent, payload: Payload) -> RawEvent:
    name, result = payload.text("tool_name").removeprefix("file_system.").replace(".", "_"), payload["tool_output"]
    code = result.number("returncode")
    output = payload.text("tool_error", "tool_output_text")
    if code is not None:
        output = "\n".join(filter(None, (result.text(stream).rstrip("\n") for stream in ("stdout", "stderr"))))
    failed = payload.text("tool_status") == "failure"
    call = replace(base, key=payload.text("tool_call_id"), stamp=new_stamp())
    call = tool_call_event(call, ACTIONS, name, payload["tool_input"], output, failed=failed, exit_code=code)
    has_ended = payload.text("tool_status") in ("success", "failure")
    return call if has_ended else replace(call, outcome=Outcome.UNKNOWN, exit_code=None)


def reply(hook: str, text: str) -> str:
    """Return what a hook prints to add text to a tool's result."""
    return json.dumps({"hook_specific_output": {"additional_context": text}}) if hook == "post_tool" else ""


AGENT = Agent(
    name=NAME,
    label="Mistral Vibe",
    program="vibe",
    has_ambiguous_program=True,
    config_folder=folder_from("VIBE_HOME", ".vibe"),
    hooks=HOOKS,
    config_edits=config_edits,
    read_hook=read_hook,
    hides_reply=is_call_in_script,
    reply=reply,
    caveat="It needs version 3. The brief comes with the first tool call.",
)
