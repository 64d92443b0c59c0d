"""Claude Code. Recorded payloads and transcripts are in tests/fixtures/claude-code/."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.common_hooks import common_event
from afterword.agents.importable import Importable
from afterword.agents.payload import Payload
from afterword.agents.tools import declined, progress, tool_call
from afterword.agents.wiring import SERVER_NAME, ConfigEdit, Item, JsonEdit, Launchers, hook_groups, mcp_server
from afterword.model.event import Action, Kind, Outcome, RawEvent, Step

NAME = "claude-code"
HOOKS = {
    "SessionStart": Kind.START,
    "UserPromptSubmit": Kind.PROMPT,
    "PostToolUse": Kind.TOOL,
    "PostToolUseFailure": Kind.TOOL,
    "Stop": Kind.REPLY,
    "SubagentStop": Kind.SUBAGENT,
    "PreCompact": Kind.COMPACTION,
    "SessionEnd": Kind.END,
}
ACTIONS = {
    "Bash": Action.COMMAND,
    "Read": Action.READ,
    **dict.fromkeys(("Edit", "MultiEdit", "Write", "NotebookEdit"), Action.EDIT),
    **dict.fromkeys(("Grep", "Glob", "LS", "ToolSearch"), Action.SEARCH),
    **dict.fromkeys(("TodoWrite", "ExitPlanMode"), Action.PLAN),
    **dict.fromkeys(("TaskCreate", "TaskUpdate"), Action.PLAN_STEP),
    "AskUserQuestion": Action.QUESTION,
}
_EXIT_CODE = re.compile(r"Exit code (\d{1,3})\n?")
_DECLINED = "The user doesn't want to"
_REASON = re.compile(r"(?:reason for the rejection|the user said):\s*(.*?)(?:\n\nNote: |\Z)", re.DOTALL)
_BLOCKED = re.compile(r"requested permissions? to|requires? approval|was blocked\. For security|Permission to use ")
_USER_COMMAND = re.compile(r"<bash-input>(.*)</bash-input>", re.DOTALL)
_USER_COMMAND_TAG = re.compile(r"</?bash-std(?:out|err)>")


def wiring(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    settings = [*hook_groups(NAME, HOOKS, launchers), Item(("permissions", "allow"), f"mcp__{SERVER_NAME}")]
    state = (folder if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
    return [
        JsonEdit(folder / "settings.json", "hooks, and permission for Afterword's tools", settings),
        JsonEdit(state, "MCP server", [mcp_server(launchers, type="stdio")]),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    event = common_event(kind, payload)
    if kind is Kind.SUBAGENT and not payload.text("agent_type"):
        return []  # Compaction runs as a subagent without a type.
    if kind is not Kind.TOOL:
        return [event]
    response, error = payload["tool_response"], payload.text("error")
    event = _tool(
        event, payload.text("tool_name"), payload["tool_input"], error or response.content(), bool(error), response
    )
    return [declined(event) if payload["is_interrupt"] else event]


def _tool(base: RawEvent, name: str, arguments: Payload, output: str, failed: bool, details: Payload) -> RawEvent:
    code = _EXIT_CODE.match(output) if failed else None
    output = output[code.end() :] if code else output
    event = tool_call(base, ACTIONS, name, arguments, output, failed=failed, exit_code=int(code[1]) if code else None)
    if event.action is Action.COMMAND and event.outcome is Outcome.OK:
        return replace(event, exit_code=0)
    if failed and not code and output.startswith(_DECLINED):
        reason = _REASON.search(output)
        return declined(event, reason[1] if reason else "")
    if failed and not code and _BLOCKED.search(output[:500]):
        return replace(event, outcome=Outcome.BLOCKED)
    if event.action is Action.PLAN_STEP and (name == "TaskCreate" or arguments["status"]):
        key = arguments.text("taskId") or details["task"].text("id")
        return replace(event, plan=(Step(arguments.text("subject"), progress(arguments.text("status")), key),))
    if event.action is Action.QUESTION and isinstance(answers := details["answers"].value, dict):
        return replace(event, text="; ".join(map(str, answers.values())))
    return event


def recognises(record: Payload) -> bool:
    kind = record.text("type")
    return bool(kind and (record["sessionId"] or record["leafUuid"])) or kind == "file-history-snapshot"


def transcript_events(records: Iterable[Payload]) -> Iterator[RawEvent]:
    calls: dict[str, Payload] = {}
    user_command = ""
    for record in records:
        if (role := record.text("type")) not in ("user", "assistant", "attachment"):
            continue
        base = RawEvent(
            kind=Kind.PROMPT,
            session=record.text("sessionId"),
            folder=record.text("cwd"),
            key=record.text("uuid"),
            time=record.time("timestamp"),
            branch=record.text("gitBranch"),
            subagent=(record.text("agentId") or "subagent") if record["isSidechain"] else "",
        )
        if record["isCompactSummary"]:
            yield replace(base, kind=Kind.COMPACTION)
            continue
        # What a person types while the agent works reaches it as an attachment.
        if role == "attachment" and record["attachment"].text("type") == "queued_command":
            yield replace(base, text=record["attachment"]["prompt"].content())
        if role == "attachment" or record["isMeta"] or record["isApiErrorMessage"]:
            continue
        content = record["message"]["content"]
        spoken = []
        for block in content:
            if (part := block.text("type")) == "tool_use":
                calls[block.text("id")] = block
            elif part == "tool_result" and (call := calls.pop(block.text("tool_use_id"), None)):
                called = replace(base, key=call.text("id"))
                output, failed = block["content"].content(), bool(block["is_error"])
                yield _tool(called, call.text("name"), call["input"], output, failed, record["toolUseResult"])
            elif part in ("text", "image", "document"):
                spoken.append(block.value)
        text = Payload(spoken if isinstance(content.value, list) else content.value).content()
        if not text or record["message"].text("model") == "<synthetic>":
            continue
        if role == "assistant":
            yield replace(base, kind=Kind.REPLY, text=text)
        elif text.startswith("[Request interrupted by user"):
            yield replace(base, kind=Kind.INTERRUPT)
        elif typed := _USER_COMMAND.match(text):
            user_command = typed[1].strip()
        elif _USER_COMMAND_TAG.match(text):
            output = _USER_COMMAND_TAG.sub("\n", text)
            yield tool_call(replace(base, by_user=True), ACTIONS, "Bash", Payload({"command": user_command}), output)
        else:
            yield replace(base, text=text)


AGENT = Agent(
    name=NAME,
    label="Claude Code",
    program="claude",
    config_folder=folder_from("CLAUDE_CONFIG_DIR", ".claude"),
    hooks=HOOKS,
    wiring=wiring,
    read_hook=read_hook,
    read_transcript=transcript_events,
    importable=Importable("projects", recognises),
)
