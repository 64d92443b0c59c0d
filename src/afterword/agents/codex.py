"""The adapter for Codex. Recorded payloads and transcripts are in tests/fixtures/codex/."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.common_hooks import assigns_a_role, common_event
from afterword.agents.config.edits import ConfigEdit, JsonEdit, TomlEdit
from afterword.agents.config.entries import HOOK_NAME, SERVER_NAME, Launchers, hook_groups
from afterword.agents.hook_settings import explain_if_switched_off, read_settings
from afterword.agents.importable import Importable
from afterword.agents.payload import Payload, recent_records
from afterword.agents.rewinds import as_taken_back
from afterword.agents.tool_calls import added_lines, as_declined, tool_call_event, workdir_in
from afterword.model.event import Action, Kind, Outcome, RawEvent

NAME = "codex"
HOOKS = {
    "SessionStart": Kind.START,
    "UserPromptSubmit": Kind.PROMPT,
    "PostToolUse": Kind.TOOL,
    "Stop": Kind.REPLY,
    "Interrupt": Kind.INTERRUPT,
    "SubagentStop": Kind.SUBAGENT,
    "PreCompact": Kind.COMPACTION,
    "SessionEnd": Kind.END,
}
ACTIONS = {
    **dict.fromkeys(("Bash", "shell", "shell_command", "exec_command"), Action.COMMAND),
    "apply_patch": Action.EDIT,
    "view_image": Action.READ,
    "update_plan": Action.PLAN,
    "request_user_input": Action.QUESTION,
}
# Code mode's JavaScript and its polling. The calls made from it have records of their own.
_WRAPPER_TOOLS = ("exec", "wait", "write_stdin")
_RESULT_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Process|Original token|Total output)[^\n]*\n)+Output:\n"
)
_EXIT_CODE = re.compile(r"(?:Exit code:|exited with code) (-?\d{1,9})")
_TOP_LEVEL_KEYS = (
    *("model", "model_provider", "model_providers", "model_reasoning_effort", "profile", "profiles", "projects"),
    *("approval_policy", "sandbox_mode", "sandbox_workspace_write", "features", "notify", "web_search", "mcp_servers"),
)


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    # Codex passes an MCP server only the variables that are listed.
    variables = ["AFTERWORD_ROLE", "AFTERWORD_ROLE_MODE", "AFTERWORD_CAPTURE"]
    server = {"command": str(launchers.mcp), "default_tools_approval_mode": "approve", "env_vars": variables}
    purpose = "MCP server, and permission for its tools"
    return [
        JsonEdit(folder / "hooks.json", "hooks", hook_groups(NAME, HOOKS, launchers)),
        TomlEdit(folder / "config.toml", purpose, "mcp_servers", SERVER_NAME, server, _TOP_LEVEL_KEYS),
    ]


def why_hooks_are_off(folder: Path) -> str:
    """Return which setting switches Afterword's hooks off and what to do, or an empty string."""
    steps = (
        explain_if_switched_off("Codex", [folder / "config.toml"], "features", name, when=False)
        for name in ("hooks", "codex_hooks")
    )
    return next(filter(None, steps), "")


def trust_step(folder: Path) -> str:
    """Return how to trust Afterword's hooks, or an empty string if they are trusted.

    Codex stores its trust under each hook's position in hooks.json.
    """
    hooks, states = (
        read_settings(folder / "hooks.json")["hooks"],
        read_settings(folder / "config.toml")["hooks"]["state"],
    )
    with suppress(ValueError):
        position = [HOOK_NAME in str(group.value) for group in hooks["SessionStart"]].index(True)
        keys = states.value if isinstance(states.value, dict) else ()
        ours = [states[key] for key in keys if f"hooks.json:session_start:{position}:" in key]
        if any(state["trusted_hash"] and state["enabled"].value is not False for state in ours):
            return ""
    return "Codex skips hooks until you trust them: start `codex`, type /hooks, and trust Afterword's entries."


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = common_event(kind, payload)
    if kind is not Kind.TOOL:
        return [event]
    name, output = payload.text("tool_name"), payload["tool_response"].content()
    if ACTIONS.get(name) is Action.COMMAND:
        result = _read_command_result(event)
        command = tool_call_event(
            event, ACTIONS, name, payload["tool_input"], output, exit_code=result.number("exit_code")
        )
        return [replace(command, workdir=workdir_in(result) or command.workdir)]
    return [_tool_event(event, name, payload["tool_input"], output)]


