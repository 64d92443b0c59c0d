"""Separates what a person typed from what the agent's harness put in the prompt."""

import re

_HARNESS_TAGS = (
    "system-reminder system_reminder ide_opened_file ide_selection ide_diagnostics hook_context command-message "
    "local-command-stdout local-command-stderr local-command-caveat user-prompt-submit-hook task-notification "
    "teammate-message environment_context user_instructions turn_aborted subagent_notification user_shell_command "
    "system_notification current_datetime session_context bash-input bash-stdout bash-stderr "
    "attached_files code_selection"
)
_HARNESS_TAG = re.compile(rf"<(/?)({_HARNESS_TAGS.replace(' ', '|')})(?: [^<>]{{0,500}})?>")
# Files that an agent put into the prompt. An attribute tells these from XML that a person pasted.
_ATTACHMENT = re.compile(r'<(?:(file_content|folder_content) path|(attachment) id|(context) ref)="')
# Gemini CLI and Qwen Code append them below this.
_APPENDED_FILES = "\n--- Content from referenced files ---"
_SLASH_COMMAND = re.compile(r"<command-name>/?([^<]{1,200})</command-name>")
_HARNESS_OPENINGS = (
    "Caveat: The messages below were generated",
    "This session is being continued from a previous conversation",
    "# AGENTS.md instructions for",
    "[Request interrupted by user",
    "Read the output file to retrieve the result:",
    # These hold the text that is selected in the editor.
    "Here is the user's editor context as a JSON object.",
    "Here is a summary of changes in the user's editor context",
)
# Commands that run the agent itself, and ask for no work.
_HOUSEKEEPING = re.compile(
    r"/(?:add-dir|agents|clear|compact|compress|config|context|cost|doctor|effort|exit|help|hooks|ide|login|logout|mcp"
    r"|memory|model|new|permissions|plugin|quit|rename|resume|stats|status|theme|usage)(?:\s|\Z)"
)
# An editor's integration puts its context first, then this heading.
_REQUEST_HEADING = "## My request for Codex:"


def typed_text(prompt: str) -> str:
    """Return what the person typed in a prompt, or "" if they typed nothing that asks for work."""
    text = _without_attachments(prompt.partition(_APPENDED_FILES)[0])
    text = _without_harness_blocks(text).rpartition(_REQUEST_HEADING)[2].strip()
    if text.startswith("<command-") and (command := _SLASH_COMMAND.search(text)):
        arguments = text.partition("<command-args>")[2].partition("</command-args>")[0]
        text = f"/{command[1]} {arguments}".strip()
    return "" if text.startswith(_HARNESS_OPENINGS) or _HOUSEKEEPING.match(text) else text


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
