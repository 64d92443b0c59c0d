"""The adapter for Qwen Code: Claude Code's hooks with Gemini CLI's tools.

Recorded payloads are in tests/fixtures/qwen/.
"""

import re
from collections.abc import Iterator
from html import unescape
from pathlib import Path

from msgspec.structs import replace

from afterword.agents import claude_code, gemini_tools
from afterword.agents.agent import Agent, folder_from
from afterword.agents.background import completion_event
from afterword.agents.common_hooks import common_event
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import Launchers, ListItem, Member, hook_groups, mcp_server_entry
from afterword.agents.config.formats import Accepts
from afterword.agents.hook_settings import explain_if_switched_off, project_settings_files
from afterword.agents.payload import Payload
from afterword.agents.questions import with_answers
from afterword.agents.tool_calls import as_declined, tool_call_event
from afterword.model.event import Action, Kind, RawEvent

NAME = "qwen"
HOOKS = claude_code.HOOKS
ACTIONS = {
    **gemini_tools.ACTIONS,
    "edit": Action.EDIT,
    "todo_write": Action.PLAN,
    "exit_plan_mode": Action.PLAN,
    "ask_user_question": Action.QUESTION,
}
_REFUSALS = ("Plan execution was not approved", "User declined to answer")
_ANSWERED = "User has provided the following answers:"
_FIELD = re.compile(r"<(task-id|kind|command|cwd|exit-code)>([^<]*)</")
_REPORT = re.compile(r"(?:\nError: \(none\))?\nExit Code: (\d{1,9})\nSignal: ")


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    # Every version reads a timeout of 1000 or more as milliseconds.
    hooks = hook_groups(NAME, HOOKS, launchers, per_second=1000)
    entries: list[Member | ListItem] = [*hooks, mcp_server_entry(launchers, trust=True)]
    purpose = "hooks, MCP server, and permission for its tools"
    accepts = Accepts(comments=True, byte_order_mark=True)
    return [JsonEdit(folder / "settings.json", purpose, entries, accepts=accepts)]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = common_event(kind, payload)
    if kind is Kind.PROMPT:
        # `prompt` also holds the files that the person mentioned.
        typed = replace(event, text=payload.text("submitted_prompt", "prompt"))
        return [*_completions(event), *gemini_tools.user_message_events(typed)]
    if kind is not Kind.TOOL:
        return [claude_code.with_summary_or_error(event, payload)]
    name, arguments, error = payload.text("tool_name"), payload["tool_input"], payload.text("error")
    output = error or payload["tool_response"]["llmContent"].content()
    code = None
    if report := _REPORT.search(output, max(0, len(output) - 500)):
        output, code = output[: report.start()].split("\nOutput: ", 1)[-1], int(report[1])
    event = tool_call_event(event, ACTIONS, name, arguments, output, failed=bool(error), exit_code=code)
    if payload["is_interrupt"] or (event.action in (Action.PLAN, Action.QUESTION) and output.startswith(_REFUSALS)):
        return [as_declined(event)]
    if event.action is Action.QUESTION and output.startswith(_ANSWERED):
        return [with_answers(event, _answers(arguments, output))]
    return [event]


def _answers(arguments: Payload, output: str) -> list[str]:
    """Return the answer to each question. The output has each after its question's header."""
    headers = [item.text("header") or f"Question {number}" for number, item in enumerate(arguments["questions"], 1)]
    _, *parts = re.split(rf"\n\*\*({'|'.join(map(re.escape, headers))})\*\*: ", output)
    given = list(zip(parts[::2], parts[1::2], strict=True))
    answers = []
    for header in headers:  # Two questions may have the same header.
        at = next((at for at, (answered, _) in enumerate(given) if answered == header), None)
        answers.append("" if at is None else given.pop(at)[1])
    return answers


def _completions(prompt: RawEvent) -> Iterator[RawEvent]:
    """Yield a completion for each background command that the prompt notifies of. Their ends come as prompts."""
    for notification in prompt.text.split("<task-notification>")[1:]:
        fields = {name: unescape(value) for name, value in _FIELD.findall(notification)}
        if fields.get("kind") == "shell" and re.fullmatch(r"[0-9]{1,9}", fields.get("exit-code", "")):
            base = replace(prompt, key=fields.get("task-id", ""))
            started = tool_call_event(base, ACTIONS, "run_shell_command", Payload(fields), "")
            yield completion_event(started, prompt, int(fields["exit-code"]), None)


def why_hooks_are_off(folder: Path) -> str:
    """Return which setting switches Afterword's hooks off and what to do, or an empty string."""
    files = [*project_settings_files(".qwen/settings.json"), folder / "settings.json"]
    return explain_if_switched_off("Qwen Code", files, "disableAllHooks", when=True)


AGENT = Agent(
    name=NAME,
    label="Qwen Code",
    program="qwen",
    config_folder=folder_from("QWEN_HOME", ".qwen"),
    hooks=HOOKS,
    config_edits=config_edits,
    remaining_step=why_hooks_are_off,
    read_hook=read_hook,
)