def _read_command_result(event: RawEvent) -> Payload:
    """Read a command's result from the transcript, waiting briefly for it.

    The hook does not say where a command ran or how it ended. The transcript does, at about the same time.
    """
    if not event.key or not event.transcript:
        return Payload(None)
    for pause in (0, 0.02, 0.1):
        time.sleep(pause)
        for record in recent_records(event.transcript, containing=event.key):
            result = record["payload"]["item"] or record["payload"]
            if event.key in (result.text("id"), result.text("call_id")) and result.number("exit_code") is not None:
                return result
    return Payload(None)


def _tool_event(base: RawEvent, name: str, arguments: Payload, output: str) -> RawEvent:
    """Return the event for a tool call, from its result as the model saw it.

    The exit code is in a header, or in older versions in JSON.
    """
    code = None
    if header := _RESULT_HEADER.match(output):
        if found := _EXIT_CODE.search(header[0]):
            code = int(found[1])
        output = output[header.end() :]
    elif output.startswith('{"output"') and (wrapped := Payload.parse(output)):
        output, code = wrapped.text("output"), wrapped["metadata"].number("exit_code")
    failed = output.startswith("apply_patch verification failed")
    event = tool_call_event(base, ACTIONS, name, arguments, output, failed=failed, exit_code=code)
    if event.action is Action.QUESTION and isinstance(given := Payload.parse(output)["answers"].value, dict):
        answers = [answer.content() for each in given.values() for answer in Payload(each)["answers"]]
        return replace(event, text="; ".join(answers))
    is_declined = output.startswith(("exec command rejected by user", "patch rejected by user", "aborted by user"))
    return as_declined(event) if is_declined else event


def recognises(record: Payload) -> bool:
    """Return whether the record is from one of this agent's transcripts."""
    return record.text("type") in ("session_meta", "response_item", "event_msg") and bool(record["payload"])


def transcript_events(records: Iterable[Payload]) -> Iterator[RawEvent]:
    """Yield the events in a transcript's records."""
    session = RawEvent(kind=Kind.PROMPT)
    turns = _Turns()
    calls: dict[str, Payload] = {}
    last_edit_ms = 0
    for record in records:
        payload = record["payload"]
        if record.text("type") == "session_meta" and not session.session:  # Later ones are a fork's ancestors.
            session = _session_base(payload)
            turns.is_over_mcp = payload.text("source") == "mcp"
        base = replace(session, time=record.time("timestamp"), key=payload.text("call_id"))
        match record.text("type"), payload.text("type"):
            case "event_msg", "item_completed":
                for event in _item_events(replace(base, key=payload["item"].text("id")), payload["item"]):
                    if event.action is Action.EDIT:
                        last_edit_ms = payload.number("completed_at_ms") or 0
                    elif event.kind is Kind.PROMPT:
                        event = turns.add_prompt(event)
                    yield _without_outdated_pass(event, payload.number("started_at_ms") or 0, last_edit_ms)
            case "event_msg", "user_message":
                yield turns.add_prompt(replace(base, text=payload.text("message")))
            case "event_msg", "thread_rolled_back":
                yield from turns.roll_back(payload.number("num_turns") or 0)
            case "event_msg", "agent_message":
                yield replace(base, kind=Kind.REPLY, text=payload.text("message"))
            case "event_msg", "exec_command_end":
                calls.pop(base.key, None)
                yield _command_event(base, payload)
            case "event_msg", "turn_aborted":
                yield replace(base, kind=Kind.INTERRUPT)
            case "compacted", _:
                yield replace(base, kind=Kind.COMPACTION)
            case "response_item", "function_call" | "custom_tool_call" if payload.text("name") not in _WRAPPER_TOOLS:
                calls[base.key] = payload
            case "response_item", "function_call_output" | "custom_tool_call_output" if base.key in calls:
                yield from _finished_call(base, calls.pop(base.key), payload["output"].content())


