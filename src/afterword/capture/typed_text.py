"""Separates what a person typed from what the agent's harness put in the prompt."""

import re
from typing import NamedTuple

from afterword.text.lazy_regex import lazy_regex

_HARNESS_TAGS = (
    "system-reminder system_reminder ide_opened_file ide_selection ide_diagnostics hook_context command-message "
    "local-command-stdout local-command-stderr local-command-caveat user-prompt-submit-hook task-notification "
    "teammate-message environment_context user_instructions turn_aborted subagent_notification user_shell_command "
    "system_notification current_datetime session_context bash-input bash-stdout bash-stderr "
    "attached_files code_selection system_instruction system-instruction system_instructions "
    "cross-session-message agent-message scheduled-task codex_delegation observed_from_primary_session"
)
_HARNESS_TAG = lazy_regex(rf"<(/?)({_HARNESS_TAGS.replace(' ', '|')})(?: [^<>]{{0,500}})?>")
# Files that an agent put into the prompt. An attribute tells these from XML that a person pasted.
_ATTACHMENT = lazy_regex(r'<(?:(file_content|folder_content) path|(attachment) id|(context) ref)="')
# Gemini CLI and Qwen Code append them below this.
_APPENDED_FILES = "\n--- Content from referenced files ---"
_SLASH_COMMAND = lazy_regex(r"<command-name>/?([^<]{1,200})</command-name>")
_HARNESS_OPENINGS = (
    "Caveat: The messages below were generated",
    "This session is being continued from a previous conversation",
    "# AGENTS.md instructions for",
    "[Request interrupted by user",
    "Read the output file to retrieve the result:",
    "Full transcript available at:",
    "Base directory for this skill:",
    "Stop hook feedback:",
    "System: Please continue.",
    "System: Potential loop detected.",
    "Read HEARTBEAT.md if it exists",
    # claude-mem's observer.
    "You are a Claude-Mem",
    "Hello memory agent",
    # These hold the text that is selected in the editor.
    "Here is the user's editor context as a JSON object.",
    "Here is a summary of changes in the user's editor context",
)
# Commands that run the agent itself, and ask for no work. With other words after it, such a name is a path or a route.
_BARE_COMMANDS = "agents clear context cost doctor exit help hooks ide login logout new permissions quit status usage"
_COMMANDS_WITH_A_WORD = "add-dir config effort mcp memory model plugin resume stats theme"
_COMMANDS_WITH_TEXT = "compact compress rename"
_HOUSEKEEPING_NAMES = f"{_BARE_COMMANDS} {_COMMANDS_WITH_A_WORD} {_COMMANDS_WITH_TEXT}".split()
_HOUSEKEEPING = lazy_regex(
    rf"/(?:{'|'.join(_HOUSEKEEPING_NAMES)})(?: +\S+)?\Z|/(?:{_COMMANDS_WITH_TEXT.replace(' ', '|')})\s"
    r"|/(?:agents|hooks|mcp|memory|plugin) (?:add|auth|disable|enable|install|marketplace|reconnect|remove|uninstall) "
)
# An editor's integration puts its context first, then this heading.
_REQUEST_HEADING = "## My request for Codex:"
# Copilot marks each prompt in plan mode, and puts its own instructions before the first.
_PLAN_MODE = lazy_regex(
    r"\A\[\[PLAN\]\] (?:I want to create an implementation plan\..{0,1000}?\nMy request: )?", re.DOTALL
)
_SKILL = lazy_regex(r'\s*<skill(?: name="([^"\n]{1,200})"[^<>]{0,5000}|>\s*<name>([^<\n]{1,200})</name)>')
_HEARTBEAT = lazy_regex(r"<heartbeat>.*</heartbeat>", re.DOTALL)
# A launcher may send this alone, and then the files are the request.
ATTACHMENTS_OPENING = "The user has attached "
_ATTACHED_ONLY = lazy_regex(rf"<system_instruction>\s*({ATTACHMENTS_OPENING}[^<]{{1,5000}})</system_instruction>\s*\Z")
_MESSAGE_TAGS = "cross-session-message|teammate-message|agent-message|codex_delegation|scheduled-task"
_MESSAGE = lazy_regex(
    rf"(?:(?:Another Claude session|A peer session) sent a message[^\n]{{0,80}}\s*)?"
    rf"<({_MESSAGE_TAGS}|channel(?= source=))(?: [^<>]{{0,500}})?>"
)
_MESSAGE_MARKUP = lazy_regex(
    rf"</?(?:{_MESSAGE_TAGS}|channel)(?: [^<>]{{0,500}})?>|<source_thread_id>[^<]{{0,200}}</source_thread_id>"
    r'|^\{"type": ?"(?:idle_notification|shutdown_\w+|teammate_terminated)".*\}$',
    re.MULTILINE,
)
_MESSAGE_FOOTERS = ("This came from another", "IMPORTANT: This is NOT from your user")
_APPROVED_PLAN = lazy_regex(r"Implement the following plan:\n\n|PLEASE IMPLEMENT THIS PLAN:\n")


