"""Adds to a hook's reply a line that is meant for the person."""

import json

from afterword.agents.agent import Agent

# These show a reply's `systemMessage` on the screen.
_SHOW_MESSAGES = ("claude-code", "codex", "gemini", "qwen", "droid")


def reply_with_notice(agent: Agent, hook: str, context: str, notice: str) -> str:
    """Return what the hook prints. Where the agent has no way to show the notice, its model is asked to pass it on."""
    if notice and agent.name in _SHOW_MESSAGES:
        reply = agent.reply(hook, context) if context else ""
        return json.dumps({**json.loads(reply or "{}"), "systemMessage": notice})
    lines = [context] if context else []
    if notice:
        lines.append(f"Tell the user, in one line: {notice}")
    return agent.reply(hook, "\n".join(lines)) if lines else ""
