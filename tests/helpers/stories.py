"""What is said in the tests' interactive sessions, and what must be stored of them and told to the next agent."""

from tests.helpers.inside import section

GOAL = "Make add() return the sum"
CAUSE = "The minus sign is the cause."
PLAN = "# Fix add\n\nIt subtracts.\n\n1. Swap the sign\n2. Run the tests"
QUESTION, CHOICES = "Which numbers must it take?", ["Integers", "Decimals"]
QUEUED = "Leave the tests alone"
CLOSING = {"do": "say", "text": "The sign is swapped."}
# What the scripted model writes when it is asked for a summary.
SUMMARY = "Fixed add() in app.py."
FEEDBACK = "Keep it short"
SLOW = 'python3 -c \'import time; open("started", "w"); time.sleep(600)\''

_PLANNING = [
    ("person", GOAL),
    ("in mid-turn", CAUSE),
    ("question", QUESTION, "ok", "Decimals"),
    ("edit", "ok"),
    ("exit_plan_mode", "declined", FEEDBACK),
    ("whole plan", PLAN, "declined"),
    ("exit_plan_mode", "ok"),
    ("whole plan", PLAN, "ok"),
]
_INTERRUPTS = [
    ("person", "Tidy up"),
    ("read", "ok"),
    ("interrupt",),
    ("person", "Run the slow check"),
    (SLOW, "unknown"),
    ("interrupt",),
]
GEMINI_STORY = [
    *_PLANNING,
    ("git push", "declined"),
    ("interrupt",),
    ("person", "Do not push"),
    ("git push", "failed"),
    ("reply", CLOSING["text"]),
    ("person", QUEUED),
    ("reply", "They stay as they are."),
    *_INTERRUPTS,
    ("person", "Sum it up"),
    ("reply", "It adds now."),
    ("compaction",),
    ("summary", SUMMARY),
    ("person", "Go on"),
    ("reply", "Nothing is left."),
]
COPILOT_STORY = [
    *_PLANNING,
    ("git push", "declined", "Do not push"),
    ("git push", "failed"),
    ("read", "ok"),
    ("person", QUEUED),
    ("reply", CLOSING["text"]),
    ("reply", ""),
    *_INTERRUPTS,
    ("compaction",),
    ("summary", f"<summary><state_snapshot>{SUMMARY}</state_snapshot></summary>"),
    ("person", "Go on"),
    ("reply", "Nothing is left."),
    ("reply", ""),
]


def story(events):
    """Each of a session's events in brief, from their JSON form."""
    return [_describe(event) for event in events if event["kind"] not in ("start", "end")]


def _describe(event):
    kind, text, outcome = event["kind"], event.get("text", ""), event.get("outcome", "ok")
    match kind:
        case "prompt":
            return "program" if event.get("by_machine") else "person", text
        case "reply":
            return "in mid-turn" if event.get("is_mid_turn") else "reply", text
        case "tool" if event.get("action") == "question":
            return "question", event["title"], outcome, text
        case "tool":
            call = event.get("command") or event.get("action") or event["title"].split()[0]
            return (call, outcome, text) if outcome == "declined" and text else (call, outcome)
        case "plan":
            return "whole plan", text, outcome
        case "error":
            return kind, event["title"]
    return (kind, text) if text else (kind,)


def check_handoff(brief):
    """The next agent is told the goal, the approved plan, what was declined and why, and the queued message."""
    assert section(brief, "Goal").splitlines()[0] == GOAL
    assert "which was approved" in section(brief, "The written plan")
    assert "Do not push (after declining `git push`)" in brief or "Do not push (on declining `git push`)" in brief
    assert QUEUED in brief
    assert "plan" not in section(brief, "Files changed") + section(brief, "In git now")
