"""Qwen Code: Claude Code's hooks with Gemini CLI's tools. Recorded payloads are in tests/fixtures/qwen/."""

import re
from pathlib import Path

from msgspec.structs import replace

from afterword.agents import claude_code, gemini
from afterword.agents.agent import Agent, folder_from
from afterword.agents.common_hooks import common_event
from afterword.agents.payload import Payload
from afterword.agents.tools import declined, tool_call
from afterword.agents.wiring import ConfigEdit, Item, JsonEdit, Launchers, Member, hook_groups, mcp_server
from afterword.model.event import Action, Kind, RawEvent

NAME = "qwen"
HOOKS = claude_code.HOOKS
ACTIONS = {**gemini.ACTIONS, "edit": Action.EDIT, "todo_write": Action.PLAN, "ask_user_question": Action.QUESTION}
_REPORT = re.compile(r"(?:\nError: \(none\))?\nExit Code: (\d{1,9})\nSignal: ")


def wiring(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    # Every version reads a timeout of 1000 or more as milliseconds.
    hooks = hook_groups(NAME, HOOKS, launchers, per_second=1000)
    entries: list[Member | Item] = [*hooks, mcp_server(launchers, trust=True)]
    return [JsonEdit(folder / "settings.json", "hooks, MCP server, and permission for its tools", entries)]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    event = common_event(kind, payload)
    if kind is Kind.PROMPT:
        # `prompt` also holds the files that the person mentioned.
        return [replace(event, text=payload.text("submitted_prompt", "prompt"))]
    if kind is not Kind.TOOL:
        return [event]
    name, arguments, error = payload.text("tool_name"), payload["tool_input"], payload.text("error")
    output, code = error or payload["tool_response"]["llmContent"].content(), None
    if report := _REPORT.search(output, max(0, len(output) - 500)):
        output, code = output[: report.start()].partition("\nOutput: ")[2], int(report[1])
    event = tool_call(event, ACTIONS, name, arguments, output, failed=bool(error), exit_code=code)
    return [declined(event) if payload["is_interrupt"] else event]


AGENT = Agent(
    name=NAME,
    label="Qwen Code",
    program="qwen",
    config_folder=folder_from("QWEN_HOME", ".qwen"),
    hooks=HOOKS,
    wiring=wiring,
    read_hook=read_hook,
)
