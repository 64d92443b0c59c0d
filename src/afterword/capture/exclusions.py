"""Decides which tool calls are not captured at all."""

import re

from afterword.capture import history_files
from afterword.capture.rules import CaptureRules
from afterword.model import shell
from afterword.model.event import Action, RawEvent

_OWN_TOOL = re.compile(r"(?:mcp_+(?:plugin_afterword_)?)?afterword[-_]")


def is_excluded(raw: RawEvent, rules: CaptureRules) -> bool:
    """Return whether a tool call is Afterword's own, or is about a file that the rules forbid."""
    if _OWN_TOOL.match(raw.tool) or any(rules.forbids(path) for path in raw.files):
        return True
    if any(map(history_files.is_named_in, (raw.subject, raw.folder, *raw.files))):
        return True
    if raw.action is Action.COMMAND:
        is_ours = "afterword" in raw.subject and any(call.program == "afterword" for call in shell.calls(raw.subject))
        return is_ours or not raw.subject.strip() or rules.forbids_command(raw.subject)
    # An unknown tool may name a file in any argument.
    return raw.action is Action.OTHER and raw.subject.startswith("{") and rules.forbids_command(raw.subject)
