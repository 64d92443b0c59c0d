"""Adds to a hook's reply a line that is meant for the person."""

import json

from afterword.agents.agent import Agent

# These show a reply's `systemMessage` on the screen.
_SHOW_MESSAGES = ("claude-code", "codex", "gemini", "qwen", "droid")


def reply_with_notice(agent: Agent, hook: str, context: str, notice: str) -> str:
    """Return what the hook prints. Where the agent has no way to show the notice, its model is asked to pass it on."""
    if notice and agent.name in _SHOW_MESSAGES:
        reply = json.loads((context and agent.reply(hook, context)) or "{}")
        return json.dumps({**reply, "systemMessage": notice})
    text = "\n".join(filter(None, [context, notice and f"Tell the user, in one line: {notice}"]))
    return agent.reply(hook, text) if text else ""
