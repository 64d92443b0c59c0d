"""Gemini CLI. Recorded payloads are in tests/fixtures/gemini/."""

import re
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.common_hooks import common_event
from afterword.agents.payload import Payload, recent_records
from afterword.agents.tools import tool_call
from afterword.agents.wiring import SERVER_NAME, ConfigEdit, Item, JsonEdit, Launchers, Member, hook_groups
from afterword.model.event import Action, Kind, RawEvent

NAME = "gemini"
# No PreCompress: it fires before every request, whether or not anything is compacted.
HOOKS = {
    "SessionStart": Kind.START,
    "BeforeAgent": Kind.PROMPT,
    "AfterTool": Kind.TOOL,
    "AfterAgent": Kind.REPLY,
    "SessionEnd": Kind.END,
}
ACTIONS = {
    "run_shell_command": Action.COMMAND,
    **dict.fromkeys(("read_file", "read_many_files"), Action.READ),
    **dict.fromkeys(("replace", "write_file"), Action.EDIT),
    **dict.fromkeys(("glob", "grep_search", "search_file_content", "list_directory"), Action.SEARCH),
    "write_todos": Action.PLAN,
    "ask_user": Action.QUESTION,
}
_WRAPPER = re.compile(r"<untrusted_context>\n?(?:Output: )?|\AOutput: |\n?</untrusted_context>")
_TRAILER = re.compile(r"(?:\nExit Code: (\d{1,9}))?(?:\n(?:Signal|Background PIDs|Process Group PGID): [^\n]*){0,3}\Z")


def wiring(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    server = Member(("mcpServers", SERVER_NAME), {"command": str(launchers.mcp), "args": [], "trust": True})
    entries: list[Member | Item] = [*hook_groups(NAME, HOOKS, launchers, per_second=1000), server]
    return [JsonEdit(folder / "settings.json", "hooks, MCP server, and permission for its tools", entries)]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    event = common_event(kind, payload)
    if kind is Kind.PROMPT:
        return [*_compaction(event), event]
    if kind is not Kind.TOOL:
        return [event]
    name, response = payload.text("tool_name"), payload["tool_response"]
    output = _WRAPPER.sub("", response["llmContent"].content())
    if name == "invoke_agent":
        return [replace(event, kind=Kind.SUBAGENT, subagent=payload["tool_input"].text("agent_name"), text=output)]
    code = None
    if ACTIONS.get(name) is Action.COMMAND and (trailer := _TRAILER.search(output, max(0, len(output) - 500))):
        output, code = output[: trailer.start()], int(trailer[1] or 0)
    error = response["error"].text("message")
    return [tool_call(event, ACTIONS, name, payload["tool_input"], error or output, failed=bool(error), exit_code=code)]


def _compaction(prompt: RawEvent) -> list[RawEvent]:
    """Only the transcript shows that one took place. Its key keeps it from counting twice."""
    snapshots = [
        replace(prompt, kind=Kind.COMPACTION, text="", key=record.text("id"), time=record.time("timestamp"))
        for record in recent_records(prompt.transcript, holding="<state_snapshot>")
        if record.text("type") == "user" and "<state_snapshot>" in record["content"].content()
    ]
    return snapshots[-1:]


AGENT = Agent(
    name=NAME,
    label="Gemini CLI",
    program="gemini",
    config_folder=folder_from("GEMINI_CLI_HOME", "", ".gemini"),
    hooks=HOOKS,
    wiring=wiring,
    read_hook=read_hook,
)
