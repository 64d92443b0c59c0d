"""The adapter for Reasonix. Recorded payloads are in tests/fixtures/reasonix/."""

import re
from pathlib import Path

from afterword.agents.agent import Agent, added_context_reply, folder_from
from afterword.agents.common_hooks import new_stamp
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import SERVER_NAME, Launchers, ListItem, Part
from afterword.agents.config.toml_lists import TomlListEdit
from afterword.agents.payload import Payload
from afterword.model.event import Kind, RawEvent

NAME = "reasonix"
# There is no PostToolUse: in 1.38, with any hook on tool calls, a subagent never starts and the session hangs.
HOOKS = {
    "SessionStart": Kind.START,
    "UserPromptSubmit": Kind.PROMPT,
    "Stop": Kind.REPLY,
    "PreCompact": Kind.COMPACTION,
    "SessionEnd": Kind.END,
}
# A prompt's hook that runs out of time blocks the prompt.
_TIMEOUT_MILLISECONDS = 30_000
# What Reasonix puts before the person's words: blocks with names such as hook-context, and plan mode's instructions.
_PREFIX = re.compile(
    r"(?:\s*(?:<(hook-context|(?:response|reasoning)-language|memory-update|background-jobs|active-goal|workspace"
    r"|autoresearch-runtime|available-skills|project-instructions|capability-route|interrupted-turn-recovery"
    r"|execution-policy|context-budget)\b[^<>]*>.*?</\1>|\[Plan mode — [^\n]*\]\n))*+\s*"
    r"(?:Referenced context:\n.*</(?:file|dir|resource|image)>\n\n)?",
    re.DOTALL,
)


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    commands = {hook: launchers.hook_command(NAME, hook) for hook in HOOKS}
    hooks = [
        ListItem(("hooks", hook), {"command": command, "timeout": _TIMEOUT_MILLISECONDS}, Part.HOOKS)
        for hook, command in commands.items()
    ]
    server = {"name": SERVER_NAME, "command": str(launchers.mcp)}
    return [
        JsonEdit(folder / "settings.json", "hooks", hooks),
        TomlListEdit(folder / "config.toml", "MCP server", "plugins", [server], Part.MCP),
    ]


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    text = payload.text("source", "lastAssistantText") or _PREFIX.sub("", payload.text("prompt"), count=1)
    return [
        RawEvent(kind=kind, session=payload.text("sessionId"), folder=payload.text("cwd"), stamp=new_stamp(), text=text)
    ]


AGENT = Agent(
    name=NAME,
    label="Reasonix",
    program="reasonix",
    config_folder=folder_from("REASONIX_HOME", ".reasonix"),
    hooks=HOOKS,
    config_edits=config_edits,
    read_hook=read_hook,
    reply=lambda hook, text: added_context_reply(hook, text) if hook == "SessionStart" else "",
    caveat="Only prompts and replies are recorded: a hook on its tool calls would hang its subagents.",
)
