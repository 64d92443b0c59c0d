"""A call that failed or was cancelled is never read as one that worked."""

import json

from afterword.agents import AGENTS
from afterword.agents.cursor_chat import chat_events
from afterword.agents.payload import Payload
from afterword.model.event import Kind, Outcome


def test_cursors_database_gives_a_commands_exit_code():
    result = json.dumps({"output": "! [rejected]", "exitCodeV2": 1})
    call = {"name": "run_terminal_cmd", "status": "completed", "params": '{"command": "git push"}', "result": result}

    _, event = chat_events(Payload({"head": {"composerId": "c"}, "bubbles": [{"type": 2, "toolFormerData": call}]}))

    assert (event.subject, event.outcome, event.exit_code) == ("git push", Outcome.FAILED, 1)


def test_vibes_cancelled_call_has_no_known_outcome():
    payload = {"session_id": "v", "tool_name": "bash", "tool_input": {"command": "make"}, "tool_status": "cancelled"}

    [event] = AGENTS["vibe"].read_hook(Kind.TOOL, Payload(payload))

    assert event.outcome is Outcome.UNKNOWN