class _Turns:
    """The prompts of the turns that were not rolled back."""

    def __init__(self) -> None:
        self.is_over_mcp = False
        self._prompts: list[RawEvent] = []

    def add_prompt(self, prompt: RawEvent) -> RawEvent:
        """Note a prompt, and return it with who sent it."""
        self._prompts.append(prompt)
        return replace(prompt, by_machine=self.is_over_mcp and assigns_a_role(prompt.text))

    def roll_back(self, count: int) -> list[RawEvent]:
        """Return the events that take back the last `count` turns."""
        kept = max(0, len(self._prompts) - count)
        undone, self._prompts = self._prompts[kept:], self._prompts[:kept]
        return as_taken_back(undone)


def _without_outdated_pass(event: RawEvent, started_ms: int, last_edit_ms: int) -> RawEvent:
    """Return the event, with an unknown outcome if it is a command that passed while files were being edited.

    A long command is recorded when it ends. If files changed meanwhile, its pass proves nothing.
    """
    has_passed = event.action is Action.COMMAND and event.outcome is Outcome.OK
    return replace(event, outcome=Outcome.UNKNOWN) if has_passed and 0 < started_ms < last_edit_ms else event


def _finished_call(base: RawEvent, call: Payload, output: str) -> Iterator[RawEvent]:
    """Yield the event for a tool call, unless its command is still running. That gets its own record when it ends."""
    if "Process running with session ID" not in output[:200]:
        name = call.text("namespace") + call.text("name")
        arguments = call["arguments"] or call["input"]
        yield _tool_event(base, name, arguments.decoded() or arguments, output)


def _session_base(meta: Payload) -> RawEvent:
    """Return an event with the fields that all of a session's events share."""
    parent = meta["source"]["subagent"]["thread_spawn"].text("parent_thread_id")
    is_subagent = bool(meta["source"]["subagent"])
    return RawEvent(
        kind=Kind.PROMPT,
        session=meta.text("session_id") or parent or meta.text("id"),
        folder=meta.text("cwd"),
        branch=meta["git"].text("branch"),
        subagent=meta.text("id") if is_subagent else "",
        forked_from=meta.text("forked_from_id"),
    )


def _item_events(base: RawEvent, item: Payload) -> Iterator[RawEvent]:
    failed = item.text("status") == "failed"
    match item.text("type"):
        case "UserMessage":
            yield replace(base, text=item["content"].content())
        case "AgentMessage":
            yield replace(base, kind=Kind.REPLY, text=item["content"].content())
        case "CommandExecution":
            yield _command_event(base, item)
        case "FileChange" if isinstance(changes := item["changes"].value, dict):
            written = "\n".join(added_lines(item["changes"][path].text("unified_diff")) for path in changes)
            edit = tool_call_event(base, ACTIONS, "apply_patch", Payload(None), item.text("stderr"), failed=failed)
            yield replace(edit, files=tuple(changes), text=edit.text or written)
        case "McpToolCall":
            name = f"mcp__{item.text('server')}__{item.text('tool')}"
            yield tool_call_event(base, ACTIONS, name, item["arguments"], item["result"].content(), failed=failed)


def _command_event(base: RawEvent, item: Payload) -> RawEvent:
    output = item.text("aggregated_output") or item.content()
    event = tool_call_event(base, ACTIONS, "Bash", item, output, exit_code=item.number("exit_code"))
    event = replace(event, by_user=item.text("source") == "user_shell")
    return as_declined(event) if item.text("status") == "declined" else event


AGENT = Agent(
    name=NAME,
    label="Codex",
    program="codex",
    config_folder=folder_from("CODEX_HOME", ".codex"),
    hooks=HOOKS,
    config_edits=config_edits,
    read_hook=read_hook,
    read_transcript=transcript_events,
    importable=Importable("sessions", recognises),
    remaining_step=lambda folder: why_hooks_are_off(folder) or trust_step(folder),
)
