"""Reads the hook payload fields that Claude Code, Codex, Gemini CLI and agents like them share."""

import re
import uuid

from afterword.agents.payload import Payload
from afterword.model.event import Kind, RawEvent

_TEXT_KEYS = {
    Kind.START: ("source",),
    Kind.PROMPT: ("prompt",),
    Kind.REPLY: ("last_assistant_message", "prompt_response"),
    Kind.SUBAGENT: ("last_assistant_message",),
}
_ASSIGNS_A_ROLE = re.compile(r"\s*(?:#+ [^\n]{1,100}\s+)?(?:You are (?:an?|the|acting) |Your (?:task|job|role) is )")


def common_event(kind: Kind, payload: Payload) -> RawEvent:
    """Return an event with the shared fields filled in. The caller adds a tool call's details."""
    return RawEvent(
        kind=kind,
        session=payload.text("session_id"),
        folder=payload.text("cwd"),
        key=payload.text("tool_use_id") if kind is Kind.TOOL else "",
        stamp=payload.text("timestamp", "prompt_id", "turn_id"),
        transcript=payload.text("transcript_path"),
        subagent=payload.text("agent_id"),
        text=payload.text(*_TEXT_KEYS.get(kind, ())),
    )


def assigns_a_role(prompt: str) -> bool:
    """Return whether a prompt opens as programs' prompts do. That tells only in a session that a program started."""
    return bool(_ASSIGNS_A_ROLE.match(prompt))


def new_stamp() -> str:
    """Return a random stamp, so that no event is taken for a second delivery of another.

    It is for an agent that delivers each event once, and whose payloads do not tell a repeat from the first.
    """
    return uuid.uuid4().hex