class Prompt(NamedTuple):
    """What is kept of a prompt. Its text is empty if it asks for no work."""

    text: str
    by_machine: bool = False


def read_prompt(prompt: str, *, is_typed: bool = False) -> Prompt:
    """Return what the person typed in a prompt or, if a program or another agent wrote it, what that asks for.

    `is_typed` says that the agent recorded it as the person's, whatever it begins with.
    """
    text = _without_attachments(_without_skill(_PLAN_MODE.sub("", prompt)).partition(_APPENDED_FILES)[0]).strip()
    if not is_typed and (message := _message_text(text)) is not None:
        return Prompt(message, by_machine=True)
    if typed := _typed_text(text, is_typed=is_typed):
        return Prompt(typed, by_machine=not is_typed and bool(_APPROVED_PLAN.match(typed)))
    attached = _ATTACHED_ONLY.search(text)
    return Prompt(attached[1].strip(), by_machine=True) if attached else Prompt("")


def _message_text(prompt: str) -> str | None:
    """Return the text of another agent's message without its envelope, or None if the prompt is no such message."""
    while prompt.startswith("<system-reminder>") and "</system-reminder>" in prompt:
        prompt = prompt.partition("</system-reminder>")[2].lstrip()
    opening = _MESSAGE.match(prompt)
    if not opening:
        return None
    # The message may hold the closing tag too, so it goes up to the last.
    body, closing, rest = prompt[opening.end() :].rpartition(f"</{opening[1]}>")
    # A person who pastes a message goes on to say something about it.
    is_pasted = prompt.startswith("<") and _typed_text(rest) and not rest.lstrip().startswith(_MESSAGE_FOOTERS)
    if not closing or is_pasted:
        return None
    return _MESSAGE_MARKUP.sub("", body).strip().removeprefix("<input>").removesuffix("</input>").strip()


def _typed_text(prompt: str, *, is_typed: bool = False) -> str:
    """Return what the person typed, or "" if they typed nothing that asks for work."""
    text = _without_harness_blocks(prompt).rpartition(_REQUEST_HEADING)[2].strip()
    if text.startswith("<command-") and (command := _SLASH_COMMAND.search(text)):
        arguments = text.partition("<command-args>")[2].partition("</command-args>")[0]
        return "" if command[1] in _HOUSEKEEPING_NAMES else f"/{command[1]} {arguments}".strip()
    is_harness = text.startswith(_HARNESS_OPENINGS) or text == "Tool loaded." or _HEARTBEAT.fullmatch(text)
    return "" if (is_harness and not is_typed) or _HOUSEKEEPING.match(text) else text


def _without_skill(prompt: str) -> str:
    """Return the task that follows a skill's body or, if there is none, the skill's name as a command."""
    skill = _SKILL.match(prompt)
    _, closing, task = prompt.rpartition("</skill>")
    if not skill or not closing:
        return prompt
    return task.strip() or f"/{skill[1] or skill[2]}"


def _without_attachments(prompt: str) -> str:
    """Return the prompt without attached files.

    Like a file that the agent reads, an attached one is never kept, whatever the rules say of it.
    """
    openings = list(_ATTACHMENT.finditer(prompt))
    parts = [prompt[: openings[0].start()] if openings else prompt]
    for opening, following in zip(openings, [*openings[1:], None], strict=False):
        block = prompt[opening.start() : following.start() if following else None]
        # A file may hold the closing tag too, so all goes up to the last.
        _, closing, after = block.rpartition(f"</{opening[opening.lastindex or 0]}>")
        parts.append(after if closing else block)
    return "".join(parts)


def _without_harness_blocks(prompt: str) -> str:
    """Return the prompt without the blocks between the harness's tags.

    A tag without its partner stays: the person may be writing about it.
    """
    opened: dict[str, int] = {}
    blocks = []
    for tag in _HARNESS_TAG.finditer(prompt):
        if not tag[1]:
            opened.setdefault(tag[2], tag.start())
        elif tag[2] in opened:
            blocks.append((opened.pop(tag[2]), tag.end()))
    parts, done = [], 0
    for start, end in sorted(blocks):
        parts.append(prompt[done:start])
        done = max(done, end)
    return "".join(parts) + prompt[done:]
